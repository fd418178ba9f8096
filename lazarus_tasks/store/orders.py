"""Orders for hosts and their replies, between a heal worker and whichever server a host reaches."""

from typing import Any

from redis import Redis

from lazarus_tasks.model.hosts import Order, Reply
from lazarus_tasks.store.bell import Bell
from lazarus_tasks.store.draining import DRAINS
from lazarus_tasks.store.presence import SILENT_FOR

_ORDERS, _REPLY, _SESSION = "lazarus:orders:", "lazarus:reply:", "lazarus:host-session:"
_KEPT = 30

_ASK = f"""{DRAINS}
local reply = redis.call('GET', KEYS[2])
if reply then
  redis.call('DEL', KEYS[2])
  return reply
end
if redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) == 1 then
  redis.call('PUBLISH', ARGV[3], ARGV[4])
end
redis.call('EXPIRE', KEYS[1], {_KEPT})
return false
"""
_ANSWER = f"""{DRAINS}
if redis.call('HDEL', KEYS[1], ARGV[1]) == 1 then
  redis.call('SET', KEYS[2], ARGV[2], 'EX', {_KEPT})
  redis.call('PUBLISH', ARGV[3], ARGV[1])
end
"""
_ATTEND = f"""{DRAINS}
if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
"""


class Orders:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        # They ring with a host's name, and with an order's id.
        self.new_order = Bell(redis, "lazarus-orders")
        self.new_reply = Bell(redis, "lazarus-replies")

    def ask(self, host: str, order: Order) -> Reply | None:
        """Call it until there is a reply. That also puts back an order which Redis has lost."""
        keys, text = (_ORDERS + host, _REPLY + order.id), order.model_dump_json(by_alias=True)
        found: Any = self._redis.eval(_ASK, 2, *keys, order.id, text, self.new_order.channel, host)
        return Reply.model_validate_json(found) if found else None

    def withdraw(self, host: str, order_id: str) -> None:
        self._redis.hdel(_ORDERS + host, order_id)

    def open_for(self, host: str) -> dict[str, bytes]:
        """Each stays until it is answered, since it may be lost on its way."""
        found: dict[Any, Any] = self._redis.hgetall(_ORDERS + host)
        return {order_id.decode(): order for order_id, order in found.items()}

    def answer(self, host: str, order_id: str, reply: Reply) -> None:
        """Nothing happens unless it is an open order of this host."""
        keys, text = (_ORDERS + host, _REPLY + order_id), reply.model_dump_json(by_alias=True)
        self._redis.eval(_ANSWER, 2, *keys, order_id, text, self.new_reply.channel)

    def attend(self, host: str, session: str) -> bool:
        """False while another process has the name."""
        return bool(self._redis.eval(_ATTEND, 1, _SESSION + host, session, SILENT_FOR * 1000))

    def leave(self, host: str, session: str) -> bool:
        """False if the name is another process's."""
        return bool(self._redis.eval(_ATTEND, 1, _SESSION + host, session, 1))
