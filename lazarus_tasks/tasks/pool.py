"""Celery's prefork pool, which grows with its work and outlives the death of a child."""

import gc
from typing import Any

from celery.concurrency import prefork

from lazarus_tasks.tasks.retry import complain_rarely

_TaskPool: Any = prefork.TaskPool
_AsynPool: Any = _TaskPool.Pool


class _Children(_AsynPool):  # type: ignore[misc]
    """It never shrinks: a child with no task may be sending a notice, or waiting for a host."""

    _processes: int

    def __init__(self, processes: int, **options: Any) -> None:
        self._most = processes
        gc.freeze()
        super().__init__(1, **options)

    def apply_async(self, *args: Any, **options: Any) -> Any:
        """Celery's own autoscaler does not notice a task whose countdown has ended."""
        if self._processes <= len(self._cache) and self._processes < self._most:
            try:
                self.grow()
                self.maintain_pool()
            except (OSError, MemoryError) as error:
                self._forget_unborn()
                cause = error.__cause__ or error
                complain_rarely(f"No further heal process can start, so work waits: {cause}")
        return super().apply_async(*args, **options)

    def _forget_unborn(self) -> None:
        """A child is listed, and given its pipes, before the fork."""
        for child in [child for child in self._pool if child.pid is None]:
            self._pool.remove(child)
            self._queues[self._find_worker_queues(child)] = None
        self._processes = max(len(self._pool), 1)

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

    @property
    def num_processes(self) -> int:
        """Celery fetches this many tasks at once."""
        return int(self.limit)

    def did_start_ok(self) -> bool:
        """Asked only once Redis answers, which can be minutes after the children have started."""
        self.maintain_pool()
        return True
