"""kombu's Redis transport, changed wherever it would lose a message, stall or end the worker."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty
from typing import Any

from kombu.transport import redis as kombu_redis
from kombu.utils.imports import symbol_by_name
from kombu.utils.json import dumps, loads
from redis.client import Pipeline, PubSub, Redis
from redis.exceptions import OutOfMemoryError, RedisError

from lazarus_tasks.client._sentinel import FollowingChannel
from lazarus_tasks.store.draining import DRAINS, write_anyway
from lazarus_tasks.tasks.envelopes import envelope_problem, readable, size_problem

_QoS: Any = kombu_redis.QoS
_Transport: Any = symbol_by_name("kombu.transport.redis:Transport")

_AT_ONCE = 1000
# Each of these does all that is due, so a second in the queue would add nothing.
ROUNDS = ("lazarus.sweep", "lazarus.notify", "lazarus.canary")

_PUSH = f"""{DRAINS}
if ARGV[2] ~= '' then
  for _, waiting in ipairs(redis.call('LRANGE', KEYS[1], 0, 199)) do
    if string.find(waiting, ARGV[2], 1, true) then return 0 end
  end
end
return redis.call('LPUSH', KEYS[1], ARGV[1])
"""

_RETURN = f"""{DRAINS}
redis.call('ZREM', KEYS[1], ARGV[1])
if ARGV[3] ~= '' and redis.call('HDEL', KEYS[2], ARGV[1]) == 1 then
  redis.call(ARGV[2], ARGV[3], ARGV[4])
end
"""

# kombu makes its transport by name, so the worker leaves here what that needs to keep junk.
bury_junk: list[Callable[[str, Any], object]] = []


class QoS(_QoS):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._acked: list[str] = []

    def append(self, message: Any, delivery_tag: str) -> None:
        """A popped message exists only here, so it is worked on even if it cannot be recorded."""
        route, since = message.delivery_info, time.time()
        record = dumps([message._raw, route["exchange"], route["routing_key"]])
        self.write(
            ("ZADD", self.unacked_index_key, since, delivery_tag),
            ("HSET", self.unacked_key, delivery_tag, record),
        )
        super(_QoS, self).append(message, delivery_tag)

    def ack(self, delivery_tag: str) -> None:
        """Redis is told with the next message, or within a second. Else this one comes again."""
        self._acked.append(delivery_tag)
        super(_QoS, self).ack(delivery_tag)

    def write(self, *commands: tuple[Any, ...]) -> None:
        """With the acknowledgements that wait."""
        acked, self._acked = self._acked, []
        if acked:
            forget = ("ZREM", self.unacked_index_key, *acked), ("HDEL", self.unacked_key, *acked)
            commands = (*forget, *commands)
        if commands:
            with suppress(RedisError), self.channel.conn_or_acquire() as client:
                write_anyway(client, *commands)

    def restore_unacked(self, client: Any = None) -> None:
        """After a lost connection, kombu's own ends the worker. The messages return by timeout."""
        if self.channel.connection and self.channel.connection.client:
            with suppress(RedisError):
                super().restore_unacked(client)

    def restore_visible(self, *args: Any, **kwargs: Any) -> None:
        """With no lock, which a dying worker could leave behind: each return is atomic."""
        with suppress(RedisError), self.channel.conn_or_acquire() as client:
            latest = time.time() - self.visibility_timeout
            for tag in client.zrangebyscore(self.unacked_index_key, 0, latest, 0, _AT_ONCE):
                self.restore_by_tag(tag, client)

    def restore_by_tag(self, tag: Any, client: Any = None, leftmost: bool = False) -> None:
        with self.channel.conn_or_acquire(client) as redis:
            key = text = ""
            if record := redis.hget(self.unacked_key, tag):
                message, _, queue = json.loads(record)
                message["headers"]["redelivered"] = True
                key, text = self.channel.list_for(queue, message), json.dumps(message)
            keys = (self.unacked_index_key, self.unacked_key)
            redis.eval(_RETURN, 2, *keys, tag, "LPUSH" if leftmost else "RPUSH", key, text)


