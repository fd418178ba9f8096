"""When alerts ended. One that fires again may carry the same start as before."""

from collections.abc import Mapping, Sequence
from typing import Any

from redis import Redis

from lazarus_tasks.store.draining import write_anyway

_ENDED = "lazarus:alert-ended:"
_KEEP = 86_400


class Alerts:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def note_ends(self, ends: Mapping[str, str]) -> None:
        if ends:
            notes = (("SET", _ENDED + name, end, "EX", _KEEP) for name, end in ends.items())
            write_anyway(self._redis, *notes)

    def ends(self, names: Sequence[str]) -> dict[str, str]:
        found: Any = self._redis.mget([_ENDED + name for name in names]) if names else []
        return {name: end.decode() for name, end in zip(names, found, strict=True) if end}
