"""Connections to whichever Redis the Sentinels call the primary.

redis-py believes the first Sentinel that answers, and asks only when it connects. So a client that
can still reach a primary which is cut off, and the Sentinel beside it, would stay there for good.
"""

import asyncio
import math
import os
import threading
import time
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self
from urllib.parse import urlsplit

import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.retry import Retry

Address = tuple[str, int]
_PORT = 26379
_ASK_EVERY, _STALE_AFTER = 1, 5
# A Sentinel that misses a few questions must not hand the say to one that is cut off.
_BELIEVED_FOR = 30
_Connection: Any = redis.Connection
_AsyncConnection: Any = redis.asyncio.Connection


@dataclass(frozen=True)
class Primary:
    sentinels: tuple[Address, ...]
    name: str
    password: str | None = field(repr=False)

    @classmethod
    def at(cls, url: str, name: str, password: str | None) -> Self:
        """`url` lists the Sentinels as Celery does."""
        parts = (urlsplit(each.strip()) for each in url.split(";") if each)
        return cls(
            tuple((it.hostname or "localhost", it.port or _PORT) for it in parts), name, password
        )

    def __json__(self) -> str:
        """A worker's `stats`, which Flower asks for, hold the transport's options."""
        return self.name

    def pool(self, **options: Any) -> redis.ConnectionPool:
        return redis.ConnectionPool(**{"connection_class": Connection, **options}, primary=self)

    def pool_for_loop(self, **options: Any) -> redis.asyncio.ConnectionPool:
        return redis.asyncio.ConnectionPool(AsyncConnection, primary=self, **options)


def plain_url(url: str) -> str:
    """The first Sentinel's address as a plain one. Its login and database are the primary's."""
    return url.split(";")[0].strip().replace("sentinel", "redis", 1)


class _Answers:
    """The Sentinels' latest answers. Using them has them renewed in the background."""

    def __init__(self, primary: Primary) -> None:
        self._name, self._changed = primary.name, threading.Condition()
        quick: dict[str, Any] = {"socket_timeout": 1, "socket_connect_timeout": 1}
        self._sentinels = [
            redis.Redis(*address, password=primary.password, retry=Retry(NoBackoff(), 0), **quick)
            for address in primary.sentinels
        ]
        # By the Sentinel's number: when it answered, its epoch, and the address that it gave.
        self._said: dict[int, tuple[float, int, Address]] = {}
        self._tried: dict[int, float] = {}
        self._asking: set[int] = set()
        self._asked, self._error = -math.inf, ""

    def are_fresh(self) -> bool:
        """Any majority has a member that knows of the latest fail-over. Or all were tried."""
        since = time.monotonic() - _STALE_AFTER
        with self._changed:
            self._ask_if_due()
            recent = sum(at > since for at, _, _ in self._said.values())
            tried = sum(at > since for at in self._tried.values())
            return 2 * recent > len(self._sentinels) or tried == len(self._sentinels)

    def address(self) -> Address:
        with self._changed:
            # Bounded, since a name's lookup has no timeout.
            self._changed.wait_for(self.are_fresh, 2)
            if not self._said:
                raise redis.ConnectionError(
                    f"No Sentinel names a primary for {self._name!r}: {self._error}"
                )
            since = max(at for at, _, _ in self._said.values()) - _BELIEVED_FOR
            return max((epoch, to) for at, epoch, to in self._said.values() if at >= since)[1]

    def _ask_if_due(self) -> None:
        if time.monotonic() - self._asked >= _ASK_EVERY:
            self._asked = time.monotonic()
            for number in set(range(len(self._sentinels))) - self._asking:
                self._asking.add(number)
                threading.Thread(target=self._ask, args=[number], daemon=True).start()

    def _ask(self, number: int) -> None:
        try:
            # During a fail-over, the first gives the new epoch beside the old address.
            pipe: Any = self._sentinels[number].pipeline(transaction=False)
            pipe.execute_command("SENTINEL MASTER", self._name)
            pipe.execute_command("SENTINEL GET-MASTER-ADDR-BY-NAME", self._name)
            facts, (host, port) = pipe.execute()
            address = (host.decode() if isinstance(host, bytes) else host, int(port))
            with self._changed:
                self._said[number] = (time.monotonic(), int(facts["config-epoch"]), address)
        except redis.RedisError as error:
            self._error = str(error)
        finally:
            with self._changed:
                self._asking.discard(number)
                self._tried[number] = time.monotonic()
                self._changed.notify_all()


@cache
def _answers(primary: Primary, pid: int) -> _Answers:
    """By pid, since neither threads nor locks survive a fork."""
    return _Answers(primary)


class Connection(_Connection):  # type: ignore[misc]
    def __init__(self, primary: Primary, **options: Any) -> None:
        super().__init__(**options)
        self._primary = primary

    def _address(self) -> Address:
        return _answers(self._primary, os.getpid()).address()

    def connect(self) -> None:
        """A pool calls this whenever it hands the connection out."""
        if self._sock and (self.host, self.port) != self._address():
            self.disconnect()
        super().connect()

    def _connect(self) -> Any:
        self.host, self.port = self._address()
        return super()._connect()

    def send_packed_command(self, *args: Any, **options: Any) -> None:
        """A worker keeps one connection to wait on, which no pool hands out again."""
        if self._sock and (self.host, self.port) != self._address():
            self.disconnect()
            raise redis.ConnectionError(f"{self.host}:{self.port} is no longer the primary")
        super().send_packed_command(*args, **options)


class AsyncConnection(_AsyncConnection):  # type: ignore[misc]
    def __init__(self, primary: Primary, **options: Any) -> None:
        super().__init__(**options)
        self._primary = primary

    async def _address(self) -> Address:
        answers = _answers(self._primary, os.getpid())
        if answers.are_fresh():
            return answers.address()
        return await asyncio.to_thread(answers.address)

    async def connect(self) -> None:
        if self.is_connected and (self.host, self.port) != await self._address():
            await self.disconnect(nowait=True)
        await super().connect()

    async def _connect(self) -> None:
        self.host, self.port = await self._address()
        await super()._connect()
