"""Who is alive: Lazarus's own processes, and what they last saw of each target."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson
from redis import Redis, RedisError

from lazarus_tasks.model.base import time_of, ulid
from lazarus_tasks.model.target import LatestProbe
from lazarus_tasks.store.batches import WAITING
from lazarus_tasks.store.checks import Checks, follow_probe
from lazarus_tasks.store.draining import write_anyway
from lazarus_tasks.store.listings import unlist_gone
from lazarus_tasks.store.neighbours import INTAKE, lists_of
from lazarus_tasks.store.parcels import BEHIND, PARCELS

_MEMBERS = "lazarus:members"
_MEMBER = "lazarus:member:"
_PROBES = "lazarus:probes"
_HEARTBEATS = "lazarus:heartbeats"
_STEADY = "lazarus:steady"
_ROSTER = "lazarus:roster"
_TOLD = "lazarus:told-down"
_CANARY = "lazarus:canary"
_RELOAD = "lazarus:reloaded"
_TWIN = "lazarus:twin:"
_REFUSAL = "lazarus:refused-write"
# A part that has been away for longer is no longer missed.
_MISSED_FOR = 86_400
ANNOUNCE_EVERY = 2.0
SILENT_FOR = 8


def parts_of(member: dict[str, Any]) -> list[str]:
    host = member.get("host")
    return [*member.get("roles", ()), *([f"host {host}"] if host else [])]


def served_by(members: list[dict[str, Any]]) -> set[str]:
    """A host with a token is healed through the workers that have no host."""
    queues = {queue for member in members for queue in member.get("queues", ())}
    shared = [q for q in queues if q.startswith("lazarus.heal.") and q.count(".") == 2]
    hosts = [member["host"] for member in members if member.get("via")]
    return queues | {f"{queue}.{host}" for queue in shared for host in hosts}


def host_member(host: str) -> str:
    return f"host@{host}"


class Presence:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self.checks = Checks(redis)

    def announce(self, name: str, facts: dict[str, Any]) -> None:
        """Adds `since` and `at`, in epoch seconds on Redis's clock, and how far ours is ahead."""
        before = self._redis.get(_MEMBER + name)
        asked, now, answered = time.time(), self.now(), time.time()
        # Only what the time of the round trip cannot explain.
        skew = max(asked - now, 0) + min(answered - now, 0)
        since = orjson.loads(before).get("since", now) if before else now
        known = {"name": name, "skew": round(skew, 3), **facts, "since": since, "at": now}
        write_anyway(
            self._redis,
            ("SET", _MEMBER + name, orjson.dumps(known), "EX", SILENT_FOR),
            ("SADD", _MEMBERS, name),
            *(("ZADD", _ROSTER, now, part) for part in parts_of(facts)),
        )

    def now(self) -> float:
        seconds, micros = self._redis.time()
        return float(seconds + micros / 1e6)

    def roster(self) -> set[str]:
        """The roles and hosts that have run lately, alive or not."""
        found: Any = self._redis.zrangebyscore(_ROSTER, self.now() - _MISSED_FOR, "+inf")
        return {part.decode() for part in found}

    def hosts_last_seen(self) -> dict[str, datetime]:
        found: Any = self._redis.zrange(_ROSTER, 0, -1, withscores=True)
        hosts = ((part.decode(), at) for part, at in found if part.startswith(b"host "))
        return {part.removeprefix("host "): datetime.fromtimestamp(at, UTC) for part, at in hosts}

    def host(self, name: str) -> dict[str, Any] | None:
        """What a host with a token has said of itself, if it is heard now."""
        found: Any = self._redis.get(_MEMBER + host_member(name))
        return orjson.loads(found) if found else None

    def host_is_away(self, name: str) -> bool:
        return not self.host(name) and self._redis.zscore(_ROSTER, f"host {name}") is not None

    def note_twin(self, host: str, machine: str) -> bool:
        """A second process has the host's name. True if that is news."""
        return not write_anyway(self._redis, ("SET", _TWIN + host, machine, "EX", 5, "GET"))

    def twin_of(self, host: str) -> str | None:
        found: Any = self._redis.get(_TWIN + host)
        return found.decode() if found else None

    def host_heard_throughout(self, name: str, start: datetime, end: datetime) -> bool:
        """Has the server had all that the host's logs said in this time?"""
        host = self.host(name)
        throughout = host and host["since"] <= start.timestamp() and host["at"] >= end.timestamp()
        return bool(host and throughout and not host["spooled"])

    def heard_throughout(self, start: datetime, end: datetime) -> bool:
        """Would an error reported in this time have reached its incident by now?

        It is false until each part has announced itself after `end`, so ask again shortly.
        """
        needed = {"intake", "pipeline"} | (self.roster() & {"server"})
        listened = {
            role
            for member in self.members()
            if member.get("since", float("inf")) <= start.timestamp()
            and member["at"] >= end.timestamp()
            for role in member.get("roles", ())
        }
        # In the order in which a report moves, so that none slips between two looks.
        if not needed <= listened or self.queue_length(INTAKE) or self._redis.exists(PARCELS):
            return False
        # A batch that is younger than `end` may hold reports that waited in a backlog.
        latest = max(end.timestamp(), float(self._redis.get(BEHIND) or 0))
        batches: Any = self._redis.zrange(WAITING, 0, -1)
        return not batches or time_of(min(batches).decode()).timestamp() > latest

    def first_to_tell(self, part: str, *, down: bool) -> bool:
        """True for one of the watchdogs that see a part go down, or come back."""
        return bool(write_anyway(self._redis, ("SADD" if down else "SREM", _TOLD, part)))

    def told_down(self) -> set[str]:
        found: Any = self._redis.smembers(_TOLD)
        return {part.decode() for part in found}

    def note_reload(self) -> float:
        write_anyway(self._redis, ("SET", _RELOAD, now := self.now(), "EX", _MISSED_FOR))
        return now

    def since_reload(self) -> float:
        """In seconds, so that no two clocks are compared."""
        return self.now() - float(self._redis.get(_RELOAD) or "-inf")

    def note_refusal(self, why: str) -> None:
        write_anyway(self._redis, ("SET", _REFUSAL, why, "EX", 60))

    def refusal(self) -> str | None:
        """Why MongoDB refused a write for good, if it did in the last minute."""
        found: Any = self._redis.get(_REFUSAL)
        return found.decode() if found else None

    def is_steady(self) -> bool:
        """Has this been asked, without a break, for long enough that all have announced themselves?

        Just after an outage or an emptied Redis, a worker that is missing may well be alive.
        """
        now = self._redis.time()[0]
        since = write_anyway(
            self._redis,
            ("SET", _STEADY, now, "NX"),
            ("EXPIRE", _STEADY, SILENT_FOR // 2),
            ("GET", _STEADY),
        )
        return bool(now - int(since) >= SILENT_FOR)

    def note_canary(self, stage: str) -> None:
        write_anyway(self._redis, ("HSET", _CANARY, stage, self.now()))

    def canary_ages(self) -> dict[str, float]:
        """For each stage, the seconds since a canary last passed it."""
        found: dict[Any, Any] = self._redis.hgetall(_CANARY)
        now = self.now()
        return {stage.decode(): now - float(at) for stage, at in found.items()}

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
        return served_by(self.members())

    def queue_length(self, queues: list[str]) -> int:
        with self._redis.pipeline(transaction=False) as pipe:
            for name in lists_of(queues):
                pipe.llen(name)
            return int(sum(pipe.execute()))

    def note_probes(self, probes: dict[str, dict[str, Any]]) -> None:
        earlier: Any = self._redis.hmget(_PROBES, list(probes)) if probes else []
        notes = []
        for (name, facts), before in zip(probes.items(), earlier, strict=True):
            reading, changes = follow_probe(name, facts, before)
            notes += [["HSET", _PROBES, name, orjson.dumps(reading)], *changes]
        write_anyway(self._redis, *notes)

    def note_limits(self, target: str, facts: dict[str, Any]) -> None:
        self.checks.note_limits(target, facts)

    def probes(self) -> dict[str, dict[str, Any]]:
        found: dict[Any, Any] = self._redis.hgetall(_PROBES)
        return {name.decode(): orjson.loads(facts) for name, facts in found.items()}

    def latest_probe(self, target: str) -> LatestProbe | None:
        found: Any = self._redis.hget(_PROBES, target)
        if not found:
            return None
        facts = orjson.loads(found)
        down = {"present": True, "gone": False}.get(facts["fault"])
        return LatestProbe(at=facts["at"], down=down, evidence=facts["evidence"])

    def note_heartbeats(self, times: dict[str, datetime]) -> None:
        beats = (("ZADD", _HEARTBEATS, "GT", at.timestamp(), name) for name, at in times.items())
        write_anyway(self._redis, *beats)

    def heartbeats(self) -> dict[str, datetime]:
        found: Any = self._redis.zrange(_HEARTBEATS, 0, -1, withscores=True)
        return {name.decode(): datetime.fromtimestamp(at, UTC) for name, at in found}

    def forget_heartbeat(self, target: str) -> None:
        self._redis.zrem(_HEARTBEATS, target)

    def forget_removed(self, declared: Collection[str], before: datetime) -> None:
        """A newer reading stays: a host may know of a target before this process does."""
        self.checks.forget(_PROBES, declared, before)
        self.checks.forget_limits(declared, before)
        for name, at in self.heartbeats().items():
            if at < before and name.partition("/")[0] not in declared:
                self.forget_heartbeat(name)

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
