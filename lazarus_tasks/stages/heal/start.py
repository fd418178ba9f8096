"""From approved to running: admission, the lease, and the one transition that claims an action."""

import random
from datetime import timedelta

from lazarus_tasks.model.base import ulid, utcnow
from lazarus_tasks.model.enums import ActionStatus
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Obstacle, Reason
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.model.target import Lease, TargetState
from lazarus_tasks.outage import admission, evidence, guards, outcomes, rungs
from lazarus_tasks.outage.admission import Refusal
from lazarus_tasks.outage.guards import Wait
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.stages.base import Wakeup
from lazarus_tasks.stages.heal import lease
from lazarus_tasks.stages.heal.attempt import AttemptRunner
from lazarus_tasks.stages.heal.work import Work
from lazarus_tasks.stages.probe import note_probe


def start(work: Work) -> list[Wakeup]:
    _probe_dependencies(work)
    # On a copy first, since an action that is admitted needs no write but its claim.
    inputs, attempt = work.services.inputs(), ulid()
    copy = inputs.incidents.edit(work.incident.copied())
    if not admission.admit(copy, copy.action(work.action.id), inputs) or not (step := work.step()):
        work.change(admission.admit)
        lease.release(work, None)
    elif wait := _take_lease(work, attempt, inputs.target_state(work.target)):
        obstacle = _unless_stuck(work, wait)
        work.change(lambda i, action, inputs: admission.turn_away(i, action, obstacle, inputs))
    elif work.change(lambda i, action, inputs: _claim(work, i, action, attempt, inputs)):
        AttemptRunner(work, step).from_the_start()
    else:
        lease.release(work, attempt)
    return work.wakeups


def _probe_dependencies(work: Work) -> None:
    for name in work.healer.depends_on if work.action.step == 0 else ():
        known = work.services.store.presence.latest_probe(name)
        if not (known and known.down is False and evidence.is_fresh(known, utcnow())):
            note_probe(work.services, name, work.host)


def _unless_stuck(work: Work, wait: Wait) -> Wait | Refusal:
    """A lease that stays orphaned is one that only a person can lift, so one must hear of it."""
    if wait.obstacle is not Obstacle.ORPHAN or work.action.cleanup:
        return wait
    old = work.services.store.targets.get(work.target).lease
    patience = lease.longest_command(work) + work.services.settings.healing.worker_wait
    stuck = old and utcnow() - old.expires_at > patience
    return Refusal(Reason.CANNOT_RUN, wait.reason) if stuck else wait


def _claim(work: Work, incident: Incident, action: Action, attempt_id: str, inputs: Inputs) -> bool:
    if ready := outcomes.is_ready(action, inputs.now):
        admission.claim(incident, action, attempt_id, lease.expiry(work))
    return ready


def _take_lease(work: Work, attempt_id: str, just_read: TargetState) -> Wait | None:
    targets, group, action = work.services.store.targets, work.healer.group, work.action

    def take(state: TargetState) -> Wait | None:
        now, old = utcnow(), state.lease
        if (
            old
            and old.expires_at <= now
            and old.phase != "checking"
            and _is_in_use(work, state, old)
        ):
            return guards.another_heal(state, now)
        stop = None if action.cleanup else guards.stopped(None, [state], now)
        if wait := stop or guards.busy(state, now, action.run_id):
            return wait
        state.group = group
        state.lease = Lease(
            attempt_id=attempt_id,
            action_id=action.id,
            incident_id=work.incident.id,
            run_id=action.run_id,
            expires_at=lease.expiry(work),
            machine=lease.machine(),
            owner=lease.this_process(),
        )
        return None

    wait = targets.change(work.target, take, just_read)
    if wait or group is None or rungs.is_under_way(work.incident, action.run_id):
        return wait
    # Take first, count second: two that race may both step back, but never both go ahead.
    declared = work.services.settings.groups.get(group)
    most, now = declared.max_at_once if declared else 1, utcnow()
    if sum(guards.busy(state, now) is not None for state in targets.leased_in(group)) <= most:
        return None
    lease.release(work, attempt_id, wake=False)
    again = now + timedelta(seconds=random.uniform(0.2, 1.0))
    return Wait(Obstacle.GROUP, f"the group {group} allows {most} at once", again)


def _is_in_use(work: Work, state: TargetState, old: Lease) -> bool:
    """For an expired lease: whether its action or its rung goes on. If not, it may be cleared."""
    owner = work.services.store.incidents.get(old.incident_id)
    if old.phase == "between":
        other = old.run_id != work.action.run_id
        return other and owner is not None and rungs.is_under_way(owner, old.run_id)
    if owner and any(
        action.status is ActionStatus.RUNNING and action.attempt_id == old.attempt_id
        for action in owner.actions
    ):
        # That action's own recovery decides.
        return old.phase != "orphaned"
    idle = old.phase == "pending" and not (old.effect and old.effect.may_be_running)
    if idle or lease.is_abandoned(work, old):
        state.lease = None
    else:
        old.phase = "orphaned"
    return False
