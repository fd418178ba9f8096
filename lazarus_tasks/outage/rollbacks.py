"""Undoing an action later is an action too, with the same guards and its own history."""

from datetime import datetime

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import ActionStatus, ActionType, NoticeKind, Safety
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Decision, Reason
from lazarus_tasks.model.remedy import Action, Attempt, new_action_id
from lazarus_tasks.outage import endings, judge, states
from lazarus_tasks.outage.inputs import Conflict, Inputs

AUTOMATIC = "cool-down"


def refusal(incident: Incident, action: Action, last: Attempt | None) -> str | None:
    if action.live or any(a.live and a.run_id == action.run_id != "" for a in incident.actions):
        return f"{action.id} or its rung is still under way; wait for it, or reject it."
    if last is None or last.applied_at is None:
        return f"{action.id} changed nothing, so there is nothing to roll back."
    if last.rolled_back:
        return f"{action.id} has already been rolled back."
    if last.snapshot is None or action.type == ActionType.ROLLBACK:
        return f"{action.type} cannot be undone: it keeps no snapshot."
    return None


def request(
    incident: Incident, action: Action, last: Attempt | None, by: str, inputs: Inputs
) -> Action:
    if why := refusal(incident, action, last):
        raise Conflict(why)
    assert last
    planned = next((a for a in incident.actions if a.undoes == last.id and a.live), None)
    if planned is None:
        # From now on, so that nothing repairs the target again just behind the rollback.
        refused = [*(incident.decision.refused if incident.decision else ()), action.plan_digest]
        incident.decision = Decision(by=by, refused=refused, took_over=Reason.ROLLED_BACK)
        return plan(incident, action, by, inputs.now, inputs)
    if planned.status is ActionStatus.PENDING:
        planned.due_at, planned.approved_by = inputs.now, by
        incident.note(
            inputs.now, "planned", "The rollback is brought forward", actor=by, action=planned
        )
    return planned


def plan(incident: Incident, action: Action, by: str, at: datetime, inputs: Inputs) -> Action:
    automatic = by == AUTOMATIC
    rollback = Action(
        id=new_action_id(),
        incident_id=incident.id,
        type=ActionType.ROLLBACK.value,
        target=action.target,
        safety=Safety.AUTO if automatic else Safety.MANUAL,
        priority=action.priority,
        status=ActionStatus.PENDING,
        plan=[f"undo {action.type}"],
        created_at=inputs.now,
        approved_by=by,
        approved_at=inputs.now,
        due_at=at,
        undoes=action.attempt_id,
    )
    incident.actions.append(rollback)
    when = f" after a cool-down of {spell(at - inputs.now)}" if automatic else ""
    text = f"{action.type} will be rolled back{when}"
    incident.note(inputs.now, "planned", text, actor=None if automatic else by, action=rollback)
    return rollback


def finish(incident: Incident, action: Action, good: bool, said: str, inputs: Inputs) -> None:
    """What a person has rolled back stays so, and is theirs until it is well or they retry."""
    if not good:
        return fail(incident, action, said, inputs.now)
    if action.approved_by == AUTOMATIC or action.safety is Safety.AUTO or not action.touched:
        return None
    endings.withdraw(incident, "its remedy was rolled back", inputs.now)
    states.move(incident, Reason.ROLLED_BACK)
    judge.revive(incident)
    # The fault has just been put back, so only a later look can show that it is over.
    for symptom in incident.symptoms:
        if symptom.count:
            symptom.last_seen = inputs.now
    by = incident.acknowledged_by = action.approved_by
    incident.fault_seen_at = incident.recheck_at = None
    text = "The remedy is rolled back, and is not applied again unless you retry the incident"
    incident.note(inputs.now, "rolled_back", text, actor=by, action=action)
    return None


def fail(incident: Incident, action: Action, why: str, now: datetime) -> None:
    """A person who asked for it is watching; one who did not should hear of it."""
    if incident.decision and incident.decision.took_over is Reason.ROLLED_BACK:
        incident.decision = incident.decision if incident.reason is Reason.ROLLED_BACK else None
    notice = NoticeKind.SYSTEM if action.approved_by == AUTOMATIC else None
    incident.note(now, "refused", f"The rollback was not done: {why}", action=action, notice=notice)
