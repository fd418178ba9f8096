"""The sweep finds whatever is overdue, so that no lost message loses work."""

from datetime import timedelta
from functools import cache

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.rules import detection, timers
from lazarus_tasks.rules.world import World
from lazarus_tasks.stages import ingest
from lazarus_tasks.stages.base import Edit, Nudge, Services, change, nudges_for, queue_of, save

_AT_ONCE = 300
# A batch that nobody has touched for this long has lost its nudge, unless the queues are long.
_LOST, _LOST_IN_BACKLOG = timedelta(seconds=3), timedelta(seconds=60)


def countdown(services: Services, incident_id: str) -> list[Nudge]:
    """A countdown only wakes up and tries the transition. Too early, it arms itself again."""
    changed = change(services, incident_id, lambda i, world: timers.tick(i, world, lambda _: True))
    armed = [wakeup for wakeup in timers.wakeups(changed.incident) if wakeup.task == "approve"]
    return changed.nudges + nudges_for(changed.incident, armed, services.world())


def sweep_batches(services: Services, queues: list[str]) -> list[Nudge]:
    store, now = services.store, utcnow()
    nudges: list[Nudge] = []
    if store.batches.any_waiting():
        patience = _LOST_IN_BACKLOG if store.presence.queue_length(queues) else _LOST
        nudges += map(ingest.nudge_for, store.batches.overdue(now - patience, now, _AT_ONCE))
    context = store.states.load([detection.CONTEXT]).states()[detection.CONTEXT]
    interval = services.settings.detection.insanity_check_interval
    if context and context["unreviewed"] and store.presence.first_in("review", interval):
        nudges += ingest.ask_for_review(services)
    return nudges


def sweep_incidents(services: Services) -> list[Nudge]:
    store = services.store
    services.prepare()
    store.dead_letters.file(services.settings.retention.dead_letters)
    nudges: list[Nudge] = []
    steady = store.presence.is_steady()
    # Apart, so that a flood going quiet cannot hold up an overdue action.
    for field in ("dueAt", "quietAt"):
        world = services.world()
        due = store.incidents.due(field, world.now, _AT_ONCE)
        nudges += _tick(services, due, world, steady)
        if len(due) == _AT_ONCE:
            nudges.append(Nudge("sweep"))
    return nudges


def _tick(services: Services, incidents: list[Incident], world: World, steady: bool) -> list[Nudge]:
    served = cache(services.store.presence.served_queues)
    edits, late = [], []
    for incident in incidents:
        edits.append(edit := Edit.of(incident))
        timers.tick(incident, world, lambda target: not steady or queue_of(target) in served())
        incident.due_at = None
        lost = {w for w in timers.wakeups(incident) & edit.wakeups if w.at <= world.now}
        late += nudges_for(incident, lost | timers.overdue_runs(incident, world.now), world)
    return late + save(services, edits, world)[1]
