"""What an attempt's result does to its rung, and a rung's to its outage."""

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
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Reason
from lazarus_tasks.model.remedy import Action, Attempt
from lazarus_tasks.outage import (
    endings,
    evidence,
    guards,
    judge,
    ladders,
    planning,
    reports,
    rollbacks,
    rungs,
    states,
    waves,
)
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.recognition import insanity
from lazarus_tasks.settings.pipeline import Healing
from lazarus_tasks.settings.policy import Rung
from lazarus_tasks.settings.schema import Settings

_GREEN_CHECKS = 3
_GOOD = (Outcome.VERIFIED, Outcome.UNVERIFIED, Outcome.NOT_NEEDED)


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


def rung_of(incident: Incident, action: Action, settings: Settings) -> Rung | None:
    """The rung that the action was planned from, unless the configuration has changed it."""
    if (target := settings.target(incident.target)) is None:
        return None
    treated = [s for s in (incident.symptom, *incident.symptoms) if action.treats in ("", s.type)]
    ladder = [rung for s in treated for rung in planning.rungs_of(incident, settings, s)]
    return ladders.approved_rung(target, ladder, action)


def refuse(incident: Incident, action: Action, reason: Reason, why: str, inputs: Inputs) -> None:
    """The action will not run, and no other rung would fare better."""
    if action.status is ActionStatus.RUNNING:
        action.attempts -= 1
    states.move_action(action, ActionStatus.FAILED, why)
    if action.cleanup:
        _not_cleaned_up(incident, action, why, inputs)
    elif action.type == ActionType.ROLLBACK:
        return rollbacks.fail(incident, action, why, inputs.now)
    elif incident.is_open:
        judge.spend(incident, None, inputs)
        endings.escalate(incident, reason, f"{action.type} was not run: {why}", inputs)
    rungs.clean_up(incident, action, inputs.now, failed=_has_failed(incident, action))
    return None


def finish(incident: Incident, action: Action, attempt: Attempt, inputs: Inputs) -> None:
    assert attempt.outcome and attempt.result
    now, outcome, good = inputs.now, attempt.outcome, attempt.outcome in _GOOD
    states.move_action(action, ActionStatus.COMPLETED if good else ActionStatus.FAILED)
    action.outcome, action.result = outcome, attempt.result
    action.touched |= attempt.applied_at is not None
    action.declined = attempt.declined and not action.touched
    action.first_start = attempt.first_start
    # One that the application carried out, or that undoes itself after a cool-down, is left.
    kept = attempt.rolled_back or attempt.undo_at or attempt.directive or action.cleanup
    stands = attempt.applied_at is not None and outcome is not Outcome.FAILED
    action.undoable = stands and attempt.snapshot is not None and not kept
    said = attempt.result.error or attempt.result.message
    how = "declined, and nothing was touched" if attempt.declined else outcome.replace("_", " ")
    text = f"{action.title}, attempt {attempt.attempt_number}: {how}. {said}"
    kind = "attempt" if attempt.applied_at or not good else "checked"
    incident.note(now, kind, text, action=action)
    if action.type == ActionType.ROLLBACK and not action.cleanup:
        return rollbacks.finish(incident, action, good, said, inputs)
    if attempt.undo_at and good:
        rollbacks.plan(incident, action, rollbacks.AUTOMATIC, attempt.undo_at, inputs)
    healing = incident.status is IncidentStatus.HEALING
    if attempt.errors_went_on:
        action.errors_went_on = True
    elif (
        outcome is Outcome.FAILED
        and (healing or action.cleanup)
        and _retry(incident, action, attempt, inputs)
    ):
        return None
    elif action.cleanup and not good:
        _not_cleaned_up(incident, action, said, inputs)
    elif outcome is Outcome.UNKNOWN and healing:
        why = f"The outcome of {action.type} is unknown. {said}"
        endings.escalate(incident, Reason.OUTCOME_UNKNOWN, why, inputs)
    return _go_on(incident, action, inputs)


def deciding_step(incident: Incident, action: Action) -> Action | None:
    """Once a rung is over: the step whose last attempt stands for it in the heal rate."""
    steps = [step for step in rungs.steps_of(incident, action) if not step.undoes]
    if any(step.live for step in rungs.steps_of(incident, action)):
        return None
    failed = (step for step in steps if step.outcome in (Outcome.FAILED, Outcome.UNKNOWN))
    proving = (s for s in reversed(steps) if s.touched and (s.blind or not s.cleanup))
    return next(failed, None) or next(proving, None)


def _has_failed(incident: Incident, action: Action) -> bool:
    went_on = any(step.errors_went_on for step in rungs.steps_of(incident, action))
    return went_on or not rungs.is_complete(incident, action)


def _retry(incident: Incident, action: Action, attempt: Attempt, inputs: Inputs) -> bool:
    incident.rung_failures += not action.cleanup
    failures = action.attempts if action.cleanup else incident.rung_failures
    if attempt.final or failures >= action.max_attempts:
        return False
    if not action.cleanup and waves.is_first_try(incident, inputs):
        return False
    states.move_action(action, ActionStatus.PENDING)
    action.due_at = inputs.now + backoff(inputs.settings.healing, failures)
    return True


