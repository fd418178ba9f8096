"""Work begins only on what a replica of Redis has too.

A fail-over sets Redis back to its replica's state, while MongoDB keeps what it was told. If that
came from the part that was lost, reports would be counted twice, or later ones not at all.
"""

from collections.abc import Callable
from typing import Any

from redis import Redis, RedisError

from lazarus_tasks.store.draining import write_anyway

COPIED_WITHIN_MS = 2000


class ReplicasBehind(RedisError):
    pass


def online(redis: Redis) -> int:
    facts = redis.info("replication").values()
    return sum(isinstance(each, dict) and each.get("state") == "online" for each in facts)


def confirmed(redis: Redis, replicas: int, command: Callable[[Any], Any]) -> Any:
    """The answer to a command, once that many replicas have all that it saw and did."""
    # A replica that is gone cannot take over, so healing goes on. One that is cut off is not gone.
    replicas = replicas and min(replicas, online(redis))
    if not replicas:
        return command(redis)
    with redis.pipeline(transaction=False) as pipe:
        command(pipe)
        # WAIT answers only for the last write on its own connection, and for all before it.
        write_anyway(pipe, ("SET", "lazarus:confirmed", 1))
        pipe.wait(replicas, COPIED_WITHIN_MS)
        answer, _, copies = pipe.execute()
    if copies < replicas:
        raise ReplicasBehind(f"{copies} of {replicas} replicas have confirmed the latest writes")
    return answer
