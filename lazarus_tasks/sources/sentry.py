"""What Sentry's SDKs send: errors become events, and cron check-ins heartbeats."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from lazarus_tasks.model.enums import SignalType
from lazarus_tasks.sources.compression import check_count
from lazarus_tasks.sources.events import BadEvent, parse_json
from lazarus_tasks.sources.labels import Reports, error_type, first, mapping, moment, severity, text

_FRAMES_WITH_LOCALS = 5
_PYTHON_CAUSE = "\n\nThe above exception was the direct cause of the following exception:\n\n"
_PYTHON_CONTEXT = "\n\nDuring handling of the above exception, another exception occurred:\n\n"
_NOT_BLANK, _STEP = re.compile(rb"\S"), 64 * 1024
_VARIABLE = re.compile(r"\{\{ ?(\S+?) ?\}\}")
# As in printf, Python's `%(name)s`, .NET's `{0}` and SLF4J's `{}`.
_PLACEHOLDER = re.compile(r"%%|%(?:\((\w{1,64})\))?[-+#\d.]{0,8}[sdifrxo]|\{(\w{0,64})\}")
# The SDKs fill these in by themselves; they say nothing about the fault.
_AUTOMATIC_CONTEXTS = {"app", "cloud_resource", "culture", "device", "os", "runtime", "trace"}


class Item(NamedTuple):
    kind: str
    payload: dict[str, Any]


def read_envelope(body: bytes, most: int = 10_000) -> tuple[list[Item], list[str]]:
    """Its errors, check-ins and logged errors, and why any part of it could not be read."""
    line, position = _line(body, 0)
    header = _object(line, "envelope header")
    items: list[Item] = []
    problems = []
    try:
        for count, (kind, data) in enumerate(_parts(body, position), 1):
            check_count(max(count, len(items)), most)
            if kind == "log":
                logs = _values(_object(data, kind), "items")
                check_count(len(logs), most)
                items += [Item(kind, _as_event(log)) for log in logs if _is_only_logged(log)]
            elif kind in ("event", "check_in"):
                payload = _object(data, kind)
                if kind == "event" and header.get("event_id"):
                    payload["event_id"] = header["event_id"]
                items.append(Item(kind, payload))
    except BadEvent as error:
        if not items:
            raise
        problems.append(str(error))
    return items, problems


def read_store(body: bytes) -> list[Item]:
    """The older endpoint takes one bare event."""
    payload = _object(body, "event")
    return [] if payload.get("type") == "transaction" else [Item("event", payload)]


def read_items(items: list[Item], project: int, component: str = "") -> Reports:
    """`component` is the one that the DSN names, if it does."""
    reports = Reports()
    for kind, payload in items:
        if kind in ("event", "log"):
            reports.events.append(_event(payload, project, component))
            continue
        job = first(payload, "monitor_slug")
        sender = {"component": job, "environment": first(payload, "environment")}
        if payload.get("status") == "ok":
            reports.signals.append({**sender, "type": SignalType.HEARTBEAT})
        elif payload.get("status") == "error":
            failure = {"id": first(payload, "check_in_id"), "message": f"The job {job} failed"}
            reports.events.append({**sender, **failure, "tags": ["sentry"]})
    return reports


def _line(body: bytes, start: int) -> tuple[bytes, int]:
    end = body.find(b"\n", start)
    return (body[start:], len(body)) if end < 0 else (body[start:end], end + 1)


def _object(data: bytes, what: str) -> dict[str, Any]:
    try:
        value = parse_json(data)
    except BadEvent:
        value = None
    if not isinstance(value, dict):
        raise BadEvent(f"{what}: is not a JSON object; this route takes what a Sentry SDK sends")
    return value


def _parts(body: bytes, position: int) -> Iterator[tuple[str, bytes]]:
    while position < len(body):
        # In steps, since no other thread runs during a search.
        if not (start := _NOT_BLANK.search(body, position, position + _STEP)):
            position += _STEP
            continue
        line, position = _line(body, start.start())
        header = _object(line, "item header")
        length = header.get("length")
        if length is None:
            data, position = _line(body, position)
        elif type(length) is int and 0 <= length <= len(body) - position:
            data, position = body[position : position + length], position + length
        else:
            raise BadEvent("item header: its length does not fit the body; send the whole envelope")
        yield text(header.get("type")), data


def _attributes(log: dict[str, Any]) -> dict[str, Any]:
    return {key: mapping(it).get("value") for key, it in mapping(log.get("attributes")).items()}


def _is_only_logged(log: dict[str, Any]) -> bool:
    """sentry-sdk 3 sends `logger.error` as a log. Before that, it sent an event as well."""
    if log.get("level") not in ("error", "fatal"):
        return False
    known = _attributes(log)
    by_logging = known.get("sentry.origin") in ("auto.log.stdlib", "auto.log.loguru")
    return not (by_logging and text(known.get("sentry.sdk.version")).startswith("2."))


def _as_event(log: dict[str, Any]) -> dict[str, Any]:
    known = _attributes(log)
    return {
        "message": log.get("body"),
        "level": log["level"],
        "timestamp": log.get("timestamp"),
        "release": known.get("sentry.release"),
        "environment": known.get("sentry.environment"),
        "server_name": known.get("server.address"),
        "logger": known.get("logger.name"),
        "tags": {key: value for key, value in known.items() if "." not in key},
    }


def _event(sent: dict[str, Any], project: int, component: str) -> dict[str, Any]:
    tags, chain = mapping(sent.get("tags")), _values(sent.get("exception"))
    platform = text(sent.get("platform"))
    package = first(sent, "release").rpartition("@")[0]
    if chain:
        message, trace = _headline(chain[-1], platform), _trace(chain, platform)
    else:
        # With `attach_stacktrace`, a plain message comes with the stack of its thread.
        message = _logged(sent) or "Sentry event without a message"
        threads = [t for t in _values(sent.get("threads")) if t.get("current") or t.get("crashed")]
        stack = next((_frames(holder) for holder in (sent, *threads) if _frames(holder)), [])
        trace = _stack(message, stack, platform) if stack else ""
    return {
        "id": first(sent, "event_id"),
        "component": first(tags, "component")
        or component
        or first(tags, "service")
        or package
        or f"sentry-{project}",
        "instance": first(tags, "instance") or first(sent, "server_name"),
        "environment": first(tags, "environment") or first(sent, "environment"),
        "type": error_type(tags),
        "severity": severity(sent.get("level")),
        "message": message,
        "stackTrace": trace,
        "fingerprint": _fingerprint(sent, chain, message),
        "correlationId": first(tags, "correlationId", "correlation_id"),
        "context": _context(sent, chain) | tags,
        "occurredAt": moment(sent.get("timestamp")),
        "tags": ["sentry"],
    }


def _fingerprint(sent: dict[str, Any], chain: list[dict[str, Any]], message: str) -> Any:
    """With Sentry's variables filled in. `{{ default }}` is left for the fingerprint's recipe."""
    if not isinstance(parts := sent.get("fingerprint"), list):
        return parts
    error = chain[-1] if chain else {}
    frames = _frames(error)
    frame: dict[str, Any] = next(
        reversed([each for each in frames if each.get("in_app")] or frames), {}
    )
    known = {
        **{f"tags.{key}": value for key, value in mapping(sent.get("tags")).items()},
        **{name: sent.get(name) for name in ("transaction", "level", "logger")},
        **{f"{to}{name}": error.get(name) for name in ("type", "value") for to in ("", "error.")},
        **{
            f"{to}{name}": frame.get(name)
            for name in ("function", "module", "package")
            for to in ("", "stack.")
        },
        "message": message,
    }
    names = (_VARIABLE.fullmatch(text(part)) for part in parts)
    return [
        text(known[name[1]]) or part if name and name[1] in known else part
        for part, name in zip(parts, names, strict=True)
    ]


def _values(holder: Any, key: str = "values") -> list[dict[str, Any]]:
    values = holder.get(key) if isinstance(holder, dict) else holder
    return [v for v in values if isinstance(v, dict) and v] if isinstance(values, list) else []


def _frames(holder: dict[str, Any]) -> list[dict[str, Any]]:
    return _values(holder.get("stacktrace"), "frames")


def _logged(sent: dict[str, Any]) -> str:
    entry = sent.get("logentry") or sent.get("message")
    if isinstance(entry, dict):
        return text(entry.get("formatted")) or _filled(
            text(entry.get("message")), entry.get("params")
        )
    return text(entry)


def _filled(template: str, params: Any) -> str:
    """Each value is put in once, so that a short template cannot make a long message."""
    left = dict(params) if isinstance(params, dict) else {}
    left |= {str(n): value for n, value in enumerate(params)} if isinstance(params, list) else {}
    positions = map(str, itertools.count())

    def value(place: re.Match[str]) -> str:
        key = "" if place[0] == "%%" else place[1] or place[2] or next(positions)
        return str(left.pop(key)) if key in left else place[0]

    return _PLACEHOLDER.sub(value, template) if left else template


def _headline(exception: dict[str, Any], platform: str) -> str:
    name, module = text(exception.get("type")), text(exception.get("module"))
    # Elsewhere `module` is an assembly or a file, which the runtime's own traces do not show.
    if name and platform in ("python", "java") and module not in ("", "builtins", "__main__"):
        name = f"{module}.{name}"
    return ": ".join(filter(None, (name, text(exception.get("value"))))) or "Exception"


def _trace(chain: list[dict[str, Any]], platform: str) -> str:
    """As the runtime would print it, so that the same rules read it. Sentry sends causes first."""
    stacks = [_stack(_headline(link, platform), _frames(link), platform) for link in chain]
    if platform == "python":
        sources = (mapping(link.get("mechanism")).get("source") for link in chain[:-1])
        joints = [_PYTHON_CONTEXT if it == "__context__" else _PYTHON_CAUSE for it in sources]
        return "".join(stack + joint for stack, joint in zip(stacks, [*joints, ""], strict=True))
    return "\nCaused by: ".join(reversed(stacks))


def _stack(headline: str, frames: list[dict[str, Any]], platform: str) -> str:
    lines = [_frame(frame, platform) for frame in frames]
    if platform != "python":
        return "\n".join([headline, *reversed(lines)])
    return "\n".join(["Traceback (most recent call last):", *lines, headline])


def _frame(frame: dict[str, Any], platform: str) -> str:
    file = text(frame.get("abs_path")) or text(frame.get("filename"))
    function, line = text(frame.get("function")), text(frame.get("lineno"))
    if platform == "python":
        source = text(frame.get("context_line"))
        return f'  File "{file}", line {line or 0}, in {function}' + (source and f"\n    {source}")
    place = ":".join(filter(None, (file, line, text(frame.get("colno")))))
    if platform in ("node", "javascript"):
        return f"    at {place}" if function in ("", "?") else f"    at {function} ({place})"
    name = ".".join(filter(None, (text(frame.get("module")), function)))
    if platform == "csharp":
        return f"   at {name}" + (file and f" in {file}:line {line or 0}")
    return f"\tat {name}({place})"


def _context(sent: dict[str, Any], chain: list[dict[str, Any]]) -> dict[str, Any]:
    request, contexts = mapping(sent.get("request")), mapping(sent.get("contexts"))
    frames = [frame for link in chain for frame in _frames(link) if frame.get("vars")]
    own_frames = [frame for frame in frames if frame.get("in_app")] or frames
    found = {
        **{name: text(sent.get(name)) for name in ("release", "transaction", "logger")},
        "logMessage": _logged(sent) if chain else "",
        "traceId": first(mapping(contexts.get("trace")), "trace_id"),
        "request": " ".join(filter(None, (text(request.get("method")), text(request.get("url"))))),
        "locals": [
            {"function": text(frame.get("function")), "vars": mapping(frame["vars"])}
            for frame in reversed(own_frames[-_FRAMES_WITH_LOCALS:])
        ],
    }
    custom = {name: value for name, value in contexts.items() if name not in _AUTOMATIC_CONTEXTS}
    return {**custom, **mapping(sent.get("extra")), **{k: v for k, v in found.items() if v}}
