"""What workers and the scheduler do while a store is away."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from celery import beat
from celery.worker import state

from lazarus_tasks.stages.base import log
from lazarus_tasks.store.connection import STORE_ERRORS

T = TypeVar("T")
_worker: Any = state
_Scheduler: Any = beat.Scheduler
_last_complaint = float("-inf")


class Scheduler(_Scheduler):  # type: ignore[misc]
    """Celery's own logs a trace each second, and may pause for 30 s before it connects again."""

    producer = None

    def adjust(self, n: float, drift: float = 0) -> float:
        """Celery's own wakes 10 ms early, and spins until it is time."""
        return n

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        try:
            self.apply_async(entry, advance=False)
        except beat.SchedulingError as error:
            complain_rarely(f"Redis is away, so work waits: {error}")


def retry_until_stored(write: Callable[[], T]) -> T:
    """Gives up only when the worker must stop."""
    while True:
        try:
            return write()
        except STORE_ERRORS as error:
            if _worker.should_stop is not None or _worker.should_terminate is not None:
                raise
            complain_rarely(f"Redis does not take reports, so they stay queued: {error}")
            time.sleep(0.5)


def complain_rarely(text: str) -> None:
    global _last_complaint
    if time.monotonic() - _last_complaint > 10:
        _last_complaint = time.monotonic()
        log.warning("%s", text[:300])
