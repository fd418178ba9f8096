"""A check that changes nothing: has a healed fault come back, or an escalated one gone?"""

from datetime import timedelta

from lazarus_tasks.healers import Fault, Healer, Reading
from lazarus_tasks.model.base import ulid, utcnow
from lazarus_tasks.model.enums import ActionStatus
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.model.target import TargetState
from lazarus_tasks.outage import admission, guards, planning, rechecks, rungs
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.sources.events import storable
from lazarus_tasks.stages import hosts
from lazarus_tasks.stages.base import Services, Wakeup
from lazarus_tasks.stages.changes import change
from lazarus_tasks.stages.heal import ending, lease
from lazarus_tasks.stages.heal.attempt import describe_error
from lazarus_tasks.stages.heal.work import Work, seen_in

_LATER = timedelta(seconds=2)
_PATIENCE = 30
_LONGEST_DIFF = 16_000


def recheck(services: Services, healer: Healer, incident: Incident) -> list[Wakeup]:
    assert incident.target
    asked_at, looked_at, targets = incident.recheck_at, utcnow(), services.store.targets
    before, host = targets.get(incident.target), services.settings.token_host(healer)
    longest = 2 * (healer.timeout + healer.ready_within).total_seconds()
    with lease.bounded(f"{incident.target}: a check", longest + _PATIENCE, host):
        silenced = services.inputs().silences_on(incident.target)
        reading = None if silenced or _in_flux(before) else _look(services, healer, incident)
    needed = reading is not None and reading.fault is not Fault.GONE
    shown = incident.live_remedy
    diff = _preview(Work(services, healer, incident, shown), needed) if shown else None
    if reading and targets.get(incident.target).rev != before.rev:
        reading = None

    def take_in(incident: Incident, inputs: Inputs) -> Action | None:
        if incident.recheck_at != asked_at:
            return None
        if shown:
            incident.action(shown.id).diff = diff
        if reading is None or reading.wait:
            incident.recheck_at = None if incident.is_open else inputs.now + _LATER
            return None
        said = services.intake.clean(reading.evidence)
        return rechecks.take_in(incident, seen_in(reading), said, looked_at, inputs)

    changed = change(services, incident, take_in)
    if changed.result and (attempt := services.store.history.get(changed.result.attempt_id)):
        services.store.history.mark_relapsed(attempt.id)
        ending.count_result(services, changed.result, attempt, False, f"{attempt.id}:relapse")
    return changed.wakeups


def _in_flux(state: TargetState) -> bool:
    """During another heal or a deploy, the target's health says nothing about this incident."""
    now, orphaned = utcnow(), state.lease is not None and state.lease.phase == "orphaned"
    healing = guards.busy(state, now) is not None and not orphaned
    return healing or any(hold.covers(now) for hold in state.holds)


def _preview(work: Work, needed: bool) -> str | None:
    step, healer = work.step(), work.healer
    if step is None or step.is_own:
        return None
    job, waits = work.job(step, ulid()), work.action.status is ActionStatus.AWAITING_APPROVAL
    # Preparing may cost money, so whatever stops healing stops it too.
    prepare = needed and waits and not admission.stops(work.action, work.services.inputs())
    with lease.bounded(
        f"{work.target}: a preview", healer.longest(job).total_seconds() + _PATIENCE, work.host
    ):
        try:
            if prepare:
                work.observer(step).prepare(job)
            diff = work.observer(step).preview(job)
        except Exception as error:
            diff = f"It would fail: {describe_error(error)}"
    diff = diff and work.services.intake.clean(storable(diff))
    if diff and len(diff) > _LONGEST_DIFF:
        return f"{diff[:_LONGEST_DIFF]}\n… the rest is too long to show"
    return diff


def _look(services: Services, healer: Healer, incident: Incident) -> Reading:
    assert incident.target
    remedy, kind = incident.remedy, incident.symptom.type
    try:
        if remedy:
            # The first step sees a fault that has come back; the last that ran, one that stays.
            asked = remedy if incident.is_open else rungs.steps_of(incident, remedy)[0]
            work = Work(services, healer, incident, asked.model_copy(update={"treats": kind}))
            ladder = planning.rungs_of(incident, services.settings)
            own = (
                Work(services, healer, incident, asked).step()
                if asked.treats in ("", kind)
                else None
            )
            if step := own or (ladder[0].do[0] if ladder else None):
                return work.executor_for(step).check(work.job(step, ulid()))
        if services.settings.token_host(healer):
            reading = hosts.health(services, healer, incident.target)
        else:
            one = healer.as_instance(incident.target.partition("/")[2])
            reading = one.health(services.home.target_dir(incident.target))
        return reading if kind is healer.outage_type() else reading.blind_to(kind)
    except hosts.HostAway as error:
        return Reading.leave_alone(str(error))
    except Exception as error:
        return Reading.cannot_tell(describe_error(error))
