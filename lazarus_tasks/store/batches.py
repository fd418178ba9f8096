"""Batches in Redis, from the moment Lazarus first sees them until their last MongoDB write.

Each priority has one open batch, which takes in whatever arrives until dedup seals it. So a lone
event never waits, and in a storm one wake-up serves many senders. A storm's repeats gather in a
second one, whose wake-up comes a little later.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import orjson
from redis import Redis

from lazarus_tasks.model.batch import Batch, Group, Part, as_stored
from lazarus_tasks.model.enums import Priority
from lazarus_tasks.store.draining import DRAINS, write_anyway
from lazarus_tasks.store.replicas import confirmed
from lazarus_tasks.store.states import COMPARE_AND_SET, Loaded, State

BATCH = "lazarus:batch:"
OPEN = "lazarus:open:"
REPEATS = ":repeats"
EVENT = "lazarus:event:"
WAITING = "lazarus:batches"
BYTES = "lazarus:backlog"
_COUNTERS = "lazarus:counters"

_TAKE = f"""{DRAINS}
local batch = '{BATCH}' .. ARGV[1]
local priority = redis.call('HGET', batch, 'priority')
if not priority then
  redis.call('ZREM', '{WAITING}', ARGV[1])
  return {{}}
end
if redis.call('HGET', batch, 'stage') ~= ARGV[3] then return {{}} end
redis.call('HINCRBY', batch, 'tries', 1)
for _, open in ipairs({{'{OPEN}' .. priority, '{OPEN}' .. priority .. '{REPEATS}'}}) do
  if redis.call('GET', open) == ARGV[1] then redis.call('DEL', open) end
end
redis.call('ZADD', '{WAITING}', ARGV[2], ARGV[1])
return redis.call('HGETALL', batch)
"""

_COMMIT = f"""{DRAINS}{COMPARE_AND_SET}
local batch = '{BATCH}' .. ARGV[1]
local was = redis.call('HMGET', batch, 'stage', 'priority', 'bytes')
if was[1] ~= ARGV[2] then return 1 end
if not compare_and_set(1, 6) then return 0 end
redis.call('DEL', batch)
redis.call('HSET', batch, 'stage', ARGV[3], 'priority', was[2], 'bytes', was[3], 'data', ARGV[4])
for name, count in pairs(cjson.decode(ARGV[5])) do
  redis.call('HINCRBY', '{_COUNTERS}', name, count)
end
return 1
"""

_DELETE = f"""{DRAINS}
local bytes = redis.call('HGET', '{BATCH}' .. ARGV[1], 'bytes')
redis.call('DEL', '{BATCH}' .. ARGV[1])
redis.call('ZREM', '{WAITING}', ARGV[1])
if redis.call('ZCARD', '{WAITING}') == 0 then
  redis.call('DEL', '{BYTES}')
elseif bytes then
  redis.call('DECRBY', '{BYTES}', bytes)
end
"""


@dataclass(frozen=True)
class Waiting:
    id: str
    stage: str
    priority: Priority
    gathers_repeats: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Taken(Waiting):
    fields: dict[bytes, bytes]

    def samples(self) -> dict[str, Group]:
        """Before dedup: one report of each fault, by its key."""
        stored = (data for name, data in self.fields.items() if name.startswith(b"sample:"))
        return {group.key: group for group in map(Group.model_validate_json, stored)}

    def parts(self) -> list[tuple[Part, list[str]]]:
        """Before dedup: each sender's part, with the ids in it that had come before."""
        return [
            (
                Part.model_validate_json(self.fields[b"part:%d" % n]),
                orjson.loads(self.fields.get(b"resent:%d" % n, b"[]")),
            )
            for n in range(1, int(self.fields[b"parts"]) + 1)
        ]

    @property
    def tries(self) -> int:
        return int(self.fields[b"tries"])

    def raw(self) -> list[str]:
        kinds = (b"sample:", b"part:", b"data")
        stored = (data for name, data in self.fields.items() if name.startswith(kinds))
        return [data.decode(errors="replace") for data in stored]

    def batch(self) -> Batch:
        return Batch.model_validate_json(self.fields[b"data"])

    def has_canary(self) -> bool:
        return b'"canary":true' in self.fields[b"data"] and self.batch().canary

    def pieces(self) -> list["Taken"]:
        """After dedup: each group alone, then the rest. They have no id, so none ends the batch."""
        whole = self.batch()
        parts = [Batch(groups=[group]) for group in whole.groups]
        parts.append(whole.model_copy(update={"groups": []}))
        return [replace(self, id="", fields={b"data": as_stored(part)}) for part in parts]


