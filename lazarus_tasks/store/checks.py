"""What a target's probe and limits have shown over time. Both are bounded, and written seldom."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

import orjson
from redis import Redis

from lazarus_tasks.store.draining import write_anyway

Facts = dict[str, Any]

CHANGES = "lazarus:probe-changes:"
_LIMITS = "lazarus:limits"
_PEAKS = "lazarus:limit-peaks:"
_MOST_CHANGES, _EVIDENCE, _KEEP = 200, 300, 2 * 86_400
# Seconds that a probe may come later than twice its usual pace, before that counts as a gap.
_LATE = 15
# Seconds a slot, and slots kept. Redis packs a hash of up to 128 fields tightly.
RINGS = {60: 60, 1800: 48}


def follow_probe(name: str, facts: Facts, before: bytes | None) -> tuple[Facts, list[list[Any]]]:
    """The reading as it is stored, and the commands that record it if it is news.

    A probe that says the same as the last one, and came on time, is not recorded.
    """
    now: Facts = orjson.loads(orjson.dumps(facts))
    last: Facts = orjson.loads(before) if before else {}
    gap = (_time(now) - _time(last)).total_seconds() if last else 0
    if -_LATE < gap < 0:
        # It began before the stored one, such as a heal's, and was slower to be written.
        return last, []
    longest = 2 * last.get("pace", 0) + _LATE
    now["pace"] = round(max(0, min(gap, longest)))
    if "since" in last and last["fault"] == now["fault"] and gap <= longest:
        return now | {"since": last["since"]}, []
    change = {"at": now["at"], "fault": now["fault"], "evidence": now["evidence"][:_EVIDENCE]}
    key, entry = CHANGES + name, change | {"before": last.get("at"), "was": last.get("fault")}
    entry["wasSince"] = last.get("since")
    record = ["RPUSH", key, orjson.dumps(entry)]
    trim = ["LTRIM", key, -_MOST_CHANGES, -1]
    return now | {"since": now["at"]}, [record, trim, ["EXPIRE", key, _KEEP]]


class Checks:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def probe_changes(self, name: str) -> list[Facts]:
        """Oldest first. Until `before`, the probe had said `was`, ever since `wasSince`."""
        found: Any = self._redis.lrange(CHANGES + name, 0, -1)
        return [orjson.loads(entry) for entry in found]

    def note_limits(self, name: str, facts: Facts) -> None:
        """`limits` has each one's `fault`, `evidence`, and `peak` since the last note."""
        stored = orjson.dumps(facts)
        at, key = int(_time(orjson.loads(stored)).timestamp()), _PEAKS + name
        fields = [f"{step}:{at // step % slots}" for step, slots in RINGS.items()]
        found: Any = self._redis.hmget(key, fields)
        writes = []
        for step, field, old in zip(RINGS, fields, found, strict=True):
            slot: Any = orjson.loads(old) if old else None
            peaks = slot[1] if slot and slot[0] == at - at % step else {}
            for limit, measure in facts["limits"].items():
                if measure["peak"] is not None:
                    peaks[limit] = max(round(measure["peak"], 3), peaks.get(limit, 0))
            writes.append(("HSET", key, field, orjson.dumps([at - at % step, peaks])))
        write_anyway(self._redis, ("HSET", _LIMITS, name, stored), *writes, ("EXPIRE", key, _KEEP))

    def forget_limits(self, declared: Collection[str], before: datetime) -> None:
        self.forget(_LIMITS, declared, before)

    def forget(self, key: str, declared: Collection[str], before: datetime) -> None:
        """From a hash of readings, the old ones of targets that are not declared."""
        names: Any = self._redis.hkeys(key)
        if others := [name for name in names if name.decode() not in declared]:
            found: Any = zip(others, self._redis.hmget(key, others), strict=True)
            if old := [n for n, facts in found if facts and _time(orjson.loads(facts)) < before]:
                self._redis.hdel(key, *old)

    def limits(self) -> dict[str, Facts]:
        found: dict[Any, Any] = self._redis.hgetall(_LIMITS)
        return {name.decode(): orjson.loads(facts) for name, facts in found.items()}

    def peaks(self, name: str, step: int, now: datetime) -> dict[int, dict[str, float]]:
        """For each slot up to now, by its first second: each limit's highest level in it."""
        found: dict[Any, Any] = self._redis.hgetall(_PEAKS + name)
        ring = dict(orjson.loads(v) for k, v in found.items() if k.startswith(b"%d:" % step))
        last = int(now.timestamp()) // step
        starts = (slot * step for slot in range(last - RINGS[step] + 1, last + 1))
        return {start: ring.get(start, {}) for start in starts}


def _time(facts: Facts) -> datetime:
    return datetime.fromisoformat(facts["at"])
