"""Whether a Redis that answers can also do what the workers need. No wait would change that."""

from collections.abc import Callable
from typing import Any

import redis

from lazarus_tasks.model.base import ulid
from lazarus_tasks.store.draining import write_anyway

# A primary that is cut off, a full disk, and a slow script.
_PASSING = ("NOREPLICAS", "MISCONF", "BUSY")


def redis_unfit(client: redis.Redis) -> str | None:
    """Raises what a Redis that is away raises."""
    try:
        facts: Any = client.info()
    except redis.ResponseError:
        facts = {}
    if facts.get("cluster_enabled"):
        return "is a Redis Cluster, on which Celery does not run. Use a Redis without cluster mode."
    if int(str(version := facts.get("redis_version", 7)).split(".")[0]) < 7:
        return f"is version {version}. Lazarus needs Redis 7 or later, or Valkey."
    number = client.connection_pool.connection_kwargs.get("db") or 0
    nothing = f"lazarus:never-set:{ulid()}"
    needs: dict[str, Callable[[], object]] = {
        "run scripts that choose their keys": lambda: write_anyway(client, ("EXISTS", nothing)),
        "read the queue `celery`": lambda: client.llen("celery"),
        "wait on a list": lambda: client.brpop([nothing], 0.01),
        "publish on channels": lambda: client.publish(f"/{number}.lazarus-events/check", b""),
        "subscribe to channels": lambda: _subscribe(client, f"/{number}.lazarus-control.pidbox"),
    }
    for need, attempt in needs.items():
        try:
            attempt()
        except (redis.OutOfMemoryError, redis.ReadOnlyError):
            continue
        except redis.ResponseError as error:
            if str(error).startswith(_PASSING):
                continue
            return (
                f"does not let Lazarus {need} ({str(error)[:200]}). Its user needs the rights "
                "`~* &* +@all`, on a Redis that is not sharded."
            )
    return None


def _subscribe(client: redis.Redis, pattern: str) -> None:
    listener: Any = client.pubsub()
    with listener:
        listener.psubscribe(pattern)
        listener.get_message(timeout=2)
