"""What applications ask for: a heal, their directives, and to have an answer taken."""

from typing import Any

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import ActionStatus, ActionType, IncidentStatus, Priority, squash
from lazarus_tasks.model.remedy import Action, HealingResult
from lazarus_tasks.outage import approvals, rungs
from lazarus_tasks.outage.inputs import Conflict, NotFound
from lazarus_tasks.sources.events import BadEvent, read_word, storable
from lazarus_tasks.stages.base import Services, Wakeup, queue_of
from lazarus_tasks.stages.changes import Changed, change


def read_heal(services: Services, body: Any) -> tuple[str, str]:
    """The error's id and the action's name."""
    fields = {squash(key): value for key, value in body.items()} if isinstance(body, dict) else {}
    error_id, action = fields.get("errorid"), fields.get("action")
    if not isinstance(error_id, str) or not error_id:
        raise BadEvent("errorId: is required; send an id that /ingest answered, or an incident's")
    settings = services.settings
    if not any(
        action in target.actions()
        for target in settings.targets.values()
        if isinstance(action, str)
    ):
        action = read_word(ActionType, "action", action, settings.ingestion.enums)
    if action is None:
        raise BadEvent("action: is required; name one, such as RESTART_SERVICE")
    return storable(error_id), str(action)


def ask(services: Services, error_id: str, wanted: str, last_try: bool) -> Changed[Action] | None:
    """None while the error may still be on its way through the pipeline."""
    incidents, batches = services.store.incidents, services.store.batches
    key = batches.key_of_event(error_id)
    if key and not last_try and batches.still_holds(error_id):
        return None
    incident = incidents.latest([key]).get(key) if key else None
    incident = incident or incidents.get(error_id) or incidents.with_event(error_id)
    if incident is None and last_try:
        raise NotFound(f"No error {error_id[:80]!r} is known. Report it to /ingest first.")
    if incident is None:
        return None
    lead = incidents.get(incident.lead_id) if incident.lead_id and not incident.superseded else None
    if lead and lead.target != incident.target and wanted != ActionType.ESCALATE:
        raise Conflict(f"That error is part of the outage of {lead.target}, incident {lead.id}.")
    return change(
        services, lead or incident, lambda i, inputs: approvals.request(i, wanted, inputs)
    )


def result_of(services: Services, asked: Action, wanted: str) -> tuple[HealingResult, bool]:
    """How the whole rung stands, and whether waiting longer is pointless."""
    incident = services.store.incidents.get(asked.incident_id)
    assert incident
    run = rungs.steps_of(incident, incident.action(asked.id))
    over = not any(step.live for step in run)
    failed = next((step for step in run if step.status is ActionStatus.FAILED), None)
    action = (failed or [step for step in run if not step.cleanup][-1]) if over else run[-1]
    applied = rungs.applied_steps(incident, asked)
    done = action.status is ActionStatus.COMPLETED
    result = (applied[-1] if done and applied else action).result if not action.live else None
    if result is None:
        said = ": ".join(filter(None, (f"{action.type} is {action.status}", action.waiting_for)))
        # An escalation or a halt is a success only for the one who asked for it.
        granted = done and action.type == wanted
        said = ". ".join([said, *action.reasons]) if done else said
        result = HealingResult(success=granted, message=said, error=None if granted else said)
    facts = {
        "id": action.id,
        "status": action.status,
        "outcome": action.outcome,
        "incidentId": incident.id,
    }
    result.metadata |= facts
    result.escalate |= incident.status is IncidentStatus.ESCALATED
    return result, action.status not in (ActionStatus.PENDING, ActionStatus.RUNNING)


def take_directive(services: Services, targets: list[str]) -> dict[str, Any] | None:
    attempt = services.store.history.take_directive(targets, utcnow())
    if attempt is None or attempt.directive is None:
        return None
    directive = attempt.directive.model_dump(
        by_alias=True, include={"name", "arguments", "expires_at"}
    )
    return {"id": attempt.id, "target": attempt.target, **directive}


def directed_names(services: Services) -> set[str]:
    """The names under which a listener would now be handed a directive."""
    targets = services.store.history.directed_targets(utcnow())
    return {*targets, *(target.partition("/")[0] for target in targets)}


def answer_directive(services: Services, directive_id: str, body: dict[str, Any]) -> list[Wakeup]:
    body, history = services.intake.clean(storable(body)), services.store.history
    given = body.get("metadata")
    answer = HealingResult(
        success=body["success"],
        message=str(body.get("message") or "")[:2000],
        error=str(body["error"])[:2000] if body.get("error") else None,
        escalate=body.get("escalate") is True,
        metadata=_flat(given) if isinstance(given, dict) else {},
    )
    attempt = history.answer_directive(directive_id, answer, utcnow())
    if attempt is None:
        if (known := history.get(directive_id)) is None or known.directive is None:
            raise NotFound(f"There is no directive {directive_id[:80]!r}.")
        raise Conflict("Too late: the directive has expired, or has been answered.")
    target = services.settings.target(attempt.target)
    return (
        [Wakeup("heal", attempt.incident_id, Priority.HIGH, queue=queue_of(target))]
        if target
        else []
    )


def _flat(metadata: dict[str, Any]) -> dict[str, Any]:
    """Plain values under plain keys, which mean nothing to MongoDB."""
    return {
        key.replace("$", "_"): str(value) if isinstance(value, dict | list) else value
        for key, value in list(metadata.items())[:50]
    }
