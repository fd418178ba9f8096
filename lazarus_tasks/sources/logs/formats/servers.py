"""Programs that write their level or their time in a way of their own."""

import re
from datetime import datetime

from lazarus_tasks.sources.logs.levels import LETTERS, LEVELS, worded
from lazarus_tasks.sources.logs.record import Record
from lazarus_tasks.sources.logs.times import TIME, moment

_PREFIX = 240
_LOUD = "|".join(word.upper() for word in LEVELS)
_FORMATS = {
    "redis": rf"\d++:[MSCX] (?P<time>{TIME}) (?P<level>[-.*#]) ",
    "ruby": rf"[DIWEF], \[(?P<time>{TIME}) ?#\d++\] ++(?P<level>{_LOUD}) -- [^:]*+:"
    r"(?: |$)(?P<tag>(?:\[[^\]]*+\](?: |$))*+)",
    "monolog": rf"\[(?P<time>{TIME})\] [\w-]++\.(?P<level>{_LOUD}): ",
    "php": rf"(?:\[(?P<time>{TIME})(?: \w++/[\w/]++)?\] )?"
    r"(?=PHP (?:Parse |Recoverable fatal )?(?P<level>(?i:fatal|error|warning|notice))\b[ a-z]*+:)",
    "tornado": rf"\[(?P<level>[DIWEFC]) (?P<time>{TIME}|\d{{6}} [\d:]{{8}}) [^\]]*+\] ",
    "telegraf": rf"(?P<time>{TIME}) (?P<level>[DIWE])! ",
    "logrus": r"(?P<level>DEBU|INFO|WARN|ERRO|FATA|PANI)\[(?P<time>[\dTZ:+-]++)\] ",
    "vllm": rf"(?P<level>{_LOUD}) (?P<time>\d\d-\d\d [\d:]{{8}})(?:\.\d++)? "
    r"\[?[\w./]++:\d++\](?: |$)",
    "clock": rf"(?P<time>\d\d?:\d\d[AP]M|\d{{6}} [ \d]\d:\d\d:\d\d) \[?(?P<level>(?i:{_LOUD}))\]? ",
    "epoch": rf"\[?(?P<time>1\d{{9}}(?:\.\d++|\d{{3}})?)\]?:? \[?(?P<level>{_LOUD})\]?:? ",
    "process": rf"\[\d++\] (?P<time>{TIME}) \[(?P<level>{_LOUD})\] ",
}
_EACH = {name: re.compile(pattern) for name, pattern in _FORMATS.items()}
# One pass for the many lines that are in none of these formats.
_ANY = re.compile(
    "|".join(
        f"(?P<{name}>{re.sub(r'[?]P<[a-z]+>', '?:', pattern)})"
        for name, pattern in _FORMATS.items()
    )
)
_MARKS = {
    **LETTERS,
    **{"C": "CRITICAL", "PANI": "CRITICAL", "DEBU": "DEBUG"},
    **{".": "DEBUG", "-": "DEBUG", "*": "INFO"},
}


def read(line: str, now: datetime) -> Record | None:
    head = line[:_PREFIX]
    if not (which := _ANY.match(head)):
        return None
    found = _EACH[which.lastgroup or ""].match(head)
    assert found
    message, level = line[found.end() :], found["level"]
    # Redis has one level for warnings and errors alike.
    severity = _MARKS.get(level) or LEVELS.get(level.lower())
    severity = severity or ("ERROR" if worded(message) == "ERROR" else "WARN")
    record = Record(message, severity, _time(found["time"] or "", now))
    if tag := found.groupdict().get("tag", "").strip():
        record.tag, record.context = tag, {"tags": tag}
    return record


def _time(text: str, now: datetime) -> datetime | None:
    """A time with no century or year is left out, and so are logrus's seconds since the start."""
    return moment(text, now) if re.match(r".*(?:20\d\d\D|1\d{9})", text) else None
