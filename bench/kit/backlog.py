"""A backlog of plain `send_task` messages that appears all at once."""

import time
from collections.abc import Iterable

from celery import Celery
from redis import Redis


def park(broker_url: str, task: str, arguments: Iterable[object]) -> None:
    """Into the next database, where no worker looks."""
    with Celery(broker=_next_to(broker_url), set_as_current=False) as app:
        for argument in arguments:
            app.send_task(task, args=[argument], argsrepr="()")


def release(broker_url: str) -> float:
    """Returns the moment at which the workers could start."""
    with Redis.from_url(_next_to(broker_url)) as redis:
        redis.ping()
        started = time.perf_counter()
        redis.move("celery", 0)
    return started


def _next_to(broker_url: str) -> str:
    return broker_url.removesuffix("/0") + "/1"