def _not_cleaned_up(incident: Incident, action: Action, why: str, inputs: Inputs) -> None:
    what = action.plan[0 if action.undoes else action.step]
    text = f"The target may be left half changed, since this failed: {what}. {why}"
    endings.escalate(incident, Reason.NOT_CLEANED_UP, text, inputs, topic="clean up")


def _go_on(incident: Incident, action: Action, inputs: Inputs) -> None:
    settings, now = inputs.settings, inputs.now
    target, healing = settings.target(incident.target), incident.status is IncidentStatus.HEALING
    last = [step for step in rungs.steps_of(incident, action) if not step.cleanup][-1]
    more = action is last and last.status is ActionStatus.COMPLETED and last.step + 1 < last.steps
    if more and healing and target and (rung := rung_of(incident, last, settings)):
        step = ladders.planned(target, rung.do[last.step + 1])
        rungs.add_step(incident, last, step, last.step + 1, now)
        return
    failed = _has_failed(incident, last)
    if rungs.clean_up(incident, last, now, failed=failed):
        return
    if not healing:
        judge.review(incident, inputs)
    elif not failed:
        _succeed(incident, last, inputs)
    else:
        if any(step.outcome is Outcome.FAILED for step in rungs.steps_of(incident, last)):
            by_name = last.forced or last.rung == ladders.OFF_LADDER
            judge.spend(incident, None if by_name else last.rung, inputs)
        judge.review(incident, inputs)


def _succeed(incident: Incident, last: Action, inputs: Inputs) -> None:
    applied, now = rungs.applied_steps(incident, last), inputs.now
    focus, target = incident.symptom, inputs.settings.target(incident.target)
    rung = rung_of(incident, last, inputs.settings)
    cured = judge.cured_with(incident, [rung.do[step.step] for step in applied if rung], inputs)
    for symptom in incident.symptoms:
        # What has no ladder of its own, and all that came with a bad release, goes with the rest.
        follows = focus.type is ErrorType.BAD_RELEASE or not planning.rungs_of(
            incident, inputs.settings, symptom
        )
        if symptom.type is focus.type or symptom in cured or (applied and follows):
            symptom.treated |= bool(applied and symptom.count)
            evidence.clear(symptom, now)
    if applied and target and focus.type is not target.outage_type():
        # What kept the target from starting may be gone now.
        incident.spent.pop(target.outage_type(), None)
    if judge.remaining(incident, inputs):
        return judge.review(incident, inputs)
    if not applied:
        return _nothing_to_heal(incident, last, inputs)
    proof = deciding_step(incident, last) or applied[-1]
    how, text = (
        Reason.VERIFIED,
        f"Healed and verified, {spell(now - incident.first_seen)} after the first report",
    )
    if proof.outcome is not Outcome.VERIFIED:
        how, text = (
            Reason.UNVERIFIED,
            "The remedy was applied, but nothing could prove that it worked",
        )
    if all(step.type == ActionType.REPORT_TO_FORGEWRIGHT for step in applied):
        assert applied[-1].result
        incident.note(now, "filed", applied[-1].result.message, notice=NoticeKind.DIGEST)
        text = "The bug is reported to Forgewright, and not fixed"
    if focus.guessed and how is Reason.VERIFIED:
        text += f". `lazarus why {incident.id}` offers a signature for this error"
    incident.green_checks, incident.green_since = 0, None
    return endings.resolve(incident, how, text, inputs)


def _nothing_to_heal(incident: Incident, action: Action, inputs: Inputs) -> None:
    assert incident.target and action.result
    symptom = incident.symptom
    if any(a.touched or a.attempts > 1 for a in incident.actions if a.created_at >= symptom.since):
        return endings.resolve(incident, Reason.NOT_NEEDED, "The fault has gone", inputs)
    if symptom.type is ErrorType.CHROME_CRASH and symptom.hint != evidence.PROBE_HINT:
        # If the browser was healed since, or just before, the report is only late.
        reported = min(incident.event.occurred_at or symptom.since, symptom.since)
        since = reported - inputs.settings.detection.relapse_window
        if not any(run.at >= since for run in guards.touches(inputs.target_state(incident.target))):
            finding = insanity.finding("INS-004", incident.key)
            reports.record_finding(incident, finding)
            return _doubt(incident, f"{finding.rule}: {finding.description}", inputs)
    count_green(incident, action.result.message, inputs)
    if incident.status is not IncidentStatus.ESCALATED:
        endings.resolve(
            incident, Reason.NOT_NEEDED, "The fault is gone; nothing was touched", inputs
        )
    return None


def count_green(incident: Incident, said: str, inputs: Inputs) -> None:
    incident.green_checks += 1
    incident.green_since = since = incident.green_since or inputs.now
    if incident.green_checks >= _GREEN_CHECKS and inputs.now - since >= evidence.IN_FLIGHT:
        incident.green_checks, incident.green_since, incident.fault_seen_at = 0, None, None
        why = f"Errors have gone on for {spell(inputs.now - since)} while the check stays green"
        _doubt(incident, f"{why}: {said}", inputs)


def _doubt(incident: Incident, why: str, inputs: Inputs) -> None:
    """Healing starts again if a check agrees with the reports after all."""
    judge.revive(incident)
    incident.spent[incident.symptom.type] = list(
        range(len(planning.rungs_of(incident, inputs.settings)))
    )
    endings.escalate(incident, Reason.DOUBTED, why, inputs)
