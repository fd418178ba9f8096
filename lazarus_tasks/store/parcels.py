"""Parcels: `send_task` messages that have left their queue and are not yet in a batch.

A message moves from its queue into a parcel in one step, so it is in Redis at every moment.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, Literal

from redis import Redis

from lazarus_tasks.model.base import ulid
from lazarus_tasks.store.draining import DRAINS, write_anyway
from lazarus_tasks.store.neighbours import OURS, SHARED_LISTS, lists_of
from lazarus_tasks.store.replicas import ReplicasBehind, confirmed

PARCELS = "lazarus:parcels"
PARCEL = "lazarus:parcel:"
# Where the wake-ups for parcels wait.
QUEUE = "lazarus.intake"
# When intake last worked off a backlog.
BEHIND = "lazarus:intake-behind"
_TRIES = "lazarus:parcel-tries"
# Past these, a parcel takes long enough to hold up a more urgent one.
MOST_MESSAGES, _MOST_BYTES = 500, 1024 * 1024
_BACKLOG = 100

# ARGV: the parcel's id, for each list whether it is shared, and digests of messages to take anyway.
_PACK = f"""{DRAINS}
for i = 3, 6 do
  if redis.call('EXISTS', KEYS[i]) == 1 then return {{'busy', ''}} end
end
local cleared = {{}}
for i = 3, #ARGV do cleared[ARGV[i]] = true end
for i = 7, #KEYS do
  local shared, count, size = string.sub(ARGV[2], i - 6, i - 6) == '1', 0, 0
  while count < {MOST_MESSAGES} and size < {_MOST_BYTES} do
    local item = redis.call('LINDEX', KEYS[i], -1)
    if not item then break end
    if shared and not string.find(item, '{OURS.decode()}', 1, true)
        and not cleared[redis.sha1hex(item)] then
      if count == 0 then return {{'unclear', KEYS[i]}} end
      break
    end
    redis.call('LMOVE', KEYS[i], KEYS[2], 'RIGHT', 'RIGHT')
    count, size = count + 1, size + #item
  end
  if count > 0 then
    redis.call('ZADD', KEYS[1], redis.call('TIME')[1], ARGV[1])
    return {{'packed', ARGV[1]}}
  end
end
return {{'empty', ''}}
"""

_OPEN = f"""{DRAINS}
if not redis.call('ZSCORE', KEYS[1], ARGV[1]) then return {{0, {{}}}} end
redis.call('ZADD', KEYS[1], redis.call('TIME')[1], ARGV[1])
return {{redis.call('HINCRBY', KEYS[3], ARGV[1], 1), redis.call('LRANGE', KEYS[2], 0, -1)}}
"""

# Only if no other worker has done so since the parcel was opened.
_DROP = f"""{DRAINS}
if redis.call('LLEN', KEYS[2]) ~= tonumber(ARGV[2]) then return end
redis.call('LTRIM', KEYS[2], ARGV[3], -1)
redis.call('HSET', KEYS[3], ARGV[1], ARGV[4])
if tonumber(ARGV[2]) >= {_BACKLOG} or ARGV[4] ~= '0' then
  redis.call('SET', KEYS[4], redis.call('TIME')[1] + 1, 'EX', 3600)
end
if redis.call('EXISTS', KEYS[2]) == 0 then
  redis.call('ZREM', KEYS[1], ARGV[1])
  redis.call('HDEL', KEYS[3], ARGV[1])
end
"""

Packing = Literal["packed", "busy", "empty", "unclear"]


@dataclass(frozen=True)
class Parcel:
    id: str
    # How often a worker has opened it, this time included.
    tries: int
    messages: list[bytes]


class Parcels:
    def __init__(self, redis: Redis, replicas: int = 0) -> None:
        self._redis, self._replicas = redis, replicas
        self._pack, self._open, self._drop = map(redis.register_script, (_PACK, _OPEN, _DROP))

    def pack(self, lists: Sequence[str], cleared: Sequence[bytes] = ()) -> tuple[Packing, str]:
        """From the first list that has messages. Also returns the parcel's id, or the list.

        It is `busy` while an earlier parcel waits for a worker, so that a backlog makes large
        parcels. It is `unclear` at a message that may be another app's, unless that is `cleared`.
        """
        name = ulid()
        shared = "".join("1" if each in SHARED_LISTS else "0" for each in lists)
        digests = [hashlib.sha1(item, usedforsecurity=False).hexdigest() for item in cleared]
        keys = [PARCELS, PARCEL + name, *lists_of([QUEUE]), *lists]
        found: Any = self._pack(keys, [name, shared, *digests])
        return found[0].decode(), found[1].decode()

    def wait_for(self, name: str, seconds: int) -> bool:
        """Until the list has a message, which stays where it is."""
        return self._redis.blmove(name, name, seconds, "RIGHT", "RIGHT") is not None

    def open(self, name: str) -> Parcel:
        opening = partial(self._open, _keys(name), [name])
        try:
            return Parcel(name, *confirmed(self._redis, self._replicas, opening))
        except ReplicasBehind:
            # That is not the parcel's fault, so it was no try.
            write_anyway(self._redis, ("HINCRBY", _TRIES, name, -1))
            raise

    def drop(self, parcel: Parcel, count: int, tries: int = 0) -> None:
        """Its first messages are done with. `tries` is where the count starts for the rest."""
        self._drop(_keys(parcel.id), [parcel.id, len(parcel.messages), count, tries])

    def overdue(self, patience: timedelta) -> list[str]:
        """Those that no worker has touched for this long. They count as touched now."""
        now = self._redis.time()[0]
        found: Any = self._redis.zrangebyscore(PARCELS, 0, now - patience.total_seconds())
        if found:
            write_anyway(self._redis, *(("ZADD", PARCELS, "XX", now, name) for name in found))
        return [name.decode() for name in found]

    def count(self) -> int:
        return self._redis.zcard(PARCELS)


def _keys(name: str) -> list[str]:
    return [PARCELS, PARCEL + name, _TRIES, BEHIND]
