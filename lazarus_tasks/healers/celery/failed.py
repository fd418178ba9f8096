"""Failed tasks, which client/_failed_tasks.py keeps in the application's Redis."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import Any

from lazarus_tasks.healers.celery.broker import Redis

Span = tuple[datetime, datetime]

_AT_ONCE = 500
_KEPT_FOR = 86_400
# One step takes a task off the list and queues it, so it is queued once whoever dies when.
_SEND = """
local ids = redis.call('ZRANGEBYSCORE', KEYS[1], ARGV[1], ARGV[2], 'LIMIT', 0, ARGV[3])
local sent = 0
for _, id in ipairs(ids) do
  local kept = KEYS[1] .. '/' .. id
  local message = redis.call('HGET', kept, 'message')
  if message then
    redis.call('LPUSH', KEYS[2], message)
    redis.call('HSET', kept, 'state', 'PENDING')
    redis.call('HDEL', kept, 'message')
    redis.call('RPUSH', KEYS[3], kept)
    sent = sent + 1
  end
  redis.call('ZREM', KEYS[1], id)
end
redis.call('EXPIRE', KEYS[3], ARGV[4])
return {#ids, sent}
"""


@dataclass(frozen=True)
class FailedTasks:
    broker: Redis
    queues: list[str]
    names: list[str]

    def any_kept(self) -> bool:
        with self.broker.client() as client:
            return bool(client.exists(*(index for _, _, index in self._lists())))

    def count(self, span: Span) -> Counter[str]:
        """By name, those that failed within the span."""
        found: Counter[str] = Counter()
        with self.broker.client() as client:
            scores = _by_its_clock(client, span)
            for _, name, index in self._lists():
                found[name] += client.zcount(index, *scores)
        return +found

    def send(self, span: Span, batch: str) -> Counter[str]:
        sent: Counter[str] = Counter()
        with self.broker.client() as client:
            scores, send = _by_its_clock(client, span), client.register_script(_SEND)
            for queue, name, index in self._lists():
                keys, taken = [index, self.broker.prefix + queue, self._batch(batch)], _AT_ONCE
                while taken == _AT_ONCE:
                    taken, queued = send(keys, [*scores, _AT_ONCE, _KEPT_FOR])
                    sent[name] += queued
        return +sent

    def states(self, batch: str) -> Counter[str]:
        """Celery's state of each task that was sent under this name."""
        with self.broker.client() as client:
            asking = client.pipeline(transaction=False)
            for kept in client.lrange(self._batch(batch), 0, -1):
                asking.hget(kept, "state")
            return Counter((state or b"PENDING").decode() for state in asking.execute())

    def seconds_since(self, batch: str) -> float:
        with self.broker.client() as client:
            return float(_KEPT_FOR - client.ttl(self._batch(batch)))

    def _lists(self) -> list[tuple[str, str, str]]:
        return [
            (queue, name, f"{self.broker.prefix}lazarus-failed:{queue}/{name}")
            for queue, name in product(self.queues, self.names)
        ]

    def _batch(self, batch: str) -> str:
        return f"{self.broker.prefix}lazarus-sent:{batch}"


def _by_its_clock(client: Any, span: Span) -> list[float]:
    seconds, micros = client.time()
    ahead = seconds + micros / 1e6 - time.time()
    return [moment.timestamp() + ahead for moment in span]
