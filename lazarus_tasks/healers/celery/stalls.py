"""Is a queue stalled, or only long? Decided from how long its front task has stayed there."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from lazarus_tasks.healers.celery.broker import Backlog, Worker
from lazarus_tasks.healers.reading import Reading
from lazarus_tasks.model.base import spell


@dataclass(frozen=True)
class Mark:
    """When this task was first seen at the front of its queue."""

    front: str
    since: float


@dataclass(frozen=True)
class Patience:
    stalled_after: timedelta
    longest_task: timedelta
    has_solo_worker: bool = False


def remark(mark: Mark | None, backlog: Backlog, now: float) -> Mark:
    return mark if mark and mark.front == backlog.front else Mark(backlog.front, now)


def judge(
    queue: str,
    backlog: Backlog,
    mark: Mark | None,
    workers: Callable[[], list[Worker]],
    patience: Patience,
    now: float,
) -> Reading:
    if not backlog.depth:
        return Reading.gone(f"the queue {queue} is empty")
    holds = f"the queue {queue} holds {tasks(backlog.depth)}"
    if mark is None:
        return Reading.leave_alone(f"{holds}, and it is too early to say whether it moves")
    if mark.front != backlog.front:
        # A first task in an empty queue is no sign that any was taken.
        moves = bool(mark.front)
        return Reading.gone(f"{holds} and moves") if moves else Reading.leave_alone(holds)
    waited = timedelta(seconds=round(now - mark.since))
    said = f"{holds}, and none has been taken for {spell(waited)}"
    if waited < patience.stalled_after:
        return Reading.leave_alone(said)
    answering = workers()
    consuming = [worker for worker in answering if queue in worker.queues]
    busy = [worker.name for worker in consuming if worker.is_busy]
    solo_is_silent = patience.has_solo_worker and not any(w.is_solo for w in answering)
    if busy or (solo_is_silent and not consuming):
        who = busy[0] if busy else "its solo worker"
        if waited < patience.longest_task:
            return Reading.gone(f"{said}, because {who} is busy")
        return Reading.present(f"{said}; {who} has been busy for longer than `longestTask`")
    if consuming:
        return Reading.present(f"{said}, though {consuming[0].name} has a free slot")
    if answering:
        return Reading.present(f"{said}; no worker that answers consumes from it")
    return Reading.present(f"{said}; no worker answers")


def drains(
    queue: str, before: Backlog | None, backlog: Backlog, workers: Callable[[], list[Worker]]
) -> Reading:
    """After a restart, which left the queue as `before`."""
    if not backlog.depth:
        return Reading.gone(f"the queue {queue} has drained")
    holds = f"the queue {queue} holds {tasks(backlog.depth)}"
    if before and before.depth and before.front != backlog.front:
        return Reading.gone(f"{holds} and moves again; it held {before.depth:,}")
    if busy := [worker.name for worker in workers() if queue in worker.queues and worker.is_busy]:
        return Reading.gone(f"{holds}, and {busy[0]} has taken all that it can")
    return Reading.present(f"{holds}, and none has been taken since the restart")


def tasks(count: int) -> str:
    return "1 task" if count == 1 else f"{count:,} tasks"
