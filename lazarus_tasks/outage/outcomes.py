"""What an attempt does to its incident."""

from datetime import datetime, timedelta

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import (
    ActionStatus,
    ActionType,
    ErrorType,
    IncidentStatus,
    NoticeKind,
    Outcome,
)
from lazarus_tasks.model.incident import Incident, Resolution
from lazarus_tasks.model.remedy import Action, Attempt, new_action_id
from lazarus_tasks.outage import endings, ladders, planning, reports, rollbacks, safety
from lazarus_tasks.outage.guards import Wait
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.recognition import insanity
from lazarus_tasks.settings.pipeline import Healing

_GREEN_CHECKS = 3


def backoff(healing: Healing, failures: int) -> timedelta:
    factor = healing.backoff_multiplier ** min(failures - 1, 30)
    return timedelta(
        seconds=min(
            healing.backoff_ms.total_seconds() * factor, healing.max_backoff_ms.total_seconds()
        )
    )


def is_ready(action: Action, now: datetime) -> bool:
    """One that waits for a guard may be tried at any time; a backoff must run out."""
    due = action.waiting_for is not None or (action.due_at is not None and action.due_at <= now)
    return action.status is ActionStatus.PENDING and due


def next_in_turn(incident: Incident, now: datetime) -> Action | None:
    """The running action first, since the others wait for its lease; then the longest due."""
    running = (a for a in incident.actions if a.status is ActionStatus.RUNNING)
    ready = (action for action in incident.actions if is_ready(action, now))
    return next(running, None) or min(ready, key=lambda a: a.due_at or now, default=None)


def applied_steps(incident: Incident, action: Action) -> list[Action]:
    """The steps of the action's rung that have changed something."""
    applied = (Outcome.VERIFIED, Outcome.UNVERIFIED)
    return [a for a in incident.actions if a.run_id == action.run_id and a.outcome in applied]


def claim(action: Action, attempt_id: str, until: datetime) -> None:
    action.status, action.attempt_id = ActionStatus.RUNNING, attempt_id
    action.due_at, action.waiting_for = until, None
    action.attempts += 1


def hold_back(incident: Incident, action: Action, wait: Wait, now: datetime) -> None:
    if action.status is ActionStatus.RUNNING:
        action.attempts -= 1
    if action.forced:
        # Run hours later, it would hit a healthy target with nobody watching.
        endings.close(action, ActionStatus.WITHDRAWN, f"it was not tried: {wait.reason}")
        endings.resolve(incident, "by_operator", f"The trial was dropped: {wait.reason}", now)
        return
    if incident.status is not IncidentStatus.HEALING and action.type != ActionType.ROLLBACK:
        action.status = ActionStatus.PENDING
        endings.withdraw(incident, "the incident has gone to a person", now)
        return
    if action.waiting_for == wait.reason and action.due_at and now < action.due_at <= wait.until:
        # Woken early: a new time would start a second chain of wake-ups beside the first.
        return
    text = f"{action.type} waits: {wait.reason}"
    if not any(e.text == text and e.action_id == action.id for e in incident.timeline[-10:]):
        incident.note(now, "waiting", text, action=action)
    action.status, action.attempt_id = ActionStatus.PENDING, None
    action.waiting_for, action.due_at = wait.reason, wait.until


def refuse(incident: Incident, action: Action, why: str, now: datetime) -> None:
    """The action will not run, and no other rung would fare better."""
    if action.status is ActionStatus.RUNNING:
        action.attempts -= 1
    endings.close(action, ActionStatus.FAILED, why)
    if action.type == ActionType.ROLLBACK:
        rollbacks.fail(incident, action, why, now)
    else:
        endings.escalate(incident, f"{action.type} was not run: {why}", now)


def needs_stricter_approval(incident: Incident, action: Action, inputs: Inputs) -> bool:
    """The rules may have been tightened while an action that no person approved was held back."""
    rungs = planning.rungs_of(incident, inputs.settings)
    if not action.self_approved or action.step or action.attempts or action.rung >= len(rungs):
        return False
    return safety.assess(incident, rungs[action.rung], inputs).level.rank > action.safety.rank


def replan(incident: Incident, action: Action, inputs: Inputs) -> None:
    endings.withdraw(incident, "its plan or its safety level has changed", inputs.now)
    if action.rung == ladders.OFF_LADDER:
        incident.rung = incident.rung_failures = 0
    planning.plan(incident, inputs)


