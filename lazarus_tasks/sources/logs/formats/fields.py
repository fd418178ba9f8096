"""Records of named fields: pino, bunyan, winston, zap, slog, structlog, ECS, .NET, logfmt."""

import json
from datetime import datetime
from functools import lru_cache
from typing import Any

from lazarus_tasks.model.enums import ErrorType, squash
from lazarus_tasks.model.text import uncoloured
from lazarus_tasks.sources.logs.levels import stated, worded
from lazarus_tasks.sources.logs.record import BadRecord, Record, joined
from lazarus_tasks.sources.logs.times import moment

# The keys that play each role, best first, in any case and with or without separators.
_ROLES = {
    "message": "message msg renderedmessage @message shortmessage event text",
    "level": "severity levelname level loglevel log.level lvl severitytext @level",
    "time": "occurredat timestamp @timestamp time ts t asctime datetime date",
    "error": "err error exception exceptions excinfo exc e error.message errormessage"
    " exception.message exceptionmessage",
    "stack": "stacktrace stack traceback error.stacktrace exception.stacktrace errorverbose",
    "kind": "errortype exceptiontype error.type exception.type type",
    "component": "component service servicename service.name app application appname",
    "instance": "instance hostname host.name machinename",
    "environment": "environment env environmentname",
    "correlationId": "correlationid",
}
_KEYS = {
    key: (role, rank) for role, keys in _ROLES.items() for rank, key in enumerate(keys.split())
}
_TYPES = {squash(kind): kind.value for kind in ErrorType}
_CAUSES = ("cause", "innerexception", "innerexceptions", "aggregateerrors", "errors")


def roles_of(keys: tuple[str, ...]) -> dict[str, list[str]]:
    small = len(keys) <= 50 and sum(map(len, keys)) <= 1000
    return _roles(keys) if small else _roles.__wrapped__(keys)


@lru_cache(maxsize=512)
def _roles(keys: tuple[str, ...]) -> dict[str, list[str]]:
    roles: dict[str, list[str]] = {}
    for (role, _), key in sorted((_KEYS[squash(key)], key) for key in keys if squash(key) in _KEYS):
        roles.setdefault(role, []).append(key)
    return roles


def read(data: dict[str, Any], now: datetime) -> Record:
    roles = roles_of(tuple(data))
    rest = dict(data)
    record = Record("", context=rest)
    for key in roles.get("level", ()):
        if severity := stated(data[key]):
            record.severity = severity
            del rest[key]
            break
    if not record.severity and isinstance(data.get("log"), dict):
        record.severity = stated(data["log"].get("level"))  # ECS, with its keys nested
    for key in roles.get("time", ()):
        if time := moment(data[key], now):
            record.time = time
            del rest[key]
            break
    for role in ("component", "instance", "environment", "correlationId"):
        if role in roles:
            record.name(role, _take_text(rest, roles[role]))
    if type(data.get("level")) is int and "pid" in data:
        record.name("component", data.get("name"))  # elsewhere `name` is only the logger's
    if data.get("source") in ("P4NTH30N", "PLUGIN"):
        record.fields["source"] = rest.pop("source")
    record.message = _take_text(rest, roles.get("message", []))
    failed = _add_failure(record, roles)
    if isinstance(rest.get("context"), dict):
        rest.update(rest.pop("context"))
    if not record.message:
        if not (record.severity or record.time):
            raise BadRecord("message: is required; this JSON object is no log record")
        record.message = text_of(rest)
    if not record.severity:
        ours = "component" in data and "message" in data
        record.severity = "ERROR" if failed or ours else worded(record.message)
    return record


def _add_failure(record: Record, roles: dict[str, list[str]]) -> bool:
    rest = record.context
    cause = stack = ""
    for key in roles.get("error", ()):
        if rest[key] and isinstance(rest[key], str | dict | list):
            cause, stack = describe(rest[key])
            if stack or isinstance(rest[key], str):
                del rest[key]
            break
    stack = _take_text(rest, roles.get("stack", [])) or stack
    if stack and not cause:
        cause = _headline(stack)
    for key in roles.get("kind", ()):
        if not isinstance(kind := rest[key], str):
            continue
        if squash(kind) in _TYPES:
            record.fields["type"] = _TYPES[squash(kind)]
            record.message = record.message or cause or kind
        elif key.lower() != "type" and kind not in record.message + cause:
            cause = f"{kind}: {cause}" if cause else kind
    if cause:
        record.message = joined(record.message, cause)
    record.stack = stack
    return bool(cause or stack or "type" in record.fields)


def describe(error: Any) -> tuple[str, str]:
    """The headline of a serialised exception, and its trace with those of its causes."""
    if isinstance(error, list):
        if all(isinstance(line, str) for line in error):
            return describe("\n".join(line.rstrip("\n") for line in error))
        parts = [describe(item) for item in error]
        return parts[0][0], "\nCaused by: ".join(stack or line for line, stack in parts)
    if not isinstance(error, dict):
        text = _clean(str(error))
        return (_headline(text) or text.partition("\n")[0], text) if "\n" in text else (text, "")
    known = {squash(key): value for key, value in error.items() if value}
    kind = _first(known, "type", "name", "classname", "class", "kind", "exctype")
    message = _first(known, "message", "msg", "excvalue", "value")
    stack = _first(known, "stack", "stacktrace", "stacktracestring", "traceback")
    line = ": ".join(filter(None, (kind, message))) if message else text_of(error)[:2000]
    if (code := _first(known, "code")) and code not in line:
        line = f"{line} ({code})"
    if stack and message.partition("\n")[0] not in stack:
        stack = f"{line}\n{stack}"
    for key in _CAUSES:
        if key in known:
            inner_line, inner_stack = describe(known[key])
            stack = f"{stack or line}\nCaused by: {inner_stack or inner_line}"
    return line, stack


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _headline(stack: str) -> str:
    """Python names the exception after the last frame, the others before the first."""
    lines = stack.split("\n")
    if not stack.startswith("Traceback"):
        return lines[0] if ": " in lines[0] and not lines[0].lstrip().startswith("at ") else ""
    last = max((at for at, line in enumerate(lines) if line.startswith('  File "')), default=0)
    return next((line for line in lines[last + 1 :] if line[:1].strip()), "")


def _first(known: dict[str, Any], *keys: str) -> str:
    return _take_text(known, [key for key in keys if key in known])


def _take_text(rest: dict[str, Any], keys: list[str]) -> str:
    for key in keys:
        value = rest[key]
        if value and isinstance(value, list) and all(isinstance(line, str) for line in value):
            value = "\n".join(line.rstrip("\n") for line in value)
        if isinstance(value, str) and value.strip():
            del rest[key]
            return _clean(value)
    return ""


def _clean(text: str) -> str:
    return uncoloured(text).replace("\r\n", "\n").rstrip()
