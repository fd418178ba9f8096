"""Whatever the application hands over, as one line of JSON that the server will take."""

import json
import math
import traceback
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

_MAX_TEXT = 32_000
_MAX_CONTEXT_TEXT = 4_000
_MAX_CONTEXT_VALUES = 500
_MAX_CONTEXT_BYTES = 200_000
_MAX_DEPTH = 10


def as_text(value: object, limit: int = _MAX_TEXT) -> str:
    try:
        text = str(value)
    except Exception:
        text = f"<unprintable {type(value).__name__}>"
    # A trace says most at its two ends.
    return text if len(text) <= limit else f"{text[: limit // 2]}\n…\n{text[-limit // 2 :]}"


def headline(error: BaseException) -> str:
    kind, said = type(error), as_text(error)
    module = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    return f"{module}{kind.__qualname__}" + (f": {said}" if said else "")


def trace(error: BaseException) -> str:
    return "".join(traceback.format_exception(type(error), error, error.__traceback__))


def plain(context: object) -> dict[str, Any]:
    """A bounded copy of a mapping, of JSON's own types. Cycles end at the depth limit."""
    mapping = context if isinstance(context, Mapping) else {"value": context}
    values: dict[str, Any] = _copy(mapping, 0, iter(range(_MAX_CONTEXT_VALUES)))
    room = _MAX_CONTEXT_BYTES
    for key, value in values.items():
        size = len(json.dumps(value))
        if size > room:
            values[key] = "…"
        else:
            room -= size
    return values


def _copy(value: object, depth: int, allowance: Iterator[int]) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float) and abs(value) < 2**63 and math.isfinite(value):
        return value
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        return as_text(value, _MAX_CONTEXT_TEXT)
    if depth >= _MAX_DEPTH:
        return "…"
    # A level takes its share before its children do, so one huge value cannot crowd out agentName.
    members = value.items() if isinstance(value, Mapping) else value
    kept = [member for member, _ in zip(islice(members, 100), allowance, strict=False)]
    if isinstance(value, Mapping):
        return {as_text(key, 100): _copy(item, depth + 1, allowance) for key, item in kept}
    return [_copy(item, depth + 1, allowance) for item in kept]


def encode(fields: Mapping[str, object]) -> bytes:
    line = {
        key: plain(value) if key in ("context", "metadata") else _field(value)
        for key, value in fields.items()
        if value is not None
    }
    return json.dumps(line, separators=(",", ":")).encode()


def _field(value: object) -> object:
    return value if isinstance(value, int | float) else as_text(value)
