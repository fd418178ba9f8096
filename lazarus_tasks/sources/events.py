"""Lazarus's own wire format: events and signals as senders really write them."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import orjson

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.enums import ErrorType, Severity, SignalType, Source, Word, squash
from lazarus_tasks.model.event import Event, Signal
from lazarus_tasks.model.text import decode

MAX_DEPTH = 32
MAX_NAME = 256
W = TypeVar("W", bound=Word)
Enums = Mapping[Any, Sequence[str]]

_FIELDS = {squash(name): name for name in Event.model_fields}
_ALIASES = {"stack": "stack_trace", "level": "severity", "env": "environment", "msg": "message"}
_CONTEXT_KEYS = {
    squash(key): key
    for key in ("agentName", "decisionId", "taskId", "sessionId", "chromePid", "mongoConnection")
}
_PARTICULARS = ("id", "message", "timestamp", "occurred_at", "correlation_id")
_SIGNALS = frozenset(map(squash, SignalType))
_FEW_KEYS = 32
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


class BadEvent(LazarusError):
    """The message starts with the field that is wrong."""


class Particulars(NamedTuple):
    """The fields of an event in which repeats of one fault differ."""

    id: str
    message: str
    occurred_at: datetime | None
    correlation_id: str | None


def parse_json(data: bytes | str) -> Any:
    """Also takes what strict parsers refuse but real senders write: a BOM, NaN, lone surrogates."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        pass
    try:
        return json.loads(decode(data) if isinstance(data, bytes) else data, strict=False)
    except RecursionError:
        raise BadEvent(f"body: is nested more than {MAX_DEPTH} levels deep; flatten it") from None
    except ValueError as error:
        raise BadEvent(f"body: is not JSON ({error}); send an object or a list of them") from None


