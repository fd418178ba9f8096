"""Small JSON states in Redis that all workers share. Python decides; Lua compares and sets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import orjson
from redis import Redis

from lazarus_tasks.model.target import Breaker
from lazarus_tasks.store.draining import DRAINS
from lazarus_tasks.store.listings import unlist_gone

State = dict[str, Any]
T = TypeVar("T")
PREFIX = "lazarus:state:"

# Shared with the batch commit. KEYS from `first` on pair up with ARGV triples from `at` on.
COMPARE_AND_SET = """
local function compare_and_set(first, at)
  for i = first, #KEYS do
    if (redis.call('GET', KEYS[i]) or '') ~= ARGV[at + 3 * (i - first)] then return false end
  end
  for i = first, #KEYS do
    local j = at + 3 * (i - first)
    redis.call('SET', KEYS[i], ARGV[j + 1], 'PX', ARGV[j + 2])
  end
  return true
end
"""
_SWAP = f"""{DRAINS}{COMPARE_AND_SET}
if not compare_and_set(1, 3) then return false end
if ARGV[1] ~= '' then redis.call('SADD', ARGV[1], ARGV[2]) end
return true
"""


@dataclass(frozen=True)
class Loaded:
    raw: dict[str, bytes | str | None]

    def states(self) -> dict[str, State | None]:
        return {key: orjson.loads(raw) if raw else None for key, raw in self.raw.items()}

    def swap(
        self, changed: Mapping[str, State], keep: Callable[[str], timedelta]
    ) -> tuple[list[str], list[bytes | str | int]]:
        arguments: list[bytes | str | int] = []
        for key, state in changed.items():
            millis = int(keep(key).total_seconds() * 1000)
            arguments += (self.raw[key] or b"", orjson.dumps(state), millis)
        return [PREFIX + key for key in changed], arguments


class States:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._swap = redis.register_script(_SWAP)

    def load(self, keys: Sequence[str]) -> Loaded:
        values = self._redis.mget([PREFIX + key for key in keys]) if keys else []
        return Loaded(dict(zip(keys, values, strict=True)))

    def change(
        self,
        key: str,
        decide: Callable[[State | None], tuple[State, T]],
        keep: timedelta,
        listing: str = "",
    ) -> T:
        while True:
            loaded = self.load([key])
            state, result = decide(loaded.states()[key])
            keys, arguments = loaded.swap({key: state}, lambda _: keep)
            if self._swap(keys, [listing, key, *arguments]):
                return result


class Breakers:
    _INDEX = "lazarus:breakers"
    _KEEP = timedelta(hours=1)

    def __init__(self, redis: Redis, states: States) -> None:
        self._redis, self._states = redis, states

    def change(
        self,
        action: str,
        target: str,
        decide: Callable[[Breaker], tuple[Breaker, T]],
        rest: timedelta,
    ) -> T:
        def on_state(state: State | None) -> tuple[State, T]:
            breaker, result = decide(Breaker.model_validate(state or {}))
            return breaker.as_json(), result

        key = f"breaker:{action}:{target}"
        return self._states.change(key, on_state, self._KEEP + rest, self._INDEX)

    def all(self) -> dict[tuple[str, str], Breaker]:
        """By action and target."""
        keys = sorted(_text(key) for key in self._redis.smembers(self._INDEX))
        states = self._states.load(keys).states()
        expired = [key for key, state in states.items() if state is None]
        unlist_gone(self._redis, self._INDEX, PREFIX, expired)
        names = ((key.split(":", 2), state) for key, state in states.items() if state)
        return {(name[1], name[2]): Breaker.model_validate(state) for name, state in names}

    def reset(self, target: str) -> None:
        for action, name in self.all():
            if target in (name, name.partition("/")[0]):
                self._redis.delete(f"{PREFIX}breaker:{action}:{name}")


def _text(value: bytes | str) -> str:
    return value.decode() if isinstance(value, bytes) else value
