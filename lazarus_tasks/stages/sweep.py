"""The sweep finds whatever is overdue, so that no lost message loses work."""

from datetime import timedelta
from functools import cache

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.outage import timers
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.recognition import detection
from lazarus_tasks.stages import ingest
from lazarus_tasks.stages.base import Edit, Services, Wakeup, change, queue_of, save, wakeups_for

_AT_ONCE = 300
# A batch that nobody has touched for this long has lost its wakeup, unless the queues are long.
_LOST, _LOST_IN_BACKLOG = timedelta(seconds=3), timedelta(seconds=60)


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
        inputs = services.inputs()
        due = store.incidents.due(field, inputs.now, _AT_ONCE)
        wakeups += _tick(services, due, inputs, steady)
        if len(due) == _AT_ONCE:
            wakeups.append(Wakeup("sweep"))
    return wakeups


def _tick(
    services: Services, incidents: list[Incident], inputs: Inputs, steady: bool
) -> list[Wakeup]:
    served = cache(services.store.presence.served_queues)
    edits, late = [], []
    for incident in incidents:
        edits.append(edit := Edit.of(incident))
        timers.tick(incident, inputs, lambda target: not steady or queue_of(target) in served())
        incident.due_at = None
        lost = {w for w in timers.timers_of(incident) & edit.known_timers if w.at <= inputs.now}
        late += wakeups_for(incident, lost | timers.overdue_runs(incident, inputs.now), inputs)
    return late + save(services, edits, inputs)[1]
