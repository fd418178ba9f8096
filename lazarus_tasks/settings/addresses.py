"""Where Redis and MongoDB are."""

import ipaddress
import os
from urllib.parse import parse_qsl, urlencode, urlsplit

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.schema import Settings


def configured_redis(settings: Settings) -> str | None:
    redis = settings.storage.redis
    url = os.environ.get("LAZARUS_REDIS_URL") or (redis.address() if redis else None)
    url = _checked(url, "Redis", "redis", "rediss", "sentinel")
    return url and ";".join(map(_as_both_read_it, _each(url)))


def configured_mongo(settings: Settings) -> str | None:
    mongo = settings.storage.mongodb
    url = os.environ.get("LAZARUS_MONGO_URL") or (mongo.uri if mongo else None)
    return _checked(url, "MongoDB", "mongodb", "mongodb+srv")


def addresses(settings: Settings, home: Home) -> tuple[str, str]:
    """The configured servers, else those that `up` runs in the data directory."""
    state = home.state()
    redis = configured_redis(settings) or state.get("brokerUrl")
    mongo = configured_mongo(settings) or state.get("mongoUrl")
    if not (redis and mongo):
        raise LazarusError(
            "No Redis and MongoDB are configured. Set LAZARUS_REDIS_URL and LAZARUS_MONGO_URL, "
            "or use `lazarus up`, which runs its own."
        )
    return redis, mongo


def without_login(url: str) -> str:
    return ";".join(f"{urlsplit(each).scheme}://{host_and_path(each)}" for each in _each(url))


def host_and_path(url: str) -> str:
    """Without the login and the query, since either may hold a password."""
    parts = urlsplit(url)
    return parts.netloc.rpartition("@")[2] + parts.path


def _each(url: str) -> list[str]:
    """Celery lists Sentinels with `;` between them."""
    return url.split(";") if url.startswith("sentinel://") else [url]


def _as_both_read_it(url: str) -> str:
    """kombu takes no `?db=`, and redis-py no `CERT_REQUIRED`, though each is the other's way."""
    address, _, query = url.partition("?")
    options = dict(parse_qsl(query))
    if number := options.pop("db", None):
        scheme, _, rest = address.partition("://")
        address = f"{scheme}://{rest.partition('/')[0]}/{number}"
    if checks := options.get("ssl_cert_reqs"):
        options["ssl_cert_reqs"] = checks.lower().removeprefix("cert_")
    return f"{address}?{urlencode(options)}" if options else address


def _checked(url: str | None, what: str, *schemes: str) -> str | None:
    if url and url.partition("://")[0] not in schemes:
        raise LazarusError(
            f"The address of {what} must start with {' or '.join(s + '://' for s in schemes)}. "
            "Check `storage` in the configuration, and the variables that it uses."
        )
    return url


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
