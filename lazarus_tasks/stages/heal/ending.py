"""Recording an attempt. Each write can be repeated, so another worker can finish what one began."""

from contextlib import suppress
from typing import Any

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import ActionType, Outcome
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.remedy import Action, Attempt, HealingResult
from lazarus_tasks.outage import breaker, guards, outcomes
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.sources.events import storable
from lazarus_tasks.stages.base import Services
from lazarus_tasks.stages.heal.work import Work
from lazarus_tasks.store.connection import STORE_ERRORS

_LONGEST_TEXT = 4000
DURATION_BUCKETS_MS = (50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000, 300_000)


def new_attempt(work: Work) -> Attempt:
    action, incident = work.action, work.incident
    assert action.attempt_id
    return Attempt(
        id=action.attempt_id,
        action_id=action.id,
        incident_id=incident.id,
        error_id=incident.event_id,
        action_type=action.type,
        target=work.target,
        component=incident.component,
        safety=action.safety,
        executor=work.healer.kind,
        attempt_number=sum(a.attempts for a in incident.actions if a.label == action.label),
        started_at=utcnow(),
        decisive=False,
    )


def conclude(
    work: Work,
    attempt: Attempt,
    outcome: Outcome,
    said: str,
    metadata: dict[str, Any] | None = None,
) -> None:
    failed = outcome in (Outcome.FAILED, Outcome.UNKNOWN)
    attempt.outcome, attempt.completed_at, attempt.pending_until = outcome, utcnow(), None
    if failed:
        attempt.status = "FAILED"
    elif outcome is Outcome.VERIFIED:
        attempt.status = "SUCCESS"
    else:
        attempt.status = "UNVERIFIED" if outcome is Outcome.UNVERIFIED else "NOT_NEEDED"
    said = _safe(work, said)[:_LONGEST_TEXT]
    attempt.result = HealingResult(
        success=outcome in (Outcome.VERIFIED, Outcome.NOT_NEEDED),
        message=said,
        error=said if failed else None,
        escalate=attempt.final or outcome is Outcome.UNKNOWN,
        metadata=_safe(work, metadata or {}),
    )


def save(work: Work, attempt: Attempt) -> bool:
    attempt.evidence = [line[:_LONGEST_TEXT] for line in _safe(work, attempt.evidence)]
    attempt.kept, attempt.output = _safe(work, attempt.kept), _safe(work, attempt.output)
    if attempt.result:
        attempt.result = HealingResult.model_validate(_safe(work, attempt.result.model_dump()))
    return work.services.store.history.save(attempt, work.services.settings.retention.history)


def record(work: Work, attempt: Attempt) -> None:
    """Write the attempt's end, then let the breaker, the target and the incident know."""
    store = work.services.store
    if save(work, attempt):
        _measure(work.services, attempt)
    else:
        attempt = store.history.get(attempt.id) or attempt
    counts = attempt.action_type != ActionType.ROLLBACK and not work.action.cleanup
    if attempt.outcome is not Outcome.NOT_NEEDED and counts:
        count_result(work.services, work.action, attempt, attempt.status != "FAILED", attempt.id)

    def finish(incident: Incident, action: Action, inputs: Inputs) -> None:
        outcomes.finish(incident, action, attempt, inputs)
        # Before the incident is saved, so that whoever sees it end finds the rate up to date.
        if (step := outcomes.deciding_step(incident, action)) and step.attempt_id:
            store.history.mark_decisive(step.attempt_id)

    work.change(finish)


def count_result(
    services: Services, action: Action, attempt: Attempt, worked: bool, result_id: str
) -> None:
    store, limits = services.store, services.settings.circuit_breaker
    if not worked:
        store.targets.change(attempt.target, lambda state: guards.mark_failed(state, attempt.id))
    # The breaker is in Redis, whose absence must not keep a result out of MongoDB.
    with suppress(*STORE_ERRORS):
        store.breakers.change(
            action.label,
            attempt.target,
            lambda old: (breaker.record(old, result_id, worked, limits, utcnow()), None),
            limits.reset_timeout_ms,
        )


def _measure(services: Services, attempt: Attempt) -> None:
    assert attempt.completed_at
    millis = round((attempt.completed_at - attempt.started_at).total_seconds() * 1000)
    bucket = next((str(edge) for edge in DURATION_BUCKETS_MS if millis <= edge), "+Inf")
    action = attempt.action_type
    with suppress(*STORE_ERRORS):
        services.store.batches.count(
            {
                f"attempts:{action}:{attempt.outcome}": 1,
                f"duration:{action}:{bucket}": 1,
                f"duration:{action}:sum": millis,
            }
        )


def _safe(work: Work, value: Any) -> Any:
    return work.services.intake.clean(storable(value))
