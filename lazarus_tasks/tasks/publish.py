"""Turn wakeups into Celery messages."""

from collections.abc import Iterable

from celery import Celery
from kombu.exceptions import KombuError

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.stages.base import Wakeup, log
from lazarus_tasks.store.connection import STORE_ERRORS
from lazarus_tasks.tasks.queues import KOMBU_PRIORITY, QUEUE_OF_TASK


def publish(app: Celery, wakeups: Iterable[Wakeup]) -> None:
    """Never raises: the work is already stored, and the sweep finds what is not woken."""
    for wakeup in dict.fromkeys(wakeups):
        wait = (wakeup.at - utcnow()).total_seconds() if wakeup.at else 0
        try:
            app.send_task(
                f"lazarus.{wakeup.task}",
                args=[wakeup.subject] if wakeup.subject else [],
                queue=wakeup.queue or QUEUE_OF_TASK.get(wakeup.task, f"lazarus.{wakeup.task}"),
                priority=KOMBU_PRIORITY[wakeup.priority],
                countdown=wait + 0.002 if wait > 0 else None,
                retry=False,
            )
        except (KombuError, OSError, *STORE_ERRORS) as error:
            log.warning("A wakeup was not sent, and is left to the sweep: %s", error)
            return
