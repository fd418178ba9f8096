"""What the console shows of outages, and the choices that its dialogs offer."""

import json
from typing import Any

from fastapi import APIRouter, Request

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.outage import Obstacle
from lazarus_tasks.model.remedy import Attempt
from lazarus_tasks.operate import control, outages, stops
from lazarus_tasks.outage import ladders, planning, rollbacks
from lazarus_tasks.outage.inputs import NotFound
from lazarus_tasks.web.answers import Json
from lazarus_tasks.web.context import Ctx
from lazarus_tasks.web.routes import lists
from lazarus_tasks.web.shapes import Name

# Left out of /openapi.json: these routes change with the pages that use them.
router = APIRouter(prefix="/api/console", include_in_schema=False)


@router.get("/attention")
def attention(context: Ctx) -> Json:
    """How much needs a person, which every page shows."""
    return Json(outages.attention(context.services, with_cards=False))


@router.get("/outages")
def open_outages(context: Ctx) -> Json:
    return Json(outages.attention(context.services, with_cards=True))


@router.get("/unwell")
def unwell(context: Ctx) -> Json:
    return Json(outages.unwell(context.services))


@router.get("/outages/{incident_id}")
def outage(incident_id: Name, context: Ctx) -> Json:
    """One incident, with the story of its outage."""
    services, store = context.services, context.services.store
    found, inputs = lists.named(store, incident_id), services.inputs()
    shown = lists.in_full(store, found)
    shown["context"] = _as_text(found.event.context) if found.event.context else None
    for attempt in shown["attempts"]:
        action = next((a for a in found.actions if a.attempt_id == attempt["id"]), None)
        known = Attempt.model_validate(attempt)
        attempt["canRollBack"] = bool(action and not rollbacks.refusal(found, action, known))
        attempt["title"] = outages.title_of(found, attempt)
        _with_texts(attempt)
    story = outages.story(services, inputs.incidents.lead_of(found), inputs)
    [own] = outages.mark_rows(services, [{"id": found.id}])
    return Json(shown | own | {"story": story})


@router.get("/attempts/{attempt_id}")
def attempt(attempt_id: Name, context: Ctx) -> Json:
    if (found := context.services.store.history.get(attempt_id)) is None:
        raise NotFound("This attempt is no longer on record.")
    return Json(_with_texts(found.as_json()))


@router.get("/actions/{action_id}/choices")
def choices(action_id: Name, context: Ctx) -> Json:
    """The rungs and parameters that `modify` accepts."""
    settings, incident = context.services.settings, control.owner_of(context.services, action_id)
    items = [
        {"rung": number, "name": ladders.name_of(rung), "parameters": rung.parameters}
        for number, rung in enumerate(planning.rungs_of(incident, settings), 1)
    ]
    return Json({"items": items})


@router.get("/stops")
def stops_of(target: Name, request: Request, context: Ctx) -> Json:
    """What `resume` can lift. A hold is suggested only if it can be nobody else's."""
    services, actor = context.services, request.scope["actor"]
    found = stops.on(services, control.with_instances(services, target), utcnow())
    # People who share a token share a name.
    own = [stop for stop in found if stop.obstacle is Obstacle.HOLD and stop.by == actor]
    items = [
        {
            "id": stop.id,
            "text": stop.text,
            "suggested": stop.obstacle is not Obstacle.HOLD or own == [stop],
        }
        for stop in found
    ]
    return Json({"items": items})


def _with_texts(attempt: dict[str, Any]) -> dict[str, Any]:
    metadata = (attempt["result"] or {}).get("metadata", {})
    attempt["metadata"] = {name: _as_text(value) for name, value in metadata.items()}
    return attempt


def _as_text(value: object) -> str:
    """Written out here, because a browser rounds the numbers that it parses to 53 bits."""
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
