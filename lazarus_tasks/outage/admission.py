"""May an approved action run now? Live healing and `replay` both ask here."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from lazarus_tasks.model.enums import ActionStatus, ActionType, ErrorType, IncidentStatus
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Obstacle, Reason
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.outage import (
    culprit,
    endings,
    evidence,
    guards,
    judge,
    ladders,
    outcomes,
    planning,
    releases,
    rungs,
    safety,
    states,
)
from lazarus_tasks.outage.evidence import Seen
from lazarus_tasks.outage.guards import Wait
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.outage.ledger import By, is_for_subject
from lazarus_tasks.settings.policy import Step
from lazarus_tasks.settings.schema import Settings

_WHILE_DEPENDENCY_IS_DOWN = timedelta(seconds=2)


@dataclass(frozen=True)
class Refusal:
    reason: Reason
    why: str


@dataclass(frozen=True)
class NotNeeded:
    why: str


def admit(incident: Incident, action: Action, inputs: Inputs) -> bool:
    """Before the lease is taken. If not, the incident now says what happens instead."""
    target = inputs.settings.target(incident.target)
    assert target
    undoing, known = action.type == ActionType.ROLLBACK, step_of(incident, action, inputs.settings)
    if known is None and (undoing or action.cleanup):
        why = "the configuration of this remedy has changed since it ran"
        turn_away(incident, action, Refusal(Reason.CANNOT_RUN, why), inputs)
    elif action.cleanup:
        return True
    elif planning.observes(inputs.settings, target) and not undoing:
        planning.observe(incident, action, "Nothing is done: the mode is now observe", inputs)
        rungs.clean_up(incident, action, inputs.now, failed=True)
    elif known is None or _needs_stricter_approval(incident, action, inputs):
        endings.withdraw(incident, "its plan or its safety level has changed", inputs.now)
        judge.review(incident, inputs)
    elif obstacle := (
        _decided_elsewhere(incident, action, inputs)
        or stops(action, inputs)
        or _dependency(incident, action, inputs)
    ):
        turn_away(incident, action, obstacle, inputs)
    else:
        return True
    return False


def claim(incident: Incident, action: Action, attempt_id: str, until: datetime) -> None:
    """The one transition that decides which worker owns an action."""
    states.move_action(action, ActionStatus.RUNNING)
    action.attempt_id, action.due_at = attempt_id, until
    action.attempts += 1
    if incident.waits_for:
        incident.waits_for, incident.outage_id = None, incident.id


def after_check(
    incident: Incident, action: Action, seen: Seen, inputs: Inputs
) -> NotNeeded | Refusal | None:
    """Under the lease, once the check has answered. None lets the remedy be applied."""
    settings, now, symptom = inputs.settings, inputs.now, incident.symptom
    target = settings.target(incident.target)
    assert target and incident.target
    if seen is Seen.GONE and not action.forced:
        return NotNeeded("")
    if action.cleanup or action.type == ActionType.ROLLBACK:
        return None
    state, first = inputs.target_state(incident.target), action.step == 0 and not action.touched
    if first and seen is not Seen.PRESENT and action.self_approved and incident.symptoms:
        grounds, blamed = releases.grounds(incident, symptom), symptom.type is ErrorType.BAD_RELEASE
        if blamed and seen is Seen.BLIND and evidence.is_outage(target, grounds):
            return NotNeeded("the release has come up after all")
        passes = blamed or evidence.is_blip(settings, target, symptom)
        if passes and evidence.has_stopped(grounds, now):
            return NotNeeded("the errors have stopped by themselves")
        times = (run.at for run in guards.touches(state) if run.action == action.label)
        last = max(times, default=None)
        if (
            seen is Seen.BLIND
            and last
            and symptom.last_seen <= last
            and not is_for_subject(incident)
        ):
            return NotNeeded(f"its errors are from before the last {action.type}")
    over = guards.over_budget(
        state, unit_of(incident, action), guards.budget_of(settings, target), now
    )
    return Refusal(Reason.OVER_BUDGET, over) if over else None


def note_check(incident: Incident, action: Action, seen: Seen | None, now: datetime) -> None:
    if seen is Seen.PRESENT:
        # So that its later absence means that the target has recovered.
        incident.fault_seen_at = now
    action.blind |= seen is Seen.BLIND and not action.forced


def unit_of(incident: Incident, action: Action) -> str:
    """What the budget counts as one remedy: a run of a rung, or all the tasks of one burst."""
    return incident.outage_id if is_for_subject(incident) else action.run_id


def stops(action: Action, inputs: Inputs) -> Wait | None:
    if action.cleanup or action.target is None:
        return None
    return guards.stopped(inputs.pause(), inputs.states_of(action.target), inputs.now)


def step_of(incident: Incident, action: Action, settings: Settings) -> Step | None:
    """None if the configuration no longer says what was approved."""
    target = settings.target(incident.target)
    step = planned(incident, action)
    if target is None or step is None:
        return None
    if rung := outcomes.rung_of(incident, step, settings):
        return rung.steps[step.step]
    winding_down = action.cleanup or step is not action
    return ladders.step_with(settings, target, step.step_digest) if winding_down else None


def planned(incident: Incident, action: Action) -> Action | None:
    """The action whose step this is: for a rollback, the one being undone."""
    if not action.undoes:
        return action
    return next((a for a in incident.actions if a.attempt_id == action.undoes), None)


def turn_away(incident: Incident, action: Action, obstacle: Wait | Refusal, inputs: Inputs) -> None:
    if isinstance(obstacle, Refusal):
        return outcomes.refuse(incident, action, obstacle.reason, obstacle.why, inputs)
    now, aside = inputs.now, action.cleanup or action.type == ActionType.ROLLBACK
    if action.status is ActionStatus.RUNNING:
        action.attempts -= 1
        states.move_action(action, ActionStatus.PENDING)
        action.attempt_id = None
    long_wait = obstacle.obstacle not in (Obstacle.STORE, Obstacle.LEASE, Obstacle.TARGET)
    if action.forced and not aside:
        # Run hours later, it would hit a healthy target with nobody watching.
        endings.withdraw(incident, f"it was not tried: {obstacle.reason}", now)
        why = f"The trial was dropped: {obstacle.reason}"
        return endings.resolve(incident, Reason.BY_OPERATOR, why, inputs)
    if incident.status is not IncidentStatus.HEALING and not aside:
        return endings.withdraw(incident, "the incident has gone to a person", now)
    if long_wait and not aside and rungs.needs_cleanup(incident, action):
        # It must not stay drained for as long as a pause lasts.
        return endings.withdraw(incident, obstacle.reason, now)
    if (
        action.waiting_for == obstacle.reason
        and action.due_at
        and now < action.due_at <= obstacle.until
    ):
        # Woken early: a new time would start a second chain of wake-ups beside the first.
        return None
    if action.obstacle is not obstacle.obstacle and not any(
        entry.kind == "waiting" and entry.action_id == action.id and obstacle.reason in entry.text
        for entry in incident.timeline[-10:]
    ):
        incident.note(now, "waiting", f"{action.type} waits: {obstacle.reason}", action=action)
    action.obstacle, action.waiting_for = obstacle.obstacle, obstacle.reason
    action.due_at = obstacle.until
    if obstacle.obstacle in (Obstacle.HOLD, Obstacle.HOST):
        action.held_until = obstacle.until
    return None


def _needs_stricter_approval(incident: Incident, action: Action, inputs: Inputs) -> bool:
    """The rules may have been tightened while an action that no person approved was held back."""
    rung = outcomes.rung_of(incident, action, inputs.settings)
    if rung is None or not action.self_approved or action.step or action.attempts:
        return False
    return safety.assess(incident, incident.symptom, rung, inputs).level.rank > action.safety.rank


def _decided_elsewhere(incident: Incident, action: Action, inputs: Inputs) -> Wait | Refusal | None:
    """A person's decision about another task, or an earlier outage, of the same target."""
    if not action.self_approved or action.step:
        return None
    for other in inputs.incidents.find(By.DECIDED, str(incident.target), 50):
        if other.id == incident.id or (decision := other.decision) is None:
            continue
        if action.plan_digest in decision.refused:
            incident.outage_id = other.outage_id
            why = f"a person has rejected the same remedy, in incident {other.id}"
            return Refusal(Reason.REJECTED, why)
        if decision.not_before and inputs.now < decision.not_before:
            until = min(decision.not_before, inputs.now + timedelta(seconds=60))
            return Wait(Obstacle.DELAY, f"{decision.by} has delayed incident {other.id}", until)
    return None


def _dependency(incident: Incident, action: Action, inputs: Inputs) -> Wait | None:
    """It may have gone down while the action waited for its approval."""
    target = inputs.settings.target(incident.target)
    assert target
    if action.step or action.type == ActionType.ROLLBACK or judge.is_local(incident, inputs):
        return None
    if blame := culprit.known_broken(target.depends_on, inputs):
        judge.wait_for_dependency(incident, blame, inputs)
        why = f"it depends on {blame.target}, which is down"
        return Wait(Obstacle.DEPENDENCY, why, inputs.now + _WHILE_DEPENDENCY_IS_DOWN)
    return None
