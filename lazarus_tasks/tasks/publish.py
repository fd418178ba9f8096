"""Turn wake-ups into Celery messages."""

from collections.abc import Iterable
from functools import cache
from typing import Any, cast

from celery import Celery
from kombu.exceptions import KombuError

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.stages.base import Services, Wakeup, log, route
from lazarus_tasks.store.connection import STORE_ERRORS
from lazarus_tasks.tasks.queues import KOMBU_PRIORITY, QUEUE_OF_TASK

QUEUED_ONCE = frozenset({"heal", "probe", "notify", "sweep"})


def publish(app: Celery, wakeups: Iterable[Wakeup]) -> None:
    """Never raises: the work is already stored, and the sweep finds what is not woken."""
    services: Services = cast(Any, app).node.services
    store = services.store
    is_empty = cache(lambda queue: not store.presence.queue_length([queue]))
    for wakeup in dict.fromkeys(wakeups):
        wait = (wakeup.at - utcnow()).total_seconds() if wakeup.at else 0
        queue = wakeup.queue or QUEUE_OF_TASK.get(wakeup.task, f"lazarus.{wakeup.task}")
        queue = route(queue, services.live.get())
        try:
            if wakeup.task in QUEUED_ONCE and wait <= 0:
                is_first = store.wakeups.mark(wakeup.task, wakeup.subject, wakeup.priority)
                # A mark with nothing in the queue is that of a message which was lost.
                if not (is_first or is_empty(queue)):
                    continue
            app.send_task(
                f"lazarus.{wakeup.task}",
                args=[wakeup.subject] if wakeup.subject else [],
                queue=queue,
                priority=KOMBU_PRIORITY[wakeup.priority],
                countdown=wait + 0.002 if wait > 0 else None,
                retry=False,
            )
        except (KombuError, OSError, *STORE_ERRORS) as error:
            log.warning("A wake-up was not sent, and is left to the sweep: %s", error)
            return
