"""Signs of another Celery app on our Redis database. Both would pop from the list `celery`."""

import binascii
from typing import Any

import orjson
from redis import Redis, RedisError

from lazarus_tasks.store.draining import DRAINS

SHARED_QUEUE = "celery"
RESCUED = "lazarus.high"
# Where senders put their reports, the most urgent first.
INTAKE = ["lazarus.critical", RESCUED, SHARED_QUEUE, "lazarus.medium", "lazarus.low"]
_LOOK_AT = 200

OURS = b'"lazarus.ingest"'

_MOVE = f"""{DRAINS}
for _, item in ipairs(ARGV) do
  if redis.call('LREM', KEYS[1], 1, item) == 1 then redis.call('LPUSH', KEYS[2], item) end
end
"""


def lists_of(queues: list[str]) -> list[str]:
    """kombu keeps each priority of a queue in a list of its own."""
    suffixes = ("", "\x06\x163", "\x06\x166", "\x06\x169")
    return [queue + suffix for suffix in suffixes for queue in queues]


SHARED_LISTS = lists_of([SHARED_QUEUE])


def is_report(item: bytes) -> bool:
    return OURS in item or _task_of(item) == "lazarus.ingest"


def foreign_task(item: bytes) -> str | None:
    task = None if OURS in item else _task_of(item)
    return task if isinstance(task, str) and not task.startswith("lazarus.") else None


class Neighbours:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._move = redis.register_script(_MOVE)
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

    def oldest(self, name: str) -> list[bytes]:
        """The messages that are next to leave this list, in that order."""
        found: Any = self._redis.lrange(name, -_LOOK_AT, -1)
        return list(reversed(found))

    def rescue_reports(self) -> None:
        """Move Lazarus's own messages off the shared queue, and leave all others in their order."""
        for name in SHARED_LISTS:
            newest: Any = self._redis.lrange(name, 0, 999)
            if ours := [item for item in reversed(newest) if is_report(item)]:
                self._move([name, RESCUED], ours)

    def _foreign_task(self) -> str | None:
        with self._redis.pipeline(transaction=False) as pipe:
            for name in SHARED_LISTS:
                pipe.lrange(name, 0, _LOOK_AT - 1)
                pipe.lrange(name, -_LOOK_AT, -1)
            items = [item for found in pipe.execute() for item in found]
        for item in items:
            if task := foreign_task(item):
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
        message = orjson.loads(item)
        # Protocol 1 names its task in the body.
        task = (message.get("headers") or {}).get("task")
        return task or orjson.loads(binascii.a2b_base64(message["body"]))["task"]
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
