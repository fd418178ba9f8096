"""Cached keys in a service's own Redis."""

import json
import os
import re
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from lazarus_tasks.healers.base import HealError
from lazarus_tasks.settings.addresses import host_and_path
from lazarus_tasks.settings.base import Names, Section

_BATCH = 500


def _redis_address(url: str) -> str:
    if urlsplit(url).scheme not in ("redis", "rediss", "unix"):
        raise ValueError("must be an address such as redis://127.0.0.1:6379/2")
    return url


def _prefixes(prefixes: list[str]) -> list[str]:
    if not all(prefix and not prefix.endswith("*") for prefix in prefixes):
        raise ValueError("a prefix is the plain start of a key, such as 'page:', with no *")
    return prefixes


class Keys(Section):
    url: Annotated[str, AfterValidator(_redis_address)]
    """The address of that Redis."""
    prefixes: Annotated[Names, Field(min_length=1), AfterValidator(_prefixes)]
    """Only the keys that start with one of these are cleared."""

    @property
    def address(self) -> str:
        return host_and_path(self.url)

    def describe(self) -> str:
        return f"the keys at {self.address} that start with {' or '.join(self.prefixes)}"

    def names(self) -> list[bytes]:
        patterns = [re.sub(r"([\\*?\[\]])", r"\\\1", prefix) + "*" for prefix in self.prefixes]
        with self._connected() as client:
            return sorted({key for p in patterns for key in client.scan_iter(p, count=1000)})

    def set_aside(self, file: Path) -> int:
        keys = self.names()
        file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with self._connected() as client, file.open("a", encoding="ascii") as aside:
            for start in range(0, len(keys), _BATCH):
                batch, reading = keys[start : start + _BATCH], client.pipeline()
                for key in batch:
                    reading.dump(key).pttl(key)
                answers, now = reading.execute(), int(time.time() * 1000)
                for key, value, left in zip(batch, answers[::2], answers[1::2], strict=True):
                    if value is not None:
                        encoded = [b64encode(part).decode() for part in (key, value)]
                        print(json.dumps([*encoded, now + left if left >= 0 else 0]), file=aside)
                aside.flush()
                os.fsync(aside.fileno())
                client.unlink(*batch)
        return len(keys)

    def put_back(self, file: Path) -> int:
        """A key that the service has written since is newer, and stays. Expiry times hold."""
        if not file.exists():
            return 0
        with self._connected() as client, file.open(encoding="ascii") as aside:
            restored = 0
            while lines := aside.readlines(1 << 20):
                writing = client.pipeline(transaction=False)
                for key, value, expiry in map(json.loads, lines):
                    writing.restore(b64decode(key), expiry, b64decode(value), absttl=True)
                for answer in writing.execute(raise_on_error=False):
                    if not isinstance(answer, Exception):
                        restored += 1
                    elif "BUSYKEY" not in str(answer):
                        raise answer
        return restored

    def problem(self) -> str | None:
        try:
            with self._connected() as client:
                client.ping()
        except HealError as error:
            return str(error)
        return None

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        import redis

        try:
            with redis.Redis.from_url(
                self.url, socket_timeout=10, socket_connect_timeout=5
            ) as client:
                yield client
        except (redis.RedisError, OSError) as error:
            raise HealError(f"the cache at {self.address} cannot be used: {error}") from None
