"""What the readers of other systems' formats share. Their labels are free text, so one that
Lazarus cannot use is passed over: it never costs the event."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from lazarus_tasks.model.enums import ErrorType, Severity
from lazarus_tasks.sources.events import MAX_NAME, read_time


@dataclass
class Reports:
    """Raw input for `read_event` and `read_signal`, and why any part could not be read."""

    events: list[dict[str, Any]] = field(default_factory=list)
    signals: list[dict[str, Any]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def mapping(value: Any) -> dict[str, Any]:
    """An object, which Sentry's protocol also lets a sender write as a list of pairs."""
    if isinstance(value, list):
        return {str(p[0]): p[1] for p in value if isinstance(p, list) and len(p) == 2}
    return value if isinstance(value, dict) else {}


def text(value: Any) -> str:
    return str(value).strip() if isinstance(value, str | int | float) else ""


def first(labels: Mapping[str, Any], *names: str) -> str:
    """The first of these labels that has a value, cut to the length of a name."""
    return next((value for name in names if (value := text(labels.get(name)))), "")[:MAX_NAME]


def error_type(labels: Mapping[str, Any]) -> ErrorType | None:
    with suppress(ValueError):
        return ErrorType(first(labels, "lazarus_type"))
    # A plain `type` label was written for other readers, and may hold anything.
    return ErrorType.shipped(first(labels, "type"))


def severity(value: Any) -> Severity | None:
    with suppress(ValueError):
        return Severity(text(value))
    return None


def moment(value: Any) -> datetime | None:
    with suppress(ValueError, OverflowError, OSError):
        return read_time(value)
    return None
