"""The sweep finds whatever is overdue, so that no lost message loses work."""

from datetime import timedelta
from functools import cache

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import ActionStatus
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.outage import timers
from lazarus_tasks.recognition import detection
from lazarus_tasks.stages import ingest
from lazarus_tasks.stages.base import Services, Wakeup, log, queue_of
from lazarus_tasks.stages.changes import change, save, wakeups_for
from lazarus_tasks.store.connection import STORE_ERRORS

# Few enough that a new fault's batch never waits long behind them.
_AT_ONCE = 100
# A batch that nobody has touched for this long has lost its wake-up, unless the queues are long.
_LOST, _LOST_IN_BACKLOG = timedelta(seconds=3), timedelta(seconds=60)
_AFTER_A_FAILURE = timedelta(minutes=1)
_LEFT_AFTER = timedelta(seconds=30)


def countdown(services: Services, incident_id: str) -> list[Wakeup]:
    """A countdown only wakes up and tries the transition. Too early, it arms itself again."""
    changed = change(
        services, incident_id, lambda i, inputs: timers.tick(i, inputs, lambda _: True)
    )
    armed = [timer for timer in timers.timers_of(changed.incident) if timer.task == "approve"]
    return changed.wakeups + wakeups_for(changed.incident, armed, services.inputs())


def sweep_batches(services: Services, queues: list[str]) -> list[Wakeup]:
    store, now = services.store, utcnow()
    wakeups: list[Wakeup] = []
    if store.batches.any_waiting():
        patience = _LOST_IN_BACKLOG if store.presence.queue_length(queues) else _LOST
        wakeups += map(ingest.wakeup_for, store.batches.overdue(now - patience, now, _AT_ONCE))
    context = store.states.load([detection.CONTEXT]).states()[detection.CONTEXT]
    interval = services.settings.detection.insanity_check_interval
    if context and context["unreviewed"] and store.presence.first_in("review", interval):
        wakeups += ingest.ask_for_review(services)
    return wakeups


def sweep_incidents(services: Services) -> list[Wakeup]:
    store = services.store
    services.prepare()
    store.dead_letters.file(services.settings.retention.dead_letters)
    wakeups: list[Wakeup] = []
    steady = store.presence.is_steady()
    # Apart, so that a flood going quiet cannot hold up an overdue action.
    for field in ("dueAt", "quietAt"):
        due = store.incidents.due(field, utcnow(), _AT_ONCE)
        wakeups += _tick_apart(services, field, due, steady) if due else []
        if len(due) == _AT_ONCE:
            wakeups.append(Wakeup("sweep"))
    if store.presence.first_in("left-attempts", _LEFT_AFTER):
        end_left_attempts(services)
    return wakeups


def end_left_attempts(services: Services) -> None:
    """No worker comes back to an attempt whose action has moved on without it."""
    store, now = services.store, utcnow()
    why = "its end was not recorded; the incident's timeline has what is known"
    for attempt in store.history.unended(now - _LEFT_AFTER, _AT_ONCE):
        incident = store.incidents.with_action(attempt.action_id)
        action = incident and incident.action(attempt.action_id)
        running = action and action.status is ActionStatus.RUNNING and action.attempt_id
        if running != attempt.id:
            store.history.end_as_unknown(attempt.id, why, now, services.settings.retention.history)


def _tick_apart(services: Services, field: str, due: list[Incident], steady: bool) -> list[Wakeup]:
    """One incident that cannot be handled or saved must not stop the timers of all the others."""
    incidents = services.store.incidents
    try:
        return _tick(services, due, steady)
    except STORE_ERRORS:
        raise
    except Exception:
        if len(due) == 1:
            log.exception("Incident %s could not be taken up; it is tried again later", due[0].id)
            incidents.put_off(due[0].id, field, utcnow() + _AFTER_A_FAILURE)
            return []
    wakeups = []
    for fresh in filter(None, (incidents.get(incident.id) for incident in due)):
        wakeups += _tick_apart(services, field, [fresh], steady)
    return wakeups


def _tick(services: Services, incidents: list[Incident], steady: bool) -> list[Wakeup]:
    served, late = cache(services.store.presence.served_queues), []
    inputs = services.inputs({incident.target for incident in incidents if incident.target})
    for incident in [inputs.incidents.adopt(incident) for incident in incidents]:
        known = timers.timers_of(incident)
        timers.tick(incident, inputs, lambda target: not steady or queue_of(target) in served())
        incident.due_at = None
        lost = {timer for timer in timers.timers_of(incident) & known if timer.at <= inputs.now}
        lost |= timers.overdue_runs(incident, inputs.now)
        late += wakeups_for(incident, lost, inputs)
    return late + save(services, inputs)[1]
