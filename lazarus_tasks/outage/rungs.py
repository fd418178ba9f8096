"""A rung is a unit: its steps in turn, then their undos in reverse if it failed, then `finally`."""

from datetime import datetime

from lazarus_tasks.model.enums import ActionStatus, ActionType, Outcome
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.remedy import Action, PlannedStep, new_action_id


def steps_of(incident: Incident, action: Action) -> list[Action]:
    """Every action of this run of the rung, clean-up included."""
    return [a for a in incident.actions if a.run_id == action.run_id] if action.run_id else [action]


def applied_steps(incident: Incident, action: Action) -> list[Action]:
    """The `do` steps that have changed something."""
    applied = (Outcome.VERIFIED, Outcome.UNVERIFIED)
    return [a for a in steps_of(incident, action) if a.outcome in applied and not a.cleanup]


def is_under_way(incident: Incident, run_id: str) -> bool:
    """It has touched its target and has more to do, so it keeps the lease."""
    steps = [action for action in incident.actions if run_id and action.run_id == run_id]
    return any(step.live for step in steps) and any(step.touched for step in steps)


def has_begun(incident: Incident) -> bool:
    """Such a remedy draws its own conclusion: a probe may pass before its last step."""
    if (remedy := incident.remedy) is None:
        return False
    return any(
        step.status is ActionStatus.RUNNING or (step.live and (step.step > 0 or step.cleanup))
        for step in steps_of(incident, remedy)
    ) or (remedy.live and needs_cleanup(incident, remedy))


def needs_cleanup(incident: Incident, action: Action) -> bool:
    steps = steps_of(incident, action)
    return any(step.undoable or (step.touched and step.finals) for step in steps)


def is_complete(incident: Incident, action: Action) -> bool:
    last = [step for step in steps_of(incident, action) if not step.cleanup][-1]
    return last.status is ActionStatus.COMPLETED and last.step + 1 == last.steps


def is_last(incident: Incident, action: Action) -> bool:
    """Whether a rung that has gone well ends with this action, which then has to prove it."""
    ends = action.step + 1 == len(action.plan) and action.type != ActionType.ROLLBACK
    return ends and (not action.cleanup or is_complete(incident, action))


def add_step(
    incident: Incident, before: Action, step: PlannedStep, number: int, now: datetime
) -> Action:
    """It shares the rung's approval."""
    shared = before.model_dump(
        include={
            *("incident_id", "target", "safety", "priority", "run_id", "rung", "treats", "plan"),
            *("plan_digest", "finals", "parameters", "reasons", "escalation_path", "blind"),
            *("max_attempts", "approved_by", "approved_at", "held_until", "forced"),
        }
    )
    action = Action(
        id=new_action_id(),
        type=step.type,
        name=step.name,
        step_digest=step.digest,
        step=number,
        status=ActionStatus.PENDING,
        created_at=now,
        due_at=now,
        **shared,
    )
    incident.actions.append(action)
    return action


def clean_up(incident: Incident, action: Action, now: datetime, *, failed: bool) -> bool:
    """Plan the rung's next undo or `finally` step. False if none is left."""
    steps = steps_of(incident, action)
    if any(step.live for step in steps):
        return True
    done = [step for step in steps if not step.cleanup]
    undone = {step.undoes for step in steps}
    for step in reversed(done) if failed else ():
        if step.undoable and step.attempt_id not in undone:
            undo = add_step(incident, step, PlannedStep(type=ActionType.ROLLBACK), step.step, now)
            undo.cleanup, undo.undoes, undo.max_attempts = True, step.attempt_id, 1
            undo.plan, undo.finals = [f"undo {step.title}"], []
            return True
    last = done[-1]
    run = sum(step.cleanup and not step.undoes for step in steps)
    if run < len(last.finals) and any(step.touched for step in done):
        add_step(incident, last, last.finals[run], last.steps + run, now).cleanup = True
        return True
    return False
