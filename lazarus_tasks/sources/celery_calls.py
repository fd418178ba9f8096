"""The events in a call of `lazarus.ingest`, in either of Celery's protocols."""

import binascii
from contextlib import suppress
from typing import Any
from uuid import UUID

from lazarus_tasks.sources.events import MAX_DEPTH, BadEvent, parse_json

TASK = "lazarus.ingest"
USAGE = f'send it with send_task("{TASK}", args=[event]), serialised as JSON'


def read_call(headers: dict[str, Any], body: bytes) -> tuple[Any, list[Any]]:
    """The id that the sender gave the call, and its events."""
    call = parse_json(body)
    # Protocol 1 has in its body what protocol 2 has in its headers.
    about = call if isinstance(call, dict) and not headers.get("task") else headers
    if (task := about.get("task")) != TASK:
        raise BadEvent(f"task: {str(task)[:80]!r} is not one that takes reports; {USAGE}")
    return about.get("id"), _arguments(_plain(call) if b'"__type__"' in body else call)


def _plain(value: Any, depth: int = 0) -> Any:
    """kombu wraps what JSON lacks. Its own decoder would call constructors that may raise."""
    if depth > 2 * MAX_DEPTH:
        return value
    if isinstance(value, list):
        return [_plain(item, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    with suppress(ValueError):
        match value:
            case {"__type__": "uuid", "__value__": {"hex": str(digits)} | str(digits)}:
                return str(UUID(digits))
            case {"__type__": "base64", "__value__": str(text)}:
                return binascii.a2b_base64(text).decode(errors="replace")
            case {"__type__": "bytes" | "decimal" | "datetime" | "date" | "time", "__value__": it}:
                return it
    return {key: _plain(item, depth + 1) for key, item in value.items()}


def _arguments(call: Any) -> list[Any]:
    match call:
        case [list(args), dict(named), *_] | {"args": list(args), "kwargs": dict(named)}:
            wrapped = len(named) == 1 and next(iter(named)) in ("event", "events", "error")
            given = [*args, *(named.values() if wrapped else [named] if named else [])]
            if given:
                return [raw for item in given for raw in _events_in(item)]
            raise BadEvent(f"args: is empty; {USAGE}")
    raise BadEvent(f"body: is no Celery task message; {USAGE}")


def _events_in(argument: Any) -> list[Any]:
    if isinstance(argument, str) and argument.lstrip()[:1] in ("{", "["):
        try:
            argument = parse_json(argument)
        except BadEvent:
            return [argument]
    return argument if isinstance(argument, list) else [argument]
