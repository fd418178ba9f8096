"""A Redis whose primary is found through Sentinel, at an address in Celery's form."""

from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import urlsplit

from redis import ConnectionPool, asyncio, sentinel
from redis.backoff import NoBackoff
from redis.retry import Retry

from lazarus_tasks.settings.pipeline import Redis

_PORT = 26379


@dataclass(frozen=True)
class Sentinels:
    addresses: tuple[tuple[str, int], ...]
    master_name: str
    password: str | None = field(repr=False)
    # The first address as a plain one. Its login and database are the primary's.
    plain_url: str = field(repr=False)

    @classmethod
    def of(cls, url: str, settings: Redis | None) -> Self | None:
        if not url.startswith("sentinel://"):
            return None
        settings, urls = settings or Redis(), [each.strip() for each in url.split(";") if each]
        found = tuple((it.hostname or "localhost", it.port or _PORT) for it in map(urlsplit, urls))
        plain = urls[0].replace("sentinel", "redis", 1)
        return cls(found, settings.master_name, settings.sentinel_password, plain)

    def primary(self, **options: Any) -> Any:
        """A client that asks the Sentinels anew for each connection."""
        return self._primary(sentinel.Sentinel, Retry, options)

    def primary_for_loop(self, **options: Any) -> Any:
        return self._primary(asyncio.sentinel.Sentinel, asyncio.retry.Retry, options)

    def _primary(self, manager: Any, retry: Any, options: dict[str, Any]) -> Any:
        # Short, so that a Sentinel which is cut off soon gives way to the next.
        asking = {"socket_timeout": 1, "socket_connect_timeout": 1, "retry": retry(NoBackoff(), 0)}
        sentinels = manager(self.addresses, sentinel_kwargs=asking | {"password": self.password})
        login = ConnectionPool.from_url(self.plain_url).connection_kwargs
        given = {"retry": retry(NoBackoff(), 0), **options}
        given |= {key: login[key] for key in ("username", "password", "db") if key in login}
        wanted = {key: value for key, value in given.items() if key not in ("host", "port")}
        return sentinels.master_for(self.master_name, **wanted)