class Batches:
    def __init__(self, redis: Redis, replicas: int = 0) -> None:
        self._redis, self._replicas = redis, replicas
        self._take, self._commit, self._delete = (
            redis.register_script(script) for script in (_TAKE, _COMMIT, _DELETE)
        )

    def take(self, batch_id: str, stage: str, now: datetime) -> Taken | None:
        """If it is at this stage: seal it, so that nothing more joins it, and read it."""
        take = partial(self._take, [], [batch_id, now.timestamp(), stage])
        flat = confirmed(self._redis, self._replicas, take)
        if not flat:
            return None
        fields = dict(zip(flat[::2], flat[1::2], strict=True))
        return Taken(batch_id, stage, Priority(fields[b"priority"].decode()), fields)

    def commit(
        self,
        taken: Taken,
        following: str,
        batch: Batch,
        loaded: Loaded,
        changed: Mapping[str, State],
        keep: Callable[[str], timedelta],
        counters: Mapping[str, int],
    ) -> bool:
        """Store a stage's verdict with the states behind it. False if a state changed meanwhile."""
        keys, swaps = loaded.swap(changed, keep)
        verdict = (following, as_stored(batch), orjson.dumps(counters))
        return bool(self._commit(keys, [taken.id, taken.stage, *verdict, *swaps]))

    def delete(self, batch_id: str) -> None:
        self._delete(args=[batch_id])

    def forgive(self, batch_id: str) -> None:
        """An outage is not the batch's fault, so its tries start again."""
        self._redis.hdel(BATCH + batch_id, "tries")

    def overdue(self, before: datetime, now: datetime, limit: int) -> list[Waiting]:
        """Batches that no worker has touched since `before`. They count as touched now."""
        ids: list[Any] = self._redis.zrangebyscore(WAITING, 0, before.timestamp(), 0, limit)
        if not ids:
            return []
        with self._redis.pipeline(transaction=False) as pipe:
            for batch_id in ids:
                pipe.hmget(BATCH + batch_id.decode(), ["stage", "priority"])
            found = pipe.execute()
        write_anyway(self._redis, *(("ZADD", WAITING, "XX", now.timestamp(), n) for n in ids))
        return [
            Waiting(
                name.decode(), (stage or b"dedup").decode(), Priority((level or b"LOW").decode())
            )
            for name, (stage, level) in zip(ids, found, strict=True)
        ]

    def any_waiting(self) -> bool:
        return bool(self._redis.exists(WAITING))

    def backlog(self) -> dict[str, int]:
        return {"batches": self._redis.zcard(WAITING), "bytes": int(self._redis.get(BYTES) or 0)}

    def key_of_event(self, event_id: str) -> str | None:
        return self._whereabouts(event_id)[0] or None

    def still_holds(self, event_id: str) -> bool:
        return bool(self._redis.exists(BATCH + self._whereabouts(event_id)[1]))

    def _whereabouts(self, event_id: str) -> list[str]:
        """The key of its fault, and the batch that it came in."""
        found: Any = self._redis.get(EVENT + event_id) or b" "
        return list(found.decode().split(" ")[:2])

    def count(self, counters: Mapping[str, int]) -> None:
        write_anyway(self._redis, *(("HINCRBY", _COUNTERS, *pair) for pair in counters.items()))

    def counters(self) -> dict[str, int]:
        found: dict[Any, Any] = self._redis.hgetall(_COUNTERS)
        return {name.decode(): int(value) for name, value in found.items()}
