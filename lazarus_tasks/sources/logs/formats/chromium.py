"""Chromium's stderr and chrome_debug.log."""

import re
from datetime import datetime

from lazarus_tasks.sources.logs.levels import LEVELS
from lazarus_tasks.sources.logs.record import Record
from lazarus_tasks.sources.logs.times import yearless

_HEADER = re.compile(
    r"\[(?:(\d{1,10}):)?(?:\d{1,20}:)?(\d{4})/(\d{6}(?:\.\d{1,6})?):(?:\d{1,20}:)?"
    r"(INFO|WARNING|ERROR|FATAL|VERBOSE)-?\d?:([^\]]{0,300}+)\] ?"
)


def read(line: str, now: datetime) -> Record | None:
    if line[0] != "[" or not (found := _HEADER.match(line)):
        return None
    pid, date, clock, level, place = found.groups()
    context = {"logger": place, "pid": int(pid)} if pid else {"logger": place}
    time = yearless(date, clock, now)
    return Record(line[found.end() :], LEVELS[level.lower()], time, context, wraps=False)
