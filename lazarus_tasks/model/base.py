"""What every record shares: ids, times and camelCase JSON."""

import os
import time
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

FORMAT_VERSION = 2

_CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_PAIRS = [first + second for first in _CROCKFORD for second in _CROCKFORD]
_SHIFTS = tuple(range(120, -1, -10))


class LazarusError(Exception):
    """A problem whose message tells the user the cause and the next step."""


class Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, defer_build=True)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)


def ulid() -> str:
    """Twelve of the random bits hold the fraction of the millisecond, so ids sort by creation."""
    millis, nanos = divmod(time.time_ns(), 1_000_000)
    value = millis << 80 | (nanos * 4096 // 1_000_000) << 68 | int.from_bytes(os.urandom(9)) >> 4
    return "".join([_PAIRS[value >> shift & 1023] for shift in _SHIFTS])


def time_of(made: str) -> datetime:
    """When a ULID was made."""
    millis = sum(_CROCKFORD.index(digit) << 5 * n for n, digit in enumerate(reversed(made[:10])))
    return datetime.fromtimestamp(millis / 1000, UTC)


def utcnow() -> datetime:
    """Cut to the millisecond that MongoDB keeps, so that a time equals its stored copy."""
    now = datetime.now(UTC)
    return now.replace(microsecond=now.microsecond // 1000 * 1000)


def spell(duration: timedelta) -> str:
    """A duration as a person would say it: 250ms, 30s, 5m, 1h 30m."""
    seconds = duration.total_seconds()
    if seconds < 1:
        return f"{max(seconds, 0) * 1000:.0f}ms"
    if seconds < 60:
        return f"{seconds:.3g}s"
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    parts = [
        f"{n}{unit}" for n, unit in zip((days, hour, minute, second), "dhms", strict=True) if n
    ]
    return " ".join(parts[:2])
