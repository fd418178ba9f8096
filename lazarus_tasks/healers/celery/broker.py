"""The application's broker: what waits in its queues, and what its workers say of themselves."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from lazarus_tasks.healers.base import HealError
from lazarus_tasks.settings.addresses import host_and_path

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
    prefetches: int = 0
    taken: int = 0


@dataclass(frozen=True)
class Broker(ABC):
    url: str
    prefix: str = ""

    @property
    def address(self) -> str:
        return host_and_path(self.url)

    @abstractmethod
    def backlog(self, queue: str) -> Backlog: ...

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
        return [
            Worker(
                name,
                [queue["name"] for queue in queues.get(name, [])],
                is_busy=len(active.get(name, [])) >= said["pool"].get("max-concurrency", 1),
                is_solo="solo" in said["pool"].get("implementation", ""),
                prefetches=said["prefetch_count"],
                taken=sum(said["total"].values()),
            )
            for name, said in stats.items()
        ]

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        """kombu reads the address, so that it means here what it means to the application."""
        from kombu import Connection
        from kombu.exceptions import KombuError

        waits = ("socket_timeout", "socket_connect_timeout", "read_timeout", "write_timeout")
        options = dict.fromkeys(waits, _TIMEOUT) | {
            "global_keyprefix": self.prefix,
            "max_retries": 0,
        }
        connection: Any = Connection(self.url, connect_timeout=_TIMEOUT, transport_options=options)
        errors = (KombuError, OSError, *connection.connection_errors, *connection.channel_errors)
        try:
            with connection:
                yield connection
        except errors as error:
            raise BrokerError(f"the broker at {self.address} cannot be asked: {error}") from None


class Redis(Broker):
    def backlog(self, queue: str) -> Backlog:
        lists = [self.prefix + queue + priority for priority in _PRIORITIES]
        with self.client() as client:
            depth, oldest = client.register_script(_LOOK)(lists)
        return Backlog(depth, oldest.decode())

    def workers(self) -> list[Worker]:
        with self.client() as client:
            held = client.hlen(f"{self.prefix}unacked")
        return [
            replace(worker, is_busy=worker.is_busy or held >= worker.prefetches > 0)
            for worker in super().workers()
        ]

    @contextmanager
    def client(self) -> Iterator[Any]:
        import redis

        with self._connection() as connection:
            yield redis.Redis(connection_pool=connection.default_channel.pool)


class RabbitMQ(Broker):
    """It shows no task without delivering it. But it counts consumers, and drops a dead one."""

    def backlog(self, queue: str) -> Backlog:
        depth, consumers = self._counts(queue)
        if not depth or not consumers:
            return Backlog(depth, "no consumer" if depth else "")
        taken = [worker.taken for worker in super().workers() if queue in worker.queues]
        # A consumer that says nothing is taken to be at work.
        return Backlog(depth, f"{sum(taken)} taken" if taken else f"unknown at {time.time()}")

    def workers(self) -> list[Worker]:
        """A consumer that is given no more has all that it may prefetch."""
        return [
            replace(worker, is_busy=all(self._counts(queue)[1] for queue in worker.queues))
            for worker in super().workers()
        ]

    def _counts(self, queue: str) -> tuple[int, int]:
        with self._connection() as connection:
            _, depth, consumers = connection.default_channel.queue_declare(queue, passive=True)
        return depth, consumers


BROKERS: dict[str, type[Broker]] = {
    **dict.fromkeys(("redis", "rediss", "redis+socket"), Redis),
    **dict.fromkeys(("amqp", "amqps", "pyamqp"), RabbitMQ),
}
