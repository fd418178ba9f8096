"""Operator routes that only read."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BeforeValidator

from lazarus_tasks.model.base import Record, utcnow
from lazarus_tasks.model.enums import ActionStatus, IncidentStatus
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.operate import control, overview
from lazarus_tasks.outage.inputs import NotFound
from lazarus_tasks.store.connection import Store
from lazarus_tasks.store.documents import Page
from lazarus_tasks.web.answers import Json
from lazarus_tasks.web.context import Ctx
from lazarus_tasks.web.shapes import ERRORS, Name

router = APIRouter(prefix="/api", tags=["operating"], responses=ERRORS)

_ULID = "[0-9A-HJKMNP-TV-Z]{26}"
Limit = Annotated[int, Query(ge=1, le=1000)]
After = Annotated[str | None, Query(pattern=f"^{_ULID}$", description="The last page's `next`.")]
AttemptStatus = Annotated[
    str | None, Query(pattern="(?i)^(IN_PROGRESS|SUCCESS|FAILED|NOT_NEEDED|UNVERIFIED)$")
]


def paged(page: Page[Any], **more: Any) -> Json:
    items = [item.as_json() if isinstance(item, Record) else item for item in page.items]
    return Json({"items": items, "next": page.next, **more})


@router.get("/status")
def status(context: Ctx) -> Json:
    """Get what `lazarus status` shows."""
    return Json(overview.status(context.services))


@router.get("/incidents")
def incidents(
    context: Ctx,
    component: Name | None = None,
    status: Annotated[IncidentStatus, BeforeValidator(IncidentStatus.read)] | None = None,
    target: Name | None = None,
    limit: Limit = 100,
    after: After = None,
) -> Json:
    """List incidents, newest first."""
    filters = {"component": component, "status": status, "target": target}
    return paged(context.services.store.incidents.page(filters, limit, after))


@router.get("/incidents/{incident_id}")
def incident(incident_id: Name, context: Ctx) -> Json:
    """Get an incident, with its attempts and the incidents that share its correlation id."""
    store = context.services.store
    return Json(in_full(store, named(store, incident_id)))


def named(store: Store, incident_id: str) -> Incident:
    found = store.incidents.get(incident_id) or store.incidents.with_action(incident_id)
    if found is None:
        raise NotFound(f"There is no incident {incident_id!r}. `lazarus incidents` lists them.")
    return found


def in_full(store: Store, found: Incident) -> dict[str, Any]:
    attempts = store.history.page({"incidentId": found.id}, 200, None).items
    fields = {"id", "component", "type", "status", "message"}
    related = [other.model_dump(include=fields) for other in store.incidents.related(found)]
    outage = [
        other.model_dump(include=fields | {"target", "count"})
        for other in store.incidents.others_in(found, 50)
    ]
    shown = {"attempts": [attempt.as_json() for attempt in attempts[::-1]], "related": related}
    return found.as_json() | shown | {"outage": outage}


@router.get("/actions")
def actions(
    context: Ctx,
    component: Name | None = None,
    status: Annotated[ActionStatus, BeforeValidator(ActionStatus.read)] | None = None,
    target: Name | None = None,
    limit: Limit = 100,
    after: Annotated[str | None, Query(pattern=f"^heal-{_ULID}$")] = None,
) -> Json:
    """List actions, newest first."""
    filters = {"component": component, "target": target}
    return paged(context.services.store.incidents.action_page(filters, status, limit, after))


@router.get("/actions/{action_id}")
def action(action_id: Name, context: Ctx) -> Json:
    """Get one action."""
    return Json(control.owner_of(context.services, action_id).action(action_id).as_json())


@router.get("/history")
def history(
    context: Ctx,
    component: Name | None = None,
    status: AttemptStatus = None,
    target: Name | None = None,
    limit: Limit = 100,
    after: After = None,
) -> Json:
    """List attempts, newest first, with each action's success rate over the last day."""
    stored = context.services.store.history
    filters = {"component": component, "status": status and status.upper(), "target": target}
    rates = stored.running_rates(utcnow() - overview.RATE_PERIOD)
    return paged(stored.page(filters, limit, after), successRates=rates)


@router.get("/dead-letters")
def dead_letters(context: Ctx, limit: Limit = 100, after: After = None) -> Json:
    """List the messages that could not be used."""
    return paged(context.services.store.dead_letters.page(limit, after))


@router.get("/audit")
def audit(context: Ctx, limit: Limit = 100, after: After = None) -> Json:
    """List what operators did, newest first."""
    return paged(context.services.store.audit.page(limit, after))