def finish(incident: Incident, action: Action, attempt: Attempt, inputs: Inputs) -> None:
    assert attempt.outcome and attempt.result
    now, outcome = inputs.now, attempt.outcome
    action.outcome, action.result = outcome, attempt.result
    good = outcome in (Outcome.VERIFIED, Outcome.UNVERIFIED, Outcome.NOT_NEEDED)
    endings.close(action, ActionStatus.COMPLETED if good else ActionStatus.FAILED)
    said = attempt.result.error or attempt.result.message
    text = f"{action.type}, attempt {attempt.attempt_number}: {outcome.replace('_', ' ')}. {said}"
    incident.note(
        now, "attempt" if attempt.applied_at or not good else "checked", text, action=action
    )
    if action.type == ActionType.ROLLBACK:
        if not good:
            rollbacks.fail(incident, action, said, now)
        return
    if attempt.undo_at and good:
        rollbacks.plan(incident, action, "cool-down", attempt.undo_at, inputs)
    if incident.status is not IncidentStatus.HEALING:
        return
    if good:
        _advance(incident, action, inputs)
    elif outcome is Outcome.UNKNOWN:
        endings.escalate(incident, f"The outcome of {action.type} is unknown. {said}", now)
    else:
        _retry(incident, action, attempt.final, inputs)


def _advance(incident: Incident, action: Action, inputs: Inputs) -> None:
    target = inputs.settings.target(incident.target)
    if action.step + 1 < len(action.plan):
        rungs = planning.rungs_of(incident, inputs.settings)
        rung = ladders.approved_rung(target, rungs, action) if target else None
        if rung is None:
            return replan(incident, action, inputs)
        following = action.model_copy(deep=True)
        following.id, following.created_at = new_action_id(), inputs.now
        following.step, following.type = action.step + 1, rung.do[action.step + 1].action
        following.status, following.due_at, following.attempts = ActionStatus.PENDING, inputs.now, 0
        following.attempt_id = following.outcome = following.result = None
        return incident.actions.append(following)
    applied = applied_steps(incident, action)
    if not applied:
        return _nothing_to_heal(incident, action, inputs)
    took = spell(inputs.now - incident.first_seen)
    how: Resolution = "verified" if applied[-1].outcome is Outcome.VERIFIED else "unverified"
    text = {
        "verified": f"Healed and verified, {took} after the first report",
        "unverified": "The remedy was applied, but nothing could prove that it worked",
    }[how]
    if all(step.type == ActionType.REPORT_TO_FORGEWRIGHT for step in applied):
        assert applied[-1].result
        incident.note(inputs.now, "filed", applied[-1].result.message, notice=NoticeKind.DIGEST)
        text = "The bug is reported to Forgewright, and not fixed"
    incident.green_checks, incident.green_since = 0, None
    return endings.resolve(incident, how, text, inputs.now)


def _nothing_to_heal(incident: Incident, action: Action, inputs: Inputs) -> None:
    assert incident.target and action.result
    if any(a.outcome is Outcome.FAILED or a.attempts > 1 for a in incident.actions):
        return endings.resolve(incident, "not_needed", "The fault has gone", inputs.now)
    if incident.type is ErrorType.CHROME_CRASH and incident.hint != reports.PROBE_HINT:
        # If the browser was healed since, or just before, the report is only late.
        reported = min(incident.event.occurred_at or incident.first_seen, incident.first_seen)
        since = reported - inputs.settings.detection.relapse_window
        if not any(run.at >= since for run in inputs.target_state(incident.target).runs):
            reports.apply_finding(incident, insanity.finding("INS-004", incident.key), inputs)
            incident.doubted = incident.status is IncidentStatus.ESCALATED
            if incident.doubted:
                return None
    count_green(incident, action.result.message, inputs.now)
    if incident.status is not IncidentStatus.ESCALATED:
        endings.resolve(
            incident, "not_needed", "The fault is gone; nothing was touched", inputs.now
        )
    return None


def count_green(incident: Incident, evidence: str, now: datetime) -> None:
    incident.green_checks += 1
    incident.green_since = since = incident.green_since or now
    if incident.green_checks >= _GREEN_CHECKS and now - since >= reports.IN_FLIGHT:
        why = (
            f"Errors have gone on for {spell(now - since)} while the check stays green: {evidence}"
        )
        incident.green_checks, incident.green_since, incident.fault_seen_at = 0, None, None
        endings.escalate(incident, why, now)
        incident.doubted = True


def _retry(incident: Incident, action: Action, final: bool, inputs: Inputs) -> None:
    incident.rung_failures += 1
    if not final and incident.rung_failures < action.max_attempts:
        action.status = ActionStatus.PENDING
        action.due_at = inputs.now + backoff(inputs.settings.healing, incident.rung_failures)
    else:
        climb(incident, action, inputs)


def climb(incident: Incident, action: Action, inputs: Inputs) -> None:
    """An action that was asked for by name has no next rung."""
    last = action.forced or action.rung == ladders.OFF_LADDER
    incident.rung = len(planning.rungs_of(incident, inputs.settings)) if last else action.rung + 1
    incident.rung_failures = 0
    planning.plan(incident, inputs)
