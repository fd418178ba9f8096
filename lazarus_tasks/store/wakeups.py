"""Which wake-ups are in a queue, so that a piece of work never has two there."""

from redis import Redis

from lazarus_tasks.model.enums import Priority
from lazarus_tasks.store.draining import write_anyway

# A message can be lost with its mark left behind, in a queue that is never seen empty.
_MARKED_FOR = 120


class QueuedWakeups:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def mark(self, task: str, subject: str, priority: Priority) -> bool:
        """False if one is queued already. A more urgent one may overtake it."""
        key = _key(task, subject, priority)
        return bool(write_anyway(self._redis, ("SET", key, 1, "NX", "EX", _MARKED_FOR)))

    def unmark(self, task: str, subject: str) -> None:
        self._redis.delete(*(_key(task, subject, priority) for priority in Priority))


def _key(task: str, subject: str, priority: Priority) -> str:
    return f"lazarus:queued:{task}:{subject}:{priority.rank}"
