"""Lazarus's own events, which pass through untouched."""

from datetime import datetime
from typing import Any

from lazarus_tasks.model.enums import ErrorType, Severity, squash
from lazarus_tasks.sources.events import MAX_NAME, BadEvent, read_event
from lazarus_tasks.sources.logs.formats.fields import roles_of
from lazarus_tasks.sources.logs.levels import stated
from lazarus_tasks.sources.logs.record import BadRecord, RawEvent

_NAMES = frozenset({"component", "instance", "environment", "id", "correlationId"})
_ONLY_OURS = frozenset({"id", "fingerprint", "occurredAt"})
_WORDS = {"type": frozenset(ErrorType), "severity": frozenset(Severity)}


def read(data: dict[str, Any], now: datetime) -> RawEvent | None:
    if _plainly_valid(data):
        return data
    roles = roles_of(tuple(data))
    if not _looks_ours(data, roles):
        return None
    try:
        read_event(data, now)
    except BadEvent as error:
        if "component" not in data and any(stated(data[key]) for key in roles.get("level", ())):
            return None  # another logger's, with its own meaning for `type` or `context`
        raise BadRecord(str(error)) from None
    return data


def _looks_ours(data: dict[str, Any], roles: dict[str, list[str]]) -> bool:
    if "message" not in roles or roles["message"][0].lower() != "message":
        return False
    if "component" in data and not _ONLY_OURS.isdisjoint(data):
        return True
    keys = (key for role in ("level", "time", "error") for key in roles.get(role, ()))
    return all(squash(key) in ("severity", "timestamp", "occurredat") for key in keys)


def _plainly_valid(data: dict[str, Any]) -> bool:
    """Spares the usual event a full validation here, as the caller does one too."""
    for key, value in data.items():
        if not isinstance(value, str):
            return False
        if key in _NAMES:
            valid = len(value) <= MAX_NAME
        elif key in _WORDS:
            valid = value in _WORDS[key]
        elif key == "occurredAt":
            valid = value[10:11] == "T" and _is_iso(value)
        else:
            valid = key in ("message", "stackTrace")
        if not valid:
            return False
    return bool(data.get("message", "").strip())


def _is_iso(value: str) -> bool:
    try:
        return 1970 < datetime.fromisoformat(value).year < 9999
    except ValueError:
        return False
