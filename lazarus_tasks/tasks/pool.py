"""Celery's prefork pool, changed where the death of one child would end the whole worker."""

from typing import Any

from celery.concurrency import prefork

_TaskPool: Any = prefork.TaskPool
_AsynPool: Any = _TaskPool.Pool


class _Children(_AsynPool):  # type: ignore[misc]
    def maintain_pool(self) -> None:
        """Until the first connection to Redis, a dead child's pipes cannot go to a new one."""
        if self._registered_with_event_loop:
            super().maintain_pool()

    def _track_child_process(self, proc: Any, hub: Any) -> None:
        """A child's pipe closes just before it can be reaped, and it then stays listed for 5 s.

        Celery's own would watch that pipe again after a lost connection to Redis, and raise.
        """
        if getattr(proc, "_sentinel_poll", "not watched yet") is not None:
            super()._track_child_process(proc, hub)


class Pool(_TaskPool):  # type: ignore[misc]
    Pool = _Children

    def did_start_ok(self) -> bool:
        """Asked only once Redis answers, which can be minutes after the children have started."""
        self.maintain_pool()
        return True
