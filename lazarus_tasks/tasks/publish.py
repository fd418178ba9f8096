"""Turn nudges into Celery messages."""

from collections.abc import Iterable

from celery import Celery
from kombu.exceptions import KombuError

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.stages.base import Nudge, log
from lazarus_tasks.store.connection import AWAY
from lazarus_tasks.tasks.queues import KOMBU_PRIORITY, QUEUE_OF_TASK


def publish(app: Celery, nudges: Iterable[Nudge]) -> None:
    """Never raises: the work is already stored, and the sweep finds what is not nudged."""
    for nudge in dict.fromkeys(nudges):
        wait = (nudge.at - utcnow()).total_seconds() if nudge.at else 0
        try:
            app.send_task(
                f"lazarus.{nudge.task}",
                args=[nudge.subject] if nudge.subject else [],
                queue=nudge.queue or QUEUE_OF_TASK.get(nudge.task, f"lazarus.{nudge.task}"),
                priority=KOMBU_PRIORITY[nudge.priority],
                countdown=wait + 0.002 if wait > 0 else None,
                retry=False,
            )
        except (KombuError, OSError, *AWAY) as error:
            log.warning("A nudge was not sent, and is left to the sweep: %s", error)
            return
