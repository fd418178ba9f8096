"""Signs of another Celery app on our Redis database. Both would pop from the list `celery`."""

from typing import Any

import orjson
from redis import Redis, RedisError

SHARED_QUEUE = "celery"
RESCUED = "lazarus.high"
# Where senders put their reports, the most urgent first.
INTAKE = ["lazarus.critical", RESCUED, SHARED_QUEUE, "lazarus.medium", "lazarus.low"]
_LOOK_AT = 200

_MOVE_OURS = """
local moved = 0
for i = 2, #KEYS do
  local items = redis.call('LRANGE', KEYS[i], 0, 999)
  for j = #items, 1, -1 do
    local ok, message = pcall(cjson.decode, items[j])
    if ok and type(message) == 'table' and type(message.headers) == 'table'
        and message.headers.task == 'lazarus.ingest' then
      redis.call('LREM', KEYS[i], 1, items[j])
      redis.call('LPUSH', KEYS[1], items[j])
      moved = moved + 1
    end
  end
end
return moved
"""


def lists_of(queues: list[str]) -> list[str]:
    """kombu keeps each priority of a queue in a list of its own."""
    suffixes = ("", "\x06\x163", "\x06\x166", "\x06\x169")
    return [queue + suffix for suffix in suffixes for queue in queues]


_LISTS = lists_of([SHARED_QUEUE])


def is_foreign(task: object) -> bool:
    return isinstance(task, str) and not task.startswith("lazarus.")


class Neighbours:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._move_ours = redis.register_script(_MOVE_OURS)
        self._number = int(redis.connection_pool.connection_kwargs.get("db") or 0)

    def problem(self) -> str | None:
        sign = self._foreign_worker() or self._foreign_task()
        if sign is None:
            return None
        free = self._free_database()
        advice = f"Database {free} is free" if free is not None else "No other database is free"
        return (
            f"Another Celery app uses Redis database {self._number}: {sign}. Lazarus leaves the "
            f"queue `celery` to it, and needs a database of its own. {advice}."
        )

    def rescue_reports(self, into: str) -> int:
        """Move Lazarus's own messages off the shared queue, and leave all others in their order."""
        return int(self._move_ours([into, *_LISTS]))

    def _foreign_task(self) -> str | None:
        with self._redis.pipeline(transaction=False) as pipe:
            for name in _LISTS:
                pipe.lrange(name, 0, _LOOK_AT - 1)
                pipe.lrange(name, -_LOOK_AT, -1)
            items = [item for found in pipe.execute() for item in found]
        for item in items:
            if b'"lazarus.ingest"' not in item and is_foreign(task := _task_of(item)):
                return f"its task {task[:80]!r} is waiting"
        return None

    def _foreign_worker(self) -> str | None:
        """A live worker listens on its control channel. A killed one leaves only its binding."""
        if not self._redis.scard("_kombu.binding.celery.pidbox"):
            return None
        # Workers subscribe by pattern, which only a publication reveals. kombu ignores empty ones.
        listeners = self._redis.publish(f"/{self._number}.celery.pidbox", b"")
        return "one of its workers is running" if listeners else None

    def _free_database(self) -> int | None:
        try:
            used = {int(name[2:]) for name in self._redis.info("keyspace") if name.startswith("db")}
        except RedisError:
            return None
        return next((n for n in range(16) if n not in used and n != self._number), None)


def _task_of(item: bytes) -> Any:
    try:
        return orjson.loads(item)["headers"]["task"]
    except (ValueError, KeyError, TypeError):
        return None
