"""What collectors wrap around a program's own output: Docker, CRI, Compose, syslog, journald."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lazarus_tasks.sources.logs.levels import LEVELS, SYSLOG, stated
from lazarus_tasks.sources.logs.times import MONTH, moment

_ISO = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"
_CONTAINER = re.compile(
    rf"({_ISO}\.\d{{1,9}}(?:Z|[+-]\d\d:\d\d)) (?:(stdout|stderr) ([FP])(?: |$)|(?<=\d{{9}}Z ))"
)
_COMPOSE = re.compile(r"(([A-Za-z][\w.-]{0,80}?)[-_]\d{1,3}) {1,60}\|(?: |$)")
_SYSLOG = re.compile(
    rf"(?:<(\d{{1,3}})>)?({MONTH} [ \d]\d \d\d:\d\d:\d\d(?:\.\d{{1,6}})?"
    rf"|{_ISO}(?:\.\d{{1,6}})?(?:Z|[+-]\d\d:?\d\d)) (\w[\w.:-]{{0,250}}+) "
    r"(?:[a-z0-9]{3,8}\.([a-z]{3,7}) )?([\w./@()-]{1,100}+)(?:\[(\d{1,10})\])?:(?: |$)"
)
_RFC_5424 = re.compile(
    r"<(\d{1,3})>1 (\S++) (\S++) (\S++) (\S++) \S++ "
    r'(?:-|(?:\[(?:[^\]"]++|"(?:[^"\\]++|\\.)*+")*+\])++)(?: \ufeff?|$)'
)
# Names that are put before each line, to tell apart processes that share one output.
_PROCESS = re.compile(
    r"(\d{1,4}\|[\w.:@-]{1,60}) {0,60}\|(?: |$)"  # PM2
    r"|\d\d:\d\d:\d\d ([\w-]{1,60}\.\d{1,3}) {1,60}\|(?: |$)"  # foreman, honcho
    r"|\[(pod/[\w.-]{1,253}/[\w-]{1,63})\](?: |$)"  # kubectl logs --prefix
    r"|\(([\w.:-]{1,80} pid=\d{1,10})(?:, ip=[\d.]{7,15})?\)(?: |$)"  # Ray, vLLM
    r"|\[(rank\d{1,5})\]:(?: |$)"  # PyTorch
)
_HEROKU = re.compile(rf"({_ISO}\.\d{{6}}\+00:00) ((?:app|heroku)\[[\w.-]{{1,60}}\]):(?: |$)")
_UPTIME = re.compile(r"\[ {0,6}\d{1,9}\.\d{6}\] ")
_UNIT = re.compile(r"([\w@.-]{1,200})\.service: ")


@dataclass(slots=True)
class Envelope:
    text: str
    # Lines continue each other only within one origin, since programs write in between.
    origin: str = ""
    time: datetime | None = None
    severity: str | None = None
    component: str | None = None
    instance: str | None = None
    # The runtime split a long line, and the rest follows.
    partial: bool = False


def from_json(data: dict[str, Any], now: datetime) -> Envelope | None:
    if isinstance(text := data.get("log"), str) and data.get("stream") in ("stdout", "stderr"):
        # Docker cuts lines into pieces of 16 KB, and only the last has the line end.
        partial = not text.endswith("\n") and len(text) >= 4096
        return Envelope(text, data["stream"], moment(data.get("time"), now), partial=partial)
    if "MESSAGE" in data and ("__REALTIME_TIMESTAMP" in data or "PRIORITY" in data):
        return _journald(data, now)
    return None


def from_text(text: str, now: datetime) -> Envelope | None:
    if found := _PROCESS.match(text):
        return Envelope(text[found.end() :], found[found.lastindex or 0])
    if found := _HEROKU.match(text):
        return Envelope(text[found.end() :], found[2], moment(found[1], now))
    if found := _SYSLOG.match(text):
        priority, time, host, level, tag, pid = found.groups()
        # `TIME LEVEL logger: text` has the same shape.
        lookalike = host.lower().rstrip(":") in LEVELS or tag.lower() in LEVELS
        if not lookalike and (pid or tag == "kernel" or not time.endswith("Z")):
            severity = SYSLOG[int(priority) % 8] if priority else stated(level)
            # rsyslog escapes line ends and tabs.
            body = text[found.end() :].replace("#012", "\n").replace("#011", "\t")
            return _system(body, moment(time, now), severity, host, tag, pid)
    if found := _CONTAINER.match(text):
        body, partial = text[found.end() :], found[3] == "P"
        return Envelope(body, found[2] or "", moment(found[1], now), partial=partial)
    if found := _COMPOSE.match(text):
        body = text[found.end() :]
        stamp = _CONTAINER.match(body)
        body, time = (body[stamp.end() :], moment(stamp[1], now)) if stamp else (body, None)
        return Envelope(body, found[1], time, component=found[2], instance=found[1])
    if text[0] == "<" and (found := _RFC_5424.match(text)):
        priority, time, host, tag, pid = (part if part != "-" else "" for part in found.groups())
        severity = SYSLOG[int(priority) % 8]
        return _system(text[found.end() :], moment(time, now), severity, host, tag, pid)
    if text[0] == "[" and _UPTIME.match(text):
        return _system(text, None, None, "", "kernel", "")
    return None


def _journald(data: dict[str, Any], now: datetime) -> Envelope:
    def value(key: str) -> str:
        found = data.get(key)
        if not isinstance(found, list):
            return "" if found is None else str(found)
        # A value with control characters comes as its bytes, a repeated field as its values.
        if all(type(byte) is int and 0 <= byte < 256 for byte in found):
            return bytes(found).decode(errors="replace")
        return "\n".join(map(str, found))

    severity = stated(data.get("PRIORITY"))
    container = value("CONTAINER_NAME")
    # These priorities only tell which stream the line was written to.
    if container or (severity == "INFO" and data.get("_TRANSPORT") == "stdout"):
        severity = None
    unit = value("_SYSTEMD_USER_UNIT") or value("UNIT") or value("_SYSTEMD_UNIT")
    service = unit.removesuffix(".service") if unit.endswith(".service") else ""
    tag = value("SYSLOG_IDENTIFIER") or value("_COMM")
    time = moment(data.get("__REALTIME_TIMESTAMP"), now)
    envelope = _system(value("MESSAGE"), time, severity, value("_HOSTNAME"), tag, value("_PID"))
    envelope.component = container or service or envelope.component
    envelope.origin += container
    envelope.partial = value("CONTAINER_PARTIAL_MESSAGE") == "true"
    return envelope


def _system(
    text: str, time: datetime | None, severity: str | None, host: str, tag: str, pid: str | None
) -> Envelope:
    component = tag
    if tag == "kernel" and (uptime := _UPTIME.match(text)):
        text = text[uptime.end() :]
    elif tag == "systemd" and (unit := _UNIT.match(text)):
        component = unit[1]
    return Envelope(text, f"{host} {tag} {pid}", time, severity, component, host)
