"""Who is alive: Lazarus's own processes, and what they last saw of each target."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson
from redis import Redis, RedisError

from lazarus_tasks.model.base import ulid
from lazarus_tasks.store.draining import write_anyway
from lazarus_tasks.store.listings import unlist_gone

_MEMBERS = "lazarus:members"
_MEMBER = "lazarus:member:"
_PROBES = "lazarus:probes"
_HEARTBEATS = "lazarus:heartbeats"
_STEADY = "lazarus:steady"
ANNOUNCE_EVERY = 2.0
_SILENT_FOR = 8


class Presence:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def announce(self, name: str, facts: dict[str, Any]) -> None:
        known = orjson.dumps({"name": name, **facts})
        write_anyway(
            self._redis, ("SET", _MEMBER + name, known, "EX", _SILENT_FOR), ("SADD", _MEMBERS, name)
        )

    def is_steady(self) -> bool:
        """Has this been asked, without a break, for long enough that all have announced themselves?

        Just after an outage or an emptied Redis, a worker that is missing may well be alive.
        """
        now = self._redis.time()[0]
        since = write_anyway(
            self._redis,
            ("SET", _STEADY, now, "NX"),
            ("EXPIRE", _STEADY, _SILENT_FOR // 2),
            ("GET", _STEADY),
        )
        return bool(now - int(since) >= _SILENT_FOR)

    def count_return(self, message: str) -> int:
        """How often this message has come back from a worker that did not finish it."""
        key = f"lazarus:returns:{message}"
        return int(write_anyway(self._redis, ("SET", key, 0, "NX", "EX", 3600), ("INCR", key)))

    def leave(self, name: str) -> None:
        self._redis.delete(_MEMBER + name)

    def forget_dead(self, machine: str, is_dead: Callable[[int], bool]) -> None:
        """After a crash, so that its workers are not taken for alive until they expire."""
        for member in self.members():
            worker, _, where = member["name"].partition("@")
            pid = worker.rpartition("-")[2]
            if where == machine and pid.isdecimal() and is_dead(int(pid)):
                self.leave(member["name"])

    def members(self) -> list[dict[str, Any]]:
        found: Any = self._redis.smembers(_MEMBERS)
        names = sorted(name.decode() for name in found)
        facts = self._redis.mget([_MEMBER + name for name in names]) if names else []
        gone = [name for name, known in zip(names, facts, strict=True) if not known]
        unlist_gone(self._redis, _MEMBERS, _MEMBER, gone)
        return [orjson.loads(known) for known in facts if known]

    def served_queues(self) -> set[str]:
        return {queue for member in self.members() for queue in member.get("queues", ())}

    def queue_length(self, queues: list[str]) -> int:
        """kombu keeps each priority of a queue in a list of its own."""
        with self._redis.pipeline(transaction=False) as pipe:
            for queue in queues:
                for suffix in ("", "\x06\x163", "\x06\x166", "\x06\x169"):
                    pipe.llen(queue + suffix)
            return int(sum(pipe.execute()))

    def note_probes(self, probes: dict[str, dict[str, Any]]) -> None:
        notes = (("HSET", _PROBES, name, orjson.dumps(facts)) for name, facts in probes.items())
        write_anyway(self._redis, *notes)

    def probes(self) -> dict[str, dict[str, Any]]:
        found: dict[Any, Any] = self._redis.hgetall(_PROBES)
        return {name.decode(): orjson.loads(facts) for name, facts in found.items()}

    def note_heartbeats(self, times: dict[str, datetime]) -> None:
        beats = (("ZADD", _HEARTBEATS, "GT", at.timestamp(), name) for name, at in times.items())
        write_anyway(self._redis, *beats)

    def heartbeats(self) -> dict[str, datetime]:
        found: Any = self._redis.zrange(_HEARTBEATS, 0, -1, withscores=True)
        return {name.decode(): datetime.fromtimestamp(at, UTC) for name, at in found}

    def forget_heartbeat(self, target: str) -> None:
        self._redis.zrem(_HEARTBEATS, target)

    def first_in(self, name: str, period: timedelta) -> bool:
        """True for one caller in each period."""
        return self._claim(f"lazarus:once:{name}", "1", period)

    @contextmanager
    def alone(self, name: str, longest: timedelta) -> Iterator[bool]:
        """Saves work, and guards nothing: whoever outstays `longest` loses the lock."""
        key, token = f"lazarus:lock:{name}", ulid()
        held = self._claim(key, token, longest)
        try:
            yield held
        finally:
            if held:
                with suppress(RedisError):
                    self._redis.lock(key).do_release(token)

    def _claim(self, key: str, token: str, period: timedelta) -> bool:
        millis = max(1, round(period.total_seconds() * 1000))
        return bool(write_anyway(self._redis, ("SET", key, token, "NX", "PX", millis)))
