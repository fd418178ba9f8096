"""A Redis whose primary is found through Sentinel, at an address in Celery's form."""

from typing import Any

import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.retry import Retry

from lazarus_tasks.client._primary import Primary, plain_url
from lazarus_tasks.settings.pipeline import Redis


def primary_of(url: str, settings: Redis | None) -> Primary | None:
    settings = settings or Redis()
    if not url.startswith("sentinel://"):
        return None
    return Primary.at(url, settings.master_name, settings.sentinel_password)


def clients(primary: Primary, url: str, **options: Any) -> tuple[redis.Redis, redis.asyncio.Redis]:
    login = redis.ConnectionPool.from_url(plain_url(url)).connection_kwargs
    options |= {key: login[key] for key in ("username", "password", "db") if key in login}
    never = redis.asyncio.retry.Retry(NoBackoff(), 0)
    return (
        redis.Redis.from_pool(primary.pool(retry=Retry(NoBackoff(), 0), **options)),
        redis.asyncio.Redis.from_pool(primary.pool_for_loop(retry=never, **options)),
    )
