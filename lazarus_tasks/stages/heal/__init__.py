"""Heal: do whatever MongoDB holds as approved and due for one incident, and nothing else."""

from lazarus_tasks.healers import Healer
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import ActionStatus
from lazarus_tasks.outage import outcomes
from lazarus_tasks.outage.timers import timers_of
from lazarus_tasks.stages import hosts
from lazarus_tasks.stages.base import Services, Wakeup
from lazarus_tasks.stages.changes import wakeups_for
from lazarus_tasks.stages.heal import lease, recovery
from lazarus_tasks.stages.heal.absence import wait_for_host
from lazarus_tasks.stages.heal.recheck import recheck
from lazarus_tasks.stages.heal.start import start
from lazarus_tasks.stages.heal.work import Work

# A countdown may fire this much before its time.
_EARLY_SECONDS = 0.25


def heal(services: Services, incident_id: str) -> list[Wakeup]:
    incident, now = services.store.incidents.get(incident_id), utcnow()
    healer = services.settings.target(incident.target) if incident else None
    if incident is None or not isinstance(healer, Healer) or not hosts.is_ours(services, healer):
        return []
    if (host := services.settings.token_host(healer)) and not services.store.presence.host(host):
        return wait_for_host(services, host, incident)
    if action := outcomes.next_in_turn(incident, now):
        with lease.disowned_on_error(work := Work(services, healer, incident, action)):
            running = action.status is ActionStatus.RUNNING
            return recovery.look_after(work) if running else start(work)
    if incident.recheck_at and incident.recheck_at <= now:
        return recheck(services, healer, incident)
    early = [w for w in timers_of(incident) if 0 < (w.at - now).total_seconds() < _EARLY_SECONDS]
    return wakeups_for(incident, early, services.inputs())
