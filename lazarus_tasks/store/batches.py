"""Batches in Redis, from the moment Lazarus first sees them until their last MongoDB write.

Each priority has one open batch, which takes in whatever arrives until dedup seals it. So a lone
event never waits, and in a storm one nudge serves many senders. A storm's repeats gather in a
second one, whose nudge comes a little later.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import orjson
from redis import Redis

from lazarus_tasks.model.base import LazarusError, ulid
from lazarus_tasks.model.batch import Batch
from lazarus_tasks.model.words import Priority
from lazarus_tasks.store.draining import DRAINS, write_anyway
from lazarus_tasks.store.states import COMPARE_AND_SET, Loaded, State

_BATCH = "lazarus:batch:"
_OPEN = "lazarus:open:"
_REPEATS = ":repeats"
_EVENT = "lazarus:event:"
_WAITING = "lazarus:batches"
_BYTES = "lazarus:backlog"
_COUNTERS = "lazarus:counters"
# Past this many groups or bytes, a batch takes long enough to hold up a more urgent one.
_FULL_GROUPS, _FULL_BYTES = 400, 2 * 1024 * 1024

_ADD = f"""
local now, keep, limit, receipt = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]
if receipt ~= '' and redis.call('EXISTS', receipt) == 1 then return {{}} end
if limit > 0 and tonumber(redis.call('GET', '{_BYTES}') or 0) > limit then return 0 end
local opened = {{}}
for i = 5, #ARGV, 5 do
  local lane, id, groups, part = ARGV[i], ARGV[i + 1], ARGV[i + 2], ARGV[i + 3]
  local open = redis.call('GET', '{_OPEN}' .. lane)
  if open and redis.call('EXISTS', '{_BATCH}' .. open) == 1 then
    id = open
  else
    local priority = string.match(lane, '^%u+')
    redis.call('HSET', '{_BATCH}' .. id, 'stage', 'dedup', 'priority', priority)
    redis.call('ZADD', '{_WAITING}', now, id)
    redis.call('SET', '{_OPEN}' .. lane, id, 'PX', 1000)
    opened[#opened + 1] = {{id, priority, lane ~= priority}}
  end
  local batch, resent = '{_BATCH}' .. id, {{}}
  for key, ids in pairs(cjson.decode(ARGV[i + 4])) do
    for _, event in ipairs(ids) do
      if not redis.call('SET', '{_EVENT}' .. event, key .. ' ' .. id, 'NX', 'PX', keep) then
        resent[#resent + 1] = event
      end
    end
  end
  local n = redis.call('HINCRBY', batch, 'parts', 1)
  redis.call('HSET', batch, 'part:' .. n, part)
  if #resent > 0 then redis.call('HSET', batch, 'resent:' .. n, cjson.encode(resent)) end
  redis.call('INCRBY', '{_BYTES}', #part)
  local bytes = redis.call('HINCRBY', batch, 'bytes', #part)
  if redis.call('HINCRBY', batch, 'groups', groups) >= {_FULL_GROUPS} or bytes >= {_FULL_BYTES} then
    redis.call('DEL', '{_OPEN}' .. lane)
  end
end
if receipt ~= '' then redis.call('SET', receipt, 1, 'PX', 3600000) end
return opened
"""

_TAKE = f"""{DRAINS}
local batch = '{_BATCH}' .. ARGV[1]
local priority = redis.call('HGET', batch, 'priority')
if not priority then
  redis.call('ZREM', '{_WAITING}', ARGV[1])
  return {{}}
end
if redis.call('HGET', batch, 'stage') ~= ARGV[3] then return {{}} end
redis.call('HINCRBY', batch, 'tries', 1)
for _, open in ipairs({{'{_OPEN}' .. priority, '{_OPEN}' .. priority .. '{_REPEATS}'}}) do
  if redis.call('GET', open) == ARGV[1] then redis.call('DEL', open) end
end
redis.call('ZADD', '{_WAITING}', ARGV[2], ARGV[1])
return redis.call('HGETALL', batch)
"""

_COMMIT = f"""{DRAINS}{COMPARE_AND_SET}
local batch = '{_BATCH}' .. ARGV[1]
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
local bytes = redis.call('HGET', '{_BATCH}' .. ARGV[1], 'bytes')
redis.call('DEL', '{_BATCH}' .. ARGV[1])
redis.call('ZREM', '{_WAITING}', ARGV[1])
if redis.call('ZCARD', '{_WAITING}') == 0 then
  redis.call('DEL', '{_BYTES}')
elseif bytes then
  redis.call('DECRBY', '{_BYTES}', bytes)
end
"""


class BacklogFull(LazarusError):
    pass


@dataclass(frozen=True)
class Waiting:
    id: str
    stage: str
    priority: Priority
    gathers_repeats: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Taken(Waiting):
    fields: dict[bytes, bytes]

    def parts(self) -> list[tuple[Batch, list[str]]]:
        """Before dedup: each sender's part, with the ids in it that had come before."""
        return [
            (
                Batch.model_validate_json(self.fields[b"part:%d" % n]),
                orjson.loads(self.fields.get(b"resent:%d" % n, b"[]")),
            )
            for n in range(1, int(self.fields[b"parts"]) + 1)
        ]

    @property
    def tries(self) -> int:
        return int(self.fields[b"tries"])

    def raw(self) -> list[str]:
        stored = (
            data for name, data in self.fields.items() if name.startswith((b"part:", b"data"))
        )
        return [data.decode(errors="replace") for data in stored]

    def batch(self) -> Batch:
        return Batch.model_validate_json(self.fields[b"data"])


class Batches:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._add, self._take, self._commit, self._delete = (
            redis.register_script(script) for script in (_ADD, _TAKE, _COMMIT, _DELETE)
        )
        self._add_anyway = redis.register_script(DRAINS + _ADD)

    def add(
        self,
        parts: Sequence[tuple[Priority, Batch]],
        now: datetime,
        remember: timedelta,
        *,
        repeats: Sequence[tuple[Priority, Batch]] = (),
        limit: int = 0,
        receipt: str = "",
    ) -> list[Waiting]:
        """All parts or none, and none twice under one receipt. Returns the batches it opened."""
        millis = int(remember.total_seconds() * 1000)
        arguments: list[Any] = [
            now.timestamp(),
            millis,
            limit,
            receipt and f"lazarus:got:{receipt}",
        ]
        lanes = [(priority.value, part) for priority, part in parts]
        lanes += [(priority.value + _REPEATS, part) for priority, part in repeats]
        for lane, part in lanes:
            ids = {group.key: group.sender_ids or [group.event.id] for group in part.groups}
            arguments += (lane, ulid(), len(part.groups), _dump(part), orjson.dumps(ids))
        # Without a limit, there is no sender who could be told to come back.
        opened = (self._add if limit else self._add_anyway)(args=arguments)
        if opened == 0:
            raise BacklogFull("The backlog is full (ingestion.maxBacklog). Send it again shortly.")
        return [
            Waiting(name.decode(), "dedup", Priority(level.decode()), gathers_repeats=bool(gathers))
            for name, level, gathers in opened
        ]

    def take(self, batch_id: str, stage: str, now: datetime) -> Taken | None:
        """If it is at this stage: seal it, so that nothing more joins it, and read it."""
        flat = self._take(args=[batch_id, now.timestamp(), stage])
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
        head: list[Any] = [taken.id, taken.stage, following, _dump(batch), orjson.dumps(counters)]
        return bool(self._commit(keys, [*head, *swaps]))

    def delete(self, batch_id: str) -> None:
        self._delete(args=[batch_id])

    def forgive(self, batch_id: str) -> None:
        """An outage is not the batch's fault, so its tries start again."""
        self._redis.hdel(_BATCH + batch_id, "tries")

    def overdue(self, before: datetime, now: datetime, limit: int) -> list[Waiting]:
        """Batches that no worker has touched since `before`. They count as touched now."""
        ids: list[Any] = self._redis.zrangebyscore(_WAITING, 0, before.timestamp(), 0, limit)
        if not ids:
            return []
        with self._redis.pipeline(transaction=False) as pipe:
            for batch_id in ids:
                pipe.hmget(_BATCH + batch_id.decode(), ["stage", "priority"])
            found = pipe.execute()
        write_anyway(self._redis, *(("ZADD", _WAITING, "XX", now.timestamp(), n) for n in ids))
        return [
            Waiting(
                name.decode(), (stage or b"dedup").decode(), Priority((level or b"LOW").decode())
            )
            for name, (stage, level) in zip(ids, found, strict=True)
        ]

    def backlog(self) -> dict[str, int]:
        return {"batches": self._redis.zcard(_WAITING), "bytes": int(self._redis.get(_BYTES) or 0)}

    def key_of_event(self, event_id: str) -> str | None:
        return self._whereabouts(event_id)[0] or None

    def still_holds(self, event_id: str) -> bool:
        return bool(self._redis.exists(_BATCH + self._whereabouts(event_id)[1]))

    def _whereabouts(self, event_id: str) -> list[str]:
        """The key of its fault, and the batch that it came in."""
        found: Any = self._redis.get(_EVENT + event_id) or b" "
        return list(found.decode().split(" "))

    def count(self, counters: Mapping[str, int]) -> None:
        write_anyway(self._redis, *(("HINCRBY", _COUNTERS, *pair) for pair in counters.items()))

    def counters(self) -> dict[str, int]:
        found: dict[Any, Any] = self._redis.hgetall(_COUNTERS)
        return {name.decode(): int(value) for name, value in found.items()}


def _dump(batch: Batch) -> bytes:
    return batch.__pydantic_serializer__.to_json(batch, exclude_none=True)
