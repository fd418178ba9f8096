"""For an application that waits for a heal: how its error stands, and which model to use."""

from typing import Any, Literal

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import ActionStatus, ActionType, IncidentStatus
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.outage import guards
from lazarus_tasks.stages.base import Services

State = Literal["pending", "healing", "healed", "unhealed"]


def of_error(services: Services, error_id: str) -> dict[str, Any]:
    incident = _incident(services, error_id)
    if incident is None:
        return {"state": "pending", "message": "no incident has this error yet"}
    # The lead of its outage holds the ladder.
    incident = (incident.lead_id and services.store.incidents.get(incident.lead_id)) or incident
    state, message = _standing(services, incident)
    known = {"state": state, "message": message, "incidentId": incident.id}
    return known | {"directive": _directive(services, incident)}


def fallback_of(services: Services, target: str) -> dict[str, Any]:
    """The latest fallback that the application confirmed, while it is in force."""
    confirmed = {"directive.name": ActionType.MODEL_FALLBACK, "directive.answer.success": True}
    latest = services.store.history.page({"target": target, **confirmed}, 1, None).items
    for attempt in latest:
        assert attempt.directive
        arguments, now = attempt.directive.arguments, utcnow()
        if not attempt.rolled_back and (attempt.undo_at is None or attempt.undo_at > now):
            seconds = (attempt.undo_at - now).total_seconds() if attempt.undo_at else None
            avoid = arguments.get("avoid", [])
            return {"avoid": avoid, "use": arguments.get("to"), "seconds": seconds}
    return {"avoid": [], "use": None, "seconds": None}


def _incident(services: Services, error_id: str) -> Incident | None:
    incidents, batches = services.store.incidents, services.store.batches
    if key := batches.key_of_event(error_id):
        # Until it is through the pipeline, the latest incident may be an earlier one.
        return None if batches.still_holds(error_id) else incidents.latest([key]).get(key)
    return incidents.get(error_id) or incidents.with_event(error_id)


def _standing(services: Services, incident: Incident) -> tuple[State, str]:
    if not incident.is_open:
        if incident.recheck_at:
            return "healing", "it was resolved, and is being checked again"
        return "healed", f"it is resolved ({incident.resolution})"
    if incident.target is None:
        return "unhealed", f"no target is declared for {incident.component}"
    remedy = incident.remedy
    if incident.status is IncidentStatus.ESCALATED:
        return "unhealed", f"Lazarus gave up; see `lazarus why {incident.id}`"
    if remedy and remedy.status is ActionStatus.OBSERVED:
        return "unhealed", f"{incident.target} is in observe mode"
    if remedy and remedy.status is ActionStatus.AWAITING_APPROVAL and not remedy.auto_approve_at:
        return "unhealed", f"{remedy.type} waits for a person's approval"
    inputs = services.inputs()
    if stop := guards.stopped(inputs.pause(), inputs.states_of(incident.target), inputs.now):
        return "unhealed", stop.reason
    return "healing", f"{remedy.type} is {remedy.status}" if remedy else "a remedy is being chosen"


def _directive(services: Services, incident: Incident) -> dict[str, Any] | None:
    """Shown to all who wait for this error, unlike a listener's, which is handed out once."""
    remedy = incident.live_remedy
    attempt = services.store.history.get(remedy.attempt_id) if remedy else None
    if attempt is None or (directive := attempt.directive) is None or directive.answer:
        return None
    if (seconds := (directive.expires_at - utcnow()).total_seconds()) <= 0:
        return None
    asked = {"id": attempt.id, "name": directive.name, "arguments": directive.arguments}
    return asked | {"seconds": seconds}
