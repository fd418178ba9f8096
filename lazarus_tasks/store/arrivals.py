"""The write that takes reports in: each joins the open batch of its lane, or opens one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import orjson
from redis import Redis, asyncio

from lazarus_tasks.model.base import LazarusError, ulid
from lazarus_tasks.model.batch import Part, as_stored
from lazarus_tasks.model.enums import Priority
from lazarus_tasks.store.batches import BATCH, BYTES, EVENT, OPEN, REPEATS, WAITING, Waiting
from lazarus_tasks.store.draining import DRAINS
from lazarus_tasks.store.replicas import COPIED_WITHIN_MS

# Past this many faults or bytes, a batch takes long enough to hold up a more urgent one.
_FULL_FAULTS, _FULL_BYTES = 400, 2 * 1024 * 1024
_GOT = "lazarus:got:"
_DISPLACED = "lazarus:displaced-id:"

_ADD = f"""
local now, keep, limit, receipts = ARGV[1], ARGV[2], tonumber(ARGV[3]), cjson.decode(ARGV[4])
local seen = {{}}
for _, receipt in ipairs(receipts) do
  if redis.call('EXISTS', '{_GOT}' .. receipt) == 1 then seen[#seen + 1] = receipt end
end
if #seen > 0 then return table.concat(seen, ' ') end
if limit > 0 and tonumber(redis.call('GET', '{BYTES}') or 0) > limit then return 0 end
-- An id leads to its latest report. A sender that loses it to another gets a key of its own.
local function is_resent(event, where)
  local sender, id = string.match(event, '^(%x+) (.*)$')
  local was = redis.call('GET', '{EVENT}' .. id)
  if was then
    local other = string.match(was, '^%S+ %S+ (%x+)$') or sender
    if other == sender or redis.call('EXISTS', '{_DISPLACED}' .. event) == 1 then return true end
    redis.call('SET', '{_DISPLACED}' .. other .. ' ' .. id, 1, 'PX', keep)
  end
  redis.call('SET', '{EVENT}' .. id, where .. ' ' .. sender, 'PX', keep)
  return false
end
local opened, at = {{}}, 5
while at <= #ARGV do
  local lane, id, part, faults = ARGV[at], ARGV[at + 1], ARGV[at + 2], cjson.decode(ARGV[at + 3])
  local open = redis.call('GET', '{OPEN}' .. lane)
  if open and redis.call('EXISTS', '{BATCH}' .. open) == 1 then
    id = open
  else
    local priority = string.match(lane, '^%u+')
    redis.call('HSET', '{BATCH}' .. id, 'stage', 'dedup', 'priority', priority)
    redis.call('ZADD', '{WAITING}', now, id)
    redis.call('SET', '{OPEN}' .. lane, id, 'PX', 1000)
    opened[#opened + 1] = {{id, priority, lane ~= priority}}
  end
  local batch, resent, added, size = '{BATCH}' .. id, {{}}, 0, #part
  for i, fault in ipairs(faults) do
    local key, sample = fault[1], ARGV[at + 3 + i]
    if redis.call('HSETNX', batch, 'sample:' .. key, sample) == 1 then
      added, size = added + 1, size + #sample
    end
    local where = key .. ' ' .. id
    for _, event in ipairs(fault[3]) do
      if is_resent(event, where) then resent[#resent + 1] = event end
    end
    redis.call('SET', '{EVENT}' .. fault[2], where, 'NX', 'PX', keep)
  end
  at = at + 4 + #faults
  local n = redis.call('HINCRBY', batch, 'parts', 1)
  redis.call('HSET', batch, 'part:' .. n, part)
  if #resent > 0 then redis.call('HSET', batch, 'resent:' .. n, cjson.encode(resent)) end
  redis.call('INCRBY', '{BYTES}', size)
  local full = added > 0 and redis.call('HINCRBY', batch, 'faults', added) >= {_FULL_FAULTS}
  if redis.call('HINCRBY', batch, 'bytes', size) >= {_FULL_BYTES} or full then
    redis.call('DEL', '{OPEN}' .. lane)
  end
end
for _, receipt in ipairs(receipts) do redis.call('SET', '{_GOT}' .. receipt, 1, 'EX', 3600) end
return opened
"""


class BacklogFull(LazarusError):
    pass


class NotCopied(LazarusError):
    """The primary has it, but may be the one that a fail-over leaves behind."""


class AlreadyIn(Exception):
    def __init__(self, receipts: set[str]) -> None:
        self.receipts = receipts


@dataclass(slots=True)
class Arrival:
    priority: Priority
    part: Part
    # For each of its piles: the id that stands for reports that came without one, and its sample.
    samples: Sequence[tuple[str, bytes]] = ()
    repeats: bool = False


class Arrivals:
    """Each way takes all arrivals or none, and returns the batches that it opened."""

    def __init__(self, redis: Redis, from_loop: asyncio.Redis, replicas: int = 0) -> None:
        self._redis, self._from_loop, self._replicas = redis, from_loop, replicas
        self._add_anyway = redis.register_script(DRAINS + _ADD)
        self._add_blocking = redis.register_script(_ADD)
        self._add = from_loop.register_script(_ADD)

    def add(
        self,
        arrivals: Sequence[Arrival],
        now: datetime,
        remember: timedelta,
        receipts: Sequence[str] = (),
    ) -> list[Waiting]:
        """Where no sender could be told to come back. Never twice under one receipt."""
        opened = self._add_anyway(args=_arguments(arrivals, now, remember, 0, receipts))
        if isinstance(opened, bytes):
            raise AlreadyIn(set(opened.decode().split()))
        return _opened(opened)

    async def add_within(
        self, limit: int, arrivals: Sequence[Arrival], now: datetime, remember: timedelta
    ) -> list[Waiting]:
        arguments = _arguments(arrivals, now, remember, max(limit, 1), ())
        if not self._replicas:
            return _opened(await self._add(args=arguments))
        async with self._from_loop.pipeline(transaction=False) as pipe:
            return self._copied(*await self._with_wait(pipe, arguments).execute())

    def add_within_blocking(
        self, limit: int, arrivals: Sequence[Arrival], now: datetime, remember: timedelta
    ) -> list[Waiting]:
        arguments = _arguments(arrivals, now, remember, max(limit, 1), ())
        if not self._replicas:
            return _opened(self._add_blocking(args=arguments))
        with self._redis.pipeline(transaction=False) as pipe:
            return self._copied(*self._with_wait(pipe, arguments).execute())

    def _with_wait(self, pipe: Any, arguments: list[Any]) -> Any:
        """WAIT answers only for what was written on its own connection."""
        return pipe.eval(_ADD, 0, *arguments).wait(self._replicas, COPIED_WITHIN_MS)

    def _copied(self, answer: Any, copies: int) -> list[Waiting]:
        opened = _opened(answer)
        if copies < self._replicas:
            raise NotCopied("No replica of Redis has confirmed the report. Send it again shortly.")
        return opened


def _arguments(
    arrivals: Sequence[Arrival],
    now: datetime,
    remember: timedelta,
    limit: int,
    receipts: Sequence[str],
) -> list[Any]:
    keep = int(remember.total_seconds() * 1000)
    arguments: list[Any] = [now.timestamp(), keep, limit, orjson.dumps(receipts)]
    for arrival in arrivals:
        faults = [
            (pile.key, event_id, pile.sender_ids)
            for pile, (event_id, _) in zip(arrival.part.piles, arrival.samples, strict=True)
        ]
        lane = arrival.priority.value + (REPEATS if arrival.repeats else "")
        arguments += (lane, ulid(), as_stored(arrival.part), orjson.dumps(faults))
        arguments += [sample for _, sample in arrival.samples]
    return arguments


def _opened(answer: Any) -> list[Waiting]:
    if answer == 0:
        raise BacklogFull("The backlog is full (ingestion.maxBacklog). Send it again shortly.")
    return [
        Waiting(name.decode(), "dedup", Priority(level.decode()), gathers_repeats=bool(gathers))
        for name, level, gathers in answer
    ]
