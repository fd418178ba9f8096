"""Lines that begin with a time, a level or both: Python, Logback, Serilog, nginx, glog and more."""

import re
from datetime import datetime

from lazarus_tasks.sources.logs.levels import LETTERS, LEVELS
from lazarus_tasks.sources.logs.record import Record
from lazarus_tasks.sources.logs.times import TIME, moment, yearless

_PREFIX = 240
_STAMP = re.compile(rf"\[?({TIME})(?:\]:?|:(?= |$))?(?![\d.])")
_LOUD = "|".join(
    sorted(
        (word.upper() for word in LEVELS if word not in ("http", "default", "config")),
        key=len,
        reverse=True,
    )
)
_ANY = f"(?i:{_LOUD})"
_GAP = r"[\s|:,-]*+"
_LEVEL = (
    rf"(?:\[(?:\w++:)? *+({_ANY}) *+\]|<({_ANY})>|({_LOUD})(?:/[\w-]++)?(?:\]|(?![^\s:|,\[]))"
    rf"|(?<=[\t|])({_ANY})(?=[\t|])|(?<=[ \]])(?!panic|fatal error)((?=[a-z]){_ANY})(?=:| \[))"
)
_FIELD = r"(?:\[[^\]]*+\]|\([^)]*+\)|[^\s|:\[(]++)"
_AFTER_TIME = re.compile(rf"((?:{_GAP}{_FIELD}){{0,6}}?){_GAP}{_LEVEL}")
_WITHOUT_TIME = re.compile(
    rf"((?:\[[^\]]*+\] ?){{0,3}}?|[\w.]++ [-|] |\[Nest\] [^A-Z]++[AP]M ++){_LEVEL}"
)
_WINSTON = re.compile(r"(warn|warning|info|debug|verbose): ")
_PROSE = re.compile(r"(?:^| )[A-Za-z]++ [a-z]++(?: |$)")
_BRACKETS = re.compile(r"\[[^\]]*+\]")
# What stands between the level and the message: threads, ids, a logger's name.
_TRAILER = re.compile(
    r"(?: ++\d++ ---| ++\d++#\d++:(?: \*\d++)?| *+\[(?!Err|Win)[^\]]*+\]| \([\w/ ]++\)(?=:)"
    r"|(?<=\[std(?:err|out)\]) \([\w -]++\))*+"
    r"(?::([\w.-]++):(?! )"
    r"|[ |]++(?![\w.]*(?:Error|Exception)\b)([a-z][\w.$:<>-]*?)(?:: | ++[-:|] ))?"
    r"[\s:|]*+(?:- )?"
)
# PostgreSQL's FATAL ends only one session, and these are not even errors.
_SESSION_ENDED = re.compile(
    r":  (?:terminating connection due to (?:administrator command|idle)|connection to client lost)"
)
_GLOG = re.compile(r"([IWEF])(\d{4}) (\d\d:\d\d:\d\d\.\d{6}) {1,10}\d{1,20} ([^\s\]]{1,200}+)\] ")
_JAVA_PLACE = re.compile(
    r"[A-Z][a-z][a-z] \d\d?, \d{4} [\d:]{7,8}\s[AP]M "
    r"([\w.$]++)(?: [\w$<>]++)?$"
)


def read(line: str, now: datetime) -> Record | None:
    head = line[:_PREFIX]
    if stamp := _STAMP.match(head):
        found = _AFTER_TIME.match(head, stamp.end())
        if found and len(found[1]) > 3 and _PROSE.search(_BRACKETS.sub("", found[1])):
            return None
    elif glog := _GLOG.match(head):
        time = yearless(glog[2], glog[3], now)
        return Record(line[glog.end() :], LETTERS[glog[1]], time, {"logger": glog[4]})
    elif winston := _WINSTON.match(head):
        return Record(line[winston.end() :], LEVELS[winston[1]])
    else:
        found = _WITHOUT_TIME.match(head)
    if not found:
        return None
    level, at = found[found.lastindex or 0], found.end()
    if not stamp and (stamp := _STAMP.match(head, len(head) - len(head[at:].lstrip(" :|-")))):
        at = stamp.end()
    trailer = _TRAILER.match(head, at)
    assert trailer
    message = line[trailer.end() :] or line[at:].strip(" :|-")
    before, after = found[1].strip(" -|:\t"), head[at : trailer.end()].strip(" -|:\t")
    logger = trailer[1] or trailer[2] or before or after
    time = moment(stamp[1], now) if stamp else None
    severity = LEVELS[level.lower()]
    if stamp and level == "FATAL" and head.startswith(":  ", at):
        severity = "WARN" if _SESSION_ENDED.match(head, at) else "ERROR"
    return Record(message, severity, time, {"logger": logger} if logger else {})


def split_time(line: str, now: datetime) -> tuple[datetime | None, str]:
    """For a line with a time and no level. Process managers put one before each line of a trace."""
    if not (stamp := _STAMP.match(line[:_PREFIX])):
        return None, line
    return moment(stamp[1], now), line[stamp.end() :].removeprefix(" ")


def java_place(line: str, now: datetime) -> Record | None:
    """The first of the two lines that java.util.logging writes for a record."""
    if not (found := _JAVA_PLACE.match(line)):
        return None
    time = moment(line[: found.start(1) - 1].replace("\u202f", " "), now)
    return Record(line, time=time, context={"logger": found[1]})
