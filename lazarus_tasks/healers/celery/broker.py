"""The application's Redis: what waits in its queues, and what its workers say of themselves."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from lazarus_tasks.healers.base import HealError

# kombu keeps a queue as one list for each priority.
_PRIORITIES = ("", *(f"{sep}{step}" for sep in ("\x06\x16", ":") for step in range(1, 10)))
_TIMEOUT = 3
_ANSWER_WITHIN = 2

# The digest is made inside Redis, so that no task's arguments come here.
_LOOK = """
local depth, oldest = 0, ''
for _, key in ipairs(KEYS) do
  if redis.call('TYPE', key).ok == 'list' then
    depth = depth + redis.call('LLEN', key)
    oldest = oldest .. redis.sha1hex(redis.call('LINDEX', key, -1))
  end
end
return {depth, oldest}
"""


class BrokerError(HealError):
    pass


@dataclass(frozen=True)
class Backlog:
    depth: int
    # Changes when the task at the front is taken. It is empty when the queue is.
    front: str


@dataclass(frozen=True)
class Worker:
    name: str
    queues: list[str]
    # All its slots are in use, or it holds tasks back for a rate limit.
    is_busy: bool
    # Such a worker answers nothing while it runs a task.
    is_solo: bool


@dataclass(frozen=True)
class Broker:
    url: str
    prefix: str

    @property
    def address(self) -> str:
        """Without the password."""
        parts = urlsplit(self.url)
        return parts.netloc.rpartition("@")[2] + parts.path

    def backlog(self, queue: str) -> Backlog:
        lists = [self.prefix + queue + priority for priority in _PRIORITIES]
        with self.client() as client:
            depth, oldest = client.register_script(_LOOK)(lists)
        return Backlog(depth, oldest.decode())

    def workers(self) -> list[Worker]:
        """Those that answer, as to `celery inspect`."""
        from kombu.pidbox import Mailbox

        with self._connection() as connection:
            mailbox: Any = Mailbox("celery", type="fanout", accept=["json"], serializer="json")

            def ask(command: str, limit: int | None = None, **arguments: bool) -> dict[str, Any]:
                replies = mailbox(connection).multi_call(command, arguments, _ANSWER_WITHIN, limit)
                return {name: said for reply in replies for name, said in reply.items()}

            if not (stats := ask("stats")):
                return []
            queues = ask("active_queues", len(stats))
            # Only counted. With `safe`, a worker sends its log's wording of the arguments.
            active = ask("active", len(stats), safe=True)
        with self.client() as client:
            holds = client.hlen(f"{self.prefix}unacked")
        return [
            Worker(
                name,
                [queue["name"] for queue in queues.get(name, [])],
                len(active.get(name, [])) >= said["pool"].get("max-concurrency", 1)
                or holds >= said["prefetch_count"] > 0,
                "solo" in said["pool"].get("implementation", ""),
            )
            for name, said in stats.items()
        ]

    @contextmanager
    def client(self) -> Iterator[Any]:
        import redis

        with self._connection() as connection:
            yield redis.Redis(connection_pool=connection.default_channel.pool)

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        """kombu reads the address, so that it means here what it means to the application."""
        from kombu import Connection
        from kombu.exceptions import KombuError
        from redis import RedisError

        options = {
            "global_keyprefix": self.prefix,
            "socket_timeout": _TIMEOUT,
            "socket_connect_timeout": _TIMEOUT,
            "max_retries": 0,
        }
        try:
            with Connection(self.url, transport_options=options) as connection:
                yield connection
        except (KombuError, RedisError, OSError) as error:
            raise BrokerError(f"the broker at {self.address} cannot be asked: {error}") from None
