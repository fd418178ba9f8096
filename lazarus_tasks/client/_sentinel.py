"""kombu's Redis transport, following the Sentinels, and with a send that a replica confirms."""

from typing import Any

import redis
from kombu.transport import redis as kombu_redis
from kombu.utils.imports import symbol_by_name
from kombu.utils.json import dumps

from ._primary import Connection

_Channel: Any = kombu_redis.Channel
_Transport: Any = symbol_by_name("kombu.transport.redis:Transport")
_COPIED_WITHIN_MS = 2000


class FollowingChannel(_Channel):  # type: ignore[misc]
    """With the transport option `primary`, it goes wherever the Sentinels say."""

    def _get_pool(self, asynchronous: bool = False) -> Any:
        if not (primary := self.connection.client.transport_options.get("primary")):
            return super()._get_pool(asynchronous)
        self.connection_class = Connection
        options = self._connparams(asynchronous)
        self.keyprefix_fanout: str = self.keyprefix_fanout.format(db=options["db"])
        return primary.pool(**options)


class ConfirmingChannel(FollowingChannel):
    def _put(self, queue: str, message: Any, **options: Any) -> None:
        wanted = self.connection.client.transport_options["replicas"]
        name = self._q_for_pri(queue, self._get_message_priority(message, reverse=False))
        with self.conn_or_acquire() as client, client.pipeline(transaction=False) as pipe:
            _, copies = pipe.lpush(name, dumps(message)).wait(wanted, _COPIED_WITHIN_MS).execute()
        if copies < wanted:
            # Celery sends it again, and Lazarus counts one message once.
            raise redis.ConnectionError("No replica of Redis has confirmed the report.")


class ConfirmingTransport(_Transport):  # type: ignore[misc]
    Channel = ConfirmingChannel
