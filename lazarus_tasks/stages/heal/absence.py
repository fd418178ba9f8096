"""Work for a host that is away waits for its return, and is then checked anew."""

from datetime import timedelta

from lazarus_tasks.model.enums import ActionStatus
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Obstacle
from lazarus_tasks.outage import admission, outcomes
from lazarus_tasks.outage.guards import Wait
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.stages.base import Services, Wakeup
from lazarus_tasks.stages.changes import change

# Its return wakes what has not begun. What has begun holds a lease, and looks sooner.
_WHILE_AWAY, _WHILE_RUNNING = timedelta(seconds=15), timedelta(seconds=2)


def wait_for_host(services: Services, host: str, known: Incident) -> list[Wakeup]:
    def put_off(incident: Incident, inputs: Inputs) -> None:
        now = inputs.now
        # Nobody is paged for a host that has never run, so the sweep hands its work to a person.
        if not inputs.host_is_away(host):
            return
        if incident.recheck_at and incident.recheck_at <= now:
            incident.recheck_at = now + _WHILE_AWAY
        if (action := outcomes.next_in_turn(incident, now)) is None:
            return
        if action.status is not ActionStatus.RUNNING:
            wait = Wait(Obstacle.HOST, f"its host {host} is away", now + _WHILE_AWAY)
            admission.turn_away(incident, action, wait, inputs)
        for waiting in incident.actions:
            if waiting.live and waiting.due_at and waiting.due_at <= now:
                is_running = waiting.status is ActionStatus.RUNNING
                if is_running or waiting.status is ActionStatus.PENDING:
                    waiting.due_at = now + (_WHILE_RUNNING if is_running else _WHILE_AWAY)

    return change(services, known, put_off).wakeups