class _Client(Redis):
    def pipeline(self, transaction: bool = False, shard_hint: Any = None) -> Pipeline:
        """A full Redis refuses every transaction, even one in which kombu only reads."""
        return super().pipeline(transaction, shard_hint)


class Channel(FollowingChannel):
    QoS = QoS
    _must_subscribe = False

    def list_for(self, queue: str, message: Any) -> str:
        try:
            return str(self._q_for_pri(queue, self._get_message_priority(message, reverse=False)))
        except OverflowError:
            return queue

    def _get_client(self) -> type[Redis]:
        return _Client

    def _put(self, queue: str, message: Any, **options: Any) -> None:
        if not queue.startswith("lazarus."):
            super()._put(queue, message, **options)
            return
        headers, mark = message["headers"], ""
        if headers.get("task") in (*ROUNDS, "lazarus.heal") and not headers.get("eta"):
            # The sweep repeats itself while workers are away, and they would return to a pile.
            headers["wakeup"] = f"wakeup {headers['task']} {headers.get('argsrepr')}"
            mark = dumps(headers["wakeup"])
        with self.conn_or_acquire() as client:
            client.eval(_PUSH, 1, self.list_for(queue, message), dumps(message), mark)

    def maybe_refresh_binding_expiry(self) -> None:
        """Called every second."""
        self.qos.write()
        if self._must_subscribe:
            self._must_subscribe = self._in_listen = False
        with suppress(OutOfMemoryError):
            super().maybe_refresh_binding_expiry()

    def close(self) -> None:
        if self._qos and not self.closed:
            self._qos.write()
        super().close()

    def _queue_bind(self, *args: Any, **kwargs: Any) -> None:
        # Messages are addressed to queues by name, so nothing depends on a binding.
        with suppress(OutOfMemoryError):
            super()._queue_bind(*args, **kwargs)

    def _receive_one(self, client: Any) -> Any:
        """A broadcast that cannot be read is dropped. kombu would end the worker over it."""
        # kombu's own read would wait for ever if the connection was replaced since it was readable.
        client.parse_response = partial(PubSub.parse_response, client, block=False, timeout=0.05)
        try:
            return super()._receive_one(client)
        except OutOfMemoryError:
            # A full Redis refuses subscriptions, which only Flower's questions need.
            self._must_subscribe = True
            return None
        except (RedisError, OSError):
            raise
        except Exception:
            return None

    def _deliver_fanout_message(self, message: Any, exchange: str) -> bool:
        if envelope_problem(message) or (message.get("headers") or {}).get("compression"):
            return False
        return bool(super()._deliver_fanout_message(message, exchange))

    def _brpop_read(self, **options: Any) -> bool:
        """As kombu's own, which drops an item that it cannot parse and then ends the worker."""
        try:
            popped = self.client.parse_response(self.client.connection, "BRPOP", **options)
        except self.connection_errors:
            self.client.connection.disconnect()
            raise
        finally:
            self._in_poll = None
        if not popped:
            raise Empty
        queue = popped[0].decode().rsplit(self.sep, 1)[0]
        self._queue_cycle.rotate(queue)
        try:
            message = loads(popped[1].decode())
        except Exception:
            # kombu's decoder calls a constructor for each `__type__`, and those raise anything.
            problem: str | None = "message: is not JSON that Celery can read"
        else:
            limit = self.connection.client.transport_options["largest_body"]
            problem = envelope_problem(message) or size_problem(message, limit)
        if problem:
            for dead_letter in bury_junk:
                dead_letter(problem, readable(popped[1]))
            return True
        message["headers"] = message.get("headers") or {}
        # Where a message returns to if this worker dies is not for its sender to say.
        message["properties"]["delivery_info"] = {"exchange": "", "routing_key": queue}
        self.connection._deliver(message, queue)
        return True


class Transport(_Transport):  # type: ignore[misc]
    Channel = Channel
