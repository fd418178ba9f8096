"""Loggers that repeat their header, or a part of it, before each line of one record."""

import re

from lazarus_tasks.sources.logs.record import Record
from lazarus_tasks.sources.logs.traces import TRACEBACK, State, Trace, continues, is_frame

_LONGEST = 240
_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)
_POSTGRES = re.compile(r"\b(?:DETAIL|HINT|STATEMENT|CONTEXT|QUERY|LOCATION):  ")


def prefix_of(line: str, record: Record) -> str:
    if not record.message:
        return f"{line} "[:_LONGEST]
    return line.removesuffix(record.message)[:_LONGEST] if line.endswith(record.message) else ""


def after_tag(line: str, prefix: str, record: Record) -> str | None:
    """The rest of a line that is marked as a part of this record."""
    if record.tag and line.startswith(record.tag):
        return line[len(record.tag) + 1 :]
    if prefix.endswith(":  ") and (detail := _POSTGRES.search(line, 0, _LONGEST)):
        return line[detail.start() :]
    return None


def after_header(line: str, prefix: str, record: Record, trace: Trace | None) -> str | None:
    """The rest of a line that repeats the record's header, if it may go on with that record."""
    rest = line[len(prefix) :]
    if trace:
        fits = not rest or trace.state not in (State.BODY, State.ENDED) or continues(rest)
    else:
        fits = not (record.message and rest) or rest == TRACEBACK or is_frame(rest)
    return rest if fits and _alike(f"{line} "[: len(prefix)], prefix, record) else None


def _alike(head: str, prefix: str, record: Record) -> bool:
    """The time moves on from line to line."""
    first, second = (text.encode(errors="replace").translate(_DIGITS) for text in (head, prefix))
    return first == second and record.tag in head