def storable(value: Any, depth: int = 0) -> Any:
    """The same data in a form that JSON and BSON both take."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return value if abs(value) < 2**63 else str(value) if abs(value) < 10**1000 else hex(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if depth >= MAX_DEPTH:
        raise BadEvent(f"context: is nested more than {MAX_DEPTH} levels deep; flatten it")
    if isinstance(value, dict):
        return {
            storable(str(key)).replace("\0", "\ufffd"): storable(item, depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [storable(item, depth + 1) for item in value]
    return str(value)


def read_time(value: Any) -> datetime | None:
    """ISO 8601, or since the epoch in seconds, ms, µs or ns. UTC unless it says otherwise."""
    if isinstance(value, dict) and "__value__" in value:
        value = value["__value__"]  # how Celery's JSON carries a datetime
    if isinstance(value, str):
        value = value.strip()
        if not value:
            return None
        value = float(value) if _NUMBER.fullmatch(value) else datetime.fromisoformat(value.upper())
    if isinstance(value, datetime):
        if value.tzinfo is UTC and value.year > 1:
            return value
        # .NET writes year 1 for a time that was never set.
        unset = value.year == 1
        return None if unset else value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)
    if type(value) not in (int, float) or not math.isfinite(value):
        raise ValueError
    while abs(value) > 1e11:
        value /= 1000
    return datetime.fromtimestamp(value, UTC) if value else None


def read_event(raw: Any, now: datetime, enums: Enums | None = None) -> Event:
    """Keys that are no field of an event are kept in its context. `id` is empty unless given."""
    fields, context = _split(raw)
    particulars = read_particulars(fields)
    stack = fields.get("stack_trace")
    if isinstance(stack, list) and all(isinstance(line, str) for line in stack):
        stack = "\n".join(line.rstrip("\n") for line in stack)
    if stack is not None and not isinstance(stack, str):
        raise BadEvent("stackTrace: must be text, or a list of lines")
    return Event(
        fingerprint=_hint(fields),
        source=_source(fields.get("source"), context),
        component=_name(fields, "component") or "unknown",
        instance=_name(fields, "instance"),
        environment=_name(fields, "environment"),
        type=_error_type(fields.get("type"), enums),
        severity=read_word(Severity, "severity", fields.get("severity"), enums) or Severity.ERROR,
        stack_trace=storable(stack) or None,
        context=context,
        timestamp=now,
        tags=_tags(fields.get("tags")),
        **particulars._asdict(),
    )


def read_particulars(fields: dict[str, Any]) -> Particulars:
    message = fields.get("message")
    if not isinstance(message, str) or not message.strip():
        problem = "is required" if message is None or isinstance(message, str) else "must be text"
        raise BadEvent(f"message: {problem}; say in it what went wrong")
    return Particulars(
        _name(fields, "id"),
        storable(message),
        _when(fields),
        _name(fields, "correlation_id") or None,
    )


def split_particulars(raw: Any) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """What `read_particulars` takes, and the rest. None where only `read_event` can tell."""
    keys = _particular_keys(tuple(raw)) if isinstance(raw, dict) and len(raw) <= _FEW_KEYS else None
    if not keys:
        return None
    rest = dict(raw)
    return {field: value for key, field in keys if (value := rest.pop(key)) is not None}, rest


def read_signal(raw: Any, now: datetime) -> Signal:
    fields, context = _split(raw)
    kind = read_word(SignalType, "type", fields.get("type"), None)
    if kind is None:
        raise BadEvent(f"type: is required; use one of {', '.join(SignalType)}")
    if not (component := _name(fields, "component")):
        raise BadEvent("component: is required; name what the signal comes from")
    return Signal(
        type=kind,
        component=component,
        instance=_name(fields, "instance"),
        environment=_name(fields, "environment"),
        fingerprint=_hint(fields),
        context=context,
        timestamp=now,
        occurred_at=_when(fields),
    )


def read_word(words: type[W], field: str, value: Any, enums: Enums | None) -> W | None:
    if value is None or value == "":
        return None
    if type(value) is int and enums and field in enums:
        value = enums[field][value] if 0 <= value < len(enums[field]) else str(value)
    try:
        return words.read(storable(value))
    except ValueError as error:
        raise BadEvent(f"{field}: {error}") from None


@lru_cache(maxsize=1024)
def _meaning(key: str) -> tuple[str | None, str]:
    """The event field that a key names, if any, and its spelling as a context key."""
    squashed = squash(key)
    return _FIELDS.get(squashed) or _ALIASES.get(squashed), _CONTEXT_KEYS.get(squashed, key)


@lru_cache(maxsize=256)
def _particular_keys(keys: tuple[Any, ...]) -> list[tuple[str, str]] | None:
    plain = (key for key in keys if isinstance(key, str) and len(key) < 40)
    found = [(key, field) for key in plain if (field := _meaning(key)[0]) and field in _PARTICULARS]
    return found if len({field for _, field in found}) == len(found) else None


def _split(raw: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    if not isinstance(raw, dict):
        raise BadEvent('event: must be an object, such as {"message": "what went wrong"}')
    fields: dict[str, Any] = {}
    extra: dict[str, Any] = {}
    for key, value in raw.items():
        if value is None:
            continue
        field = _meaning(key)[0] if isinstance(key, str) and len(key) < 40 else None
        if field is None or (field in fields and squash(key) in _ALIASES):
            extra[key] = value
        else:
            fields[field] = value
    given = fields.get("context", {})
    if not isinstance(given, dict):
        raise BadEvent('context: must be an object, such as {"agentName": "builder"}')
    pairs = storable(extra | given).items() if extra or given else ()
    return fields, {_meaning(k)[1] if len(k) < 40 else k: v for k, v in pairs if v is not None}


def _name(fields: dict[str, Any], field: str) -> str:
    value = fields.get(field)
    if value is None:
        return ""
    if type(value) not in (str, int, float) or len(name := str(storable(value))) > MAX_NAME:
        alias = Event.model_fields[field].alias or field
        raise BadEvent(f"{alias}: must be text of at most {MAX_NAME} characters")
    return name.strip().replace("\0", "\ufffd")


def _error_type(value: Any, enums: Enums | None) -> ErrorType:
    kind = read_word(ErrorType, "type", value, enums) or ErrorType.UNKNOWN
    if squash(kind) in _SIGNALS:
        raise BadEvent(f"type: {kind.name} is a signal and no error; send it to /signals")
    return kind


def _hint(fields: dict[str, Any]) -> str:
    value = storable(fields.get("fingerprint", ""))
    return "\n".join(map(str, value)) if isinstance(value, list) else str(value)


def _source(value: Any, context: dict[str, Any]) -> Source:
    if value is None:
        return Source.EXTERNAL
    if isinstance(value, str) and squash(value) not in ("p4nth30n", "plugin", "external"):
        context.setdefault("source", storable(value))
        return Source.EXTERNAL
    return read_word(Source, "source", value, None) or Source.EXTERNAL


def _when(fields: dict[str, Any]) -> datetime | None:
    for field, alias in (("occurred_at", "occurredAt"), ("timestamp", "timestamp")):
        try:
            if field in fields and (time := read_time(fields[field])):
                return time
        except (ValueError, OverflowError, OSError):
            raise BadEvent(
                f"{alias}: is not a time; write it like 2026-01-31T09:30:00Z, or in epoch seconds"
            ) from None
    return None


def _tags(value: Any) -> list[str]:
    if value is None:
        return []
    value = storable(value)
    if isinstance(value, dict):
        return [f"{key}:{item}" for key, item in value.items()]
    return [str(tag) for tag in (value if isinstance(value, list) else [value]) if tag is not None]
