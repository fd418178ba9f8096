"""What the console shows of outages, and its previews of acts."""

from typing import Any

from fastapi import APIRouter

from lazarus_tasks.model.enums import ActionStatus, IncidentStatus, Severity
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.operate import control
from lazarus_tasks.outage import ladders, planning
from lazarus_tasks.store.connection import Store
from lazarus_tasks.web.answers import Json
from lazarus_tasks.web.context import Ctx
from lazarus_tasks.web.shapes import Name

# Left out of /openapi.json: these routes change with the pages that use them.
router = APIRouter(include_in_schema=False)

_CARDS = 20
_ON_A_CARD = {
    *("id", "component", "instance", "environment", "target", "type", "severity", "status"),
    *("message", "count", "first_seen", "last_seen", "activity", "ladder", "acknowledged_by"),
    *("muted_until", "halts"),
}


@router.get("/api/console/attention")
def attention(context: Ctx) -> Json:
    """What needs a person, most urgent first."""
    store = context.services.store
    waiting, escalated = store.search.awaiting_approval(), store.search.escalated()
    escalated.sort(
        key=lambda i: (bool(i["acknowledgedBy"]), not i["halts"], -Severity(i["severity"]).rank)
    )
    # Each may have moved on since its id was read.
    approvals = [card for card in _cards(store, waiting) if card["action"]]
    escalations = [
        card
        for card in _cards(store, [incident["id"] for incident in escalated])
        if card["status"] == IncidentStatus.ESCALATED and not card["action"]
    ]
    total = store.incidents.count_escalated_outages()
    return Json(
        {
            "approvals": approvals,
            "moreApprovals": max(0, len(waiting) - _CARDS),
            "escalations": escalations,
            "moreEscalations": max(0, total - _CARDS),
            "acknowledged": sum(bool(incident["acknowledgedBy"]) for incident in escalated),
        }
    )


@router.get("/api/console/actions/{action_id}/choices")
def choices(action_id: Name, context: Ctx) -> Json:
    """The rungs and parameters that `modify` accepts."""
    settings, incident = context.services.settings, control.owner_of(context.services, action_id)
    target = settings.target(incident.target)
    items = [
        {
            "rung": number,
            "name": ladders.name_of(rung),
            "plan": ladders.plan_of(settings, target, rung),
            "parameters": rung.parameters,
        }
        for number, rung in enumerate(planning.rungs_of(incident, settings), 1)
        if target
    ]
    return Json({"items": items})


def _cards(store: Store, ids: list[str]) -> list[dict[str, Any]]:
    found = store.incidents.find({"_id": {"$in": ids[:_CARDS]}}, _CARDS)
    return [_card(incident) for incident in sorted(found, key=lambda i: ids.index(i.id))]


def _card(incident: Incident) -> dict[str, Any]:
    def texts(*kinds: str) -> list[str]:
        return [entry.text for entry in incident.timeline if entry.kind in kinds]

    waiting = (a for a in incident.actions if a.status is ActionStatus.AWAITING_APPROVAL)
    tried = texts("attempt", "relapsed")
    return incident.model_dump(mode="json", by_alias=True, include=_ON_A_CARD) | {
        "action": next((action.as_json() for action in waiting), None),
        "attempts": len(texts("attempt")),
        "lastTried": tried[-1] if tried else None,
        "why": next(reversed(texts("escalated", "halted")), None),
    }
