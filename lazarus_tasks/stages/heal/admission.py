"""From approved to running: the guards, the lease, and the one transition that claims an action."""

import random
from datetime import timedelta

from lazarus_tasks.healers import Fault, Healer
from lazarus_tasks.model.base import ulid, utcnow
from lazarus_tasks.model.enums import ActionStatus, ActionType, IncidentStatus
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.model.target import Lease, TargetState
from lazarus_tasks.outage import endings, guards, outcomes, planning
from lazarus_tasks.outage.guards import Wait
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.stages import ingest
from lazarus_tasks.stages.base import Wakeup
from lazarus_tasks.stages.heal import lease
from lazarus_tasks.stages.heal.attempt import AttemptRunner, stops_above
from lazarus_tasks.stages.heal.work import Work

_WHILE_DEPENDENCY_IS_DOWN = timedelta(seconds=2)


def start(work: Work) -> list[Wakeup]:
    step, undoing = work.step(), work.action.type == ActionType.ROLLBACK
    inputs, incidents = work.services.inputs(), work.services.store.incidents
    if planning.observes(inputs.settings, work.healer) and not undoing:
        work.change(_only_observe)
    elif step is None and undoing:
        _refuse(work, "the configuration of this remedy has changed since it ran")
    elif step is None or outcomes.needs_stricter_approval(work.incident, work.action, inputs):
        work.change(outcomes.replan)
    elif work.action.self_approved and (other := incidents.rejection_of(work.action)):
        _refuse(work, f"a person has rejected the same remedy, in incident {other}")
    elif (
        wait := stops_above(work)
        or _broken_dependency(work)
        or _take_lease(work, attempt := ulid())
    ):
        _wait(work, wait)
    elif work.change(lambda _, action, inputs: _claim(work, action, attempt, inputs)):
        AttemptRunner(work, step).from_the_start()
    else:
        lease.release(work, attempt)
    return work.wakeups


def _refuse(work: Work, why: str) -> None:
    work.change(lambda incident, action, inputs: outcomes.refuse(incident, action, why, inputs.now))


def _wait(work: Work, wait: Wait) -> None:
    """A lease that stays orphaned is one that only a person can lift, so one must hear of it."""
    state, now = work.services.store.targets.get(work.target), utcnow()
    patience = lease.longest_command(work) + work.services.settings.healing.worker_wait
    old, busy = state.lease, guards.busy(state, now)
    stuck = old and old.phase == "orphaned" and now - old.expires_at > patience
    if stuck and busy and busy.reason == wait.reason:
        _refuse(work, wait.reason)
    else:
        work.change(lambda incident, action, w: outcomes.hold_back(incident, action, wait, w.now))


def _only_observe(incident: Incident, action: Action, inputs: Inputs) -> None:
    endings.close(action, ActionStatus.OBSERVED)
    incident.status = IncidentStatus.ACK
    incident.note(inputs.now, "observed", "Nothing is done: the mode is now observe", action=action)


def _claim(work: Work, action: Action, attempt_id: str, inputs: Inputs) -> bool:
    if ready := outcomes.is_ready(action, inputs.now):
        outcomes.claim(action, attempt_id, lease.expiry(work))
    return ready


def _broken_dependency(work: Work) -> Wait | None:
    """A dependency that is found down gets an incident of its own: one page for all who wait."""
    services = work.services
    for name in work.healer.depends_on:
        needed = services.settings.targets[name]
        reading = None
        if isinstance(needed, Healer) and needed.host == services.host:
            reading = needed.health(services.home.target_dir(name))
        if reading and reading.fault is Fault.GONE:
            continue
        incidents = services.store.incidents.open_with(target=name, type=needed.outage_type())
        if reading and reading.fault is Fault.PRESENT and not incidents:
            work.wakeups += ingest.report_outage(services, needed, reading.evidence)
        elif not incidents:
            continue
        return Wait(f"it depends on {name}, which is down", utcnow() + _WHILE_DEPENDENCY_IS_DOWN)
    return None


def _take_lease(work: Work, attempt_id: str) -> Wait | None:
    targets, group = work.services.store.targets, work.healer.group

    def take(state: TargetState) -> Wait | None:
        now, old = utcnow(), state.lease
        if old and old.expires_at <= now and old.phase != "checking":
            _clear_if_over(work, state, old)
        if wait := guards.stopped(None, [state], now) or guards.busy(state, now):
            return wait
        state.group = group
        state.lease = Lease(
            attempt_id=attempt_id,
            action_id=work.action.id,
            incident_id=work.incident.id,
            expires_at=lease.expiry(work),
            machine=lease.machine(),
            owner=lease.this_process(),
        )
        return None

    if (wait := targets.change(work.target, take)) or group is None:
        return wait
    # Take first, count second: two that race may both step back, but never both go ahead.
    declared = work.services.settings.groups.get(group)
    most, now = declared.max_at_once if declared else 1, utcnow()
    if sum(guards.busy(state, now) is not None for state in targets.leased_in(group)) <= most:
        return None
    lease.release(work, attempt_id, wake=False)
    again = now + timedelta(seconds=random.uniform(0.2, 1.0))
    return Wait(f"the group {group} allows {most} at once", again)


def _clear_if_over(work: Work, state: TargetState, old: Lease) -> None:
    """An expired lease whose action is still running is left to that action's own recovery."""
    owner = work.services.store.incidents.get(old.incident_id)
    running = owner and any(
        action.status is ActionStatus.RUNNING and action.attempt_id == old.attempt_id
        for action in owner.actions
    )
    if running:
        return
    if old.phase == "pending" or lease.is_abandoned(work, old):
        state.lease = None
    else:
        old.phase = "orphaned"
