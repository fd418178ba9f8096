"""Which lines of one program's output belong to one event."""

import re
from collections import deque
from dataclasses import dataclass
from datetime import datetime

from lazarus_tasks.model.event import RAISED_FROM
from lazarus_tasks.sources.logs.envelopes import Envelope
from lazarus_tasks.sources.logs.formats import read_header
from lazarus_tasks.sources.logs.formats.text import java_place, split_time
from lazarus_tasks.sources.logs.levels import SERIOUS, at_least_crash, worded
from lazarus_tasks.sources.logs.lines import Line
from lazarus_tasks.sources.logs.prefixes import after_header, after_tag, prefix_of
from lazarus_tasks.sources.logs.record import RawEvent, Record, Unreadable, joined
from lazarus_tasks.sources.logs.traces import TRACEBACK, State, Trace, continues

_MAX_LOOSE = 30
# What people write around a log that they have saved: comments and Markdown's fences.
_REMARK = re.compile(r"#(?!\d)|//|(?:```|~~~)[\w`~ -]*+$")
_TROUBLE = re.compile(r"(?i)fail|error|exception|retry|could not|cannot|unable|timed out|ignor|:$")


@dataclass(slots=True)
class Entry:
    """A place in the output. Entries leave in the order in which they began, once closed."""

    first: Line
    last: Line
    envelope: Envelope
    record: Record | None = None
    trace: Trace | None = None
    # Whether it began with a logger's header, not with bare output.
    headed: bool = False
    # That header, which some loggers repeat before each line.
    prefix: str = ""
    closed: bool = False
    # None after closing if it became part of an earlier entry.
    result: RawEvent | Unreadable | None = None


class Assembler:
    """Holds the open entries of one origin, and appends each new one to the shared queue."""

    def __init__(self, queue: deque[Entry]) -> None:
        self._queue = queue
        self.current: Entry | None = None
        # The record just before the current trace, which may turn out to have logged it.
        self._lead: Entry | None = None
        # Bare lines after the current entry: the rest of its message, or other output.
        self._loose: list[Entry] = []
        self._place: Record | None = None

    @property
    def reach(self) -> int:
        """The offset at which the open entries end."""
        return max((entry.last.end for entry in (self.current, *self._loose) if entry), default=0)

    def feed(self, text: str, line: Line, envelope: Envelope, now: datetime) -> None:
        current = self.current
        trace = current.trace if current else None
        if current and current.prefix and self._repeats_header(current, text, line):
            return
        # Process managers put a time before each line of a trace.
        if current and trace and trace.state is not State.BODY:
            rest = split_time(text, now)[1]
            if rest and trace.claims(rest):
                self._absorb(current, line, interrupted=True)
                return
        if text[0] in " \t":
            self._bare(text, line, envelope)
        elif record := self._header(text, now):
            prefix = prefix_of(text, record)
            self.start(record, line, envelope).prefix = prefix
        elif place := java_place(text, now):
            self.close()
            self._place = place
            self.current = self._enter(line, envelope, place)
        elif not _is_remark(text, envelope, trace):
            time, rest = split_time(text, now)
            envelope.time = envelope.time or time
            if rest.strip():
                self._bare(rest, line, envelope)

    def start(self, record: Record, line: Line, envelope: Envelope) -> Entry:
        first = line
        if self._place and self.current and self.current.record is self._place and not record.time:
            record.time, record.context = self._place.time, self._place.context
            first, self.current.record = self.current.first, None
        self.close()
        entry = self.current = self._enter(line, envelope, record)
        entry.first, entry.headed = first, True
        if record.message.endswith(TRACEBACK):
            record.message = record.message.removesuffix(TRACEBACK)
            entry.trace = Trace.opened_by(TRACEBACK)
        return entry

    def extend(self, texts: list[str], line: Line) -> None:
        """Add lines that are known to belong to the current entry."""
        if not self.current:
            return
        trace = self._absorb(self.current, line)
        for text in texts:
            if text == TRACEBACK and trace.state is State.BODY:
                trace.state = State.PYTHON_CHAIN
            if not (trace.claims(text) or trace.expects(text)):
                trace.add(text)

    def close(self) -> None:
        current, lead = self.current, self._lead
        if current is None:
            return
        if lead and _logged(lead, current):
            lead.trace, lead.last = _merged(lead.trace, current.trace), current.last
            current.closed, current, lead = True, lead, None
        if self._loose and current.headed and current.record and current.record.wraps:
            last = self._loose[-1]
            if bool(last.envelope.time) == bool(current.envelope.time) and not _apart(
                current, last
            ):
                self._absorb(current, last.last)
        if lead:
            _finish(lead)
        _finish(current)
        for entry in self._loose:
            _finish(entry)
        self.current = self._lead = self._place = None
        self._loose = []

    def _repeats_header(self, entry: Entry, text: str, line: Line) -> bool:
        """Take a line that has the entry's header again, if it is part of that entry."""
        record, trace = entry.record, entry.trace
        assert record
        tagged = after_tag(text, entry.prefix, record)
        rest = after_header(text, entry.prefix, record, trace) if tagged is None else tagged
        if rest is None:
            return False
        if not rest.strip():
            pass
        elif not (record.message or trace):
            record.message = rest
        elif rest == TRACEBACK and not trace:
            entry.trace = Trace.opened_by(rest)
        elif not (trace and (trace.claims(rest) or trace.expects(rest))):
            if tagged is None and not continues(rest):
                return False
            self._absorb(entry, line).add(rest)
        entry.last = line
        return True

    def _header(self, text: str, now: datetime) -> Record | None:
        # V8's last words are a trace, though they begin like a level.
        return None if text.startswith("FATAL ERROR: ") else read_header(text, now)

    def _bare(self, text: str, line: Line, envelope: Envelope) -> None:
        current = self.current
        trace = current.trace if current else None
        if current and trace and trace.expects(text):
            current.last = line
        elif opened := Trace.opened_by(text):
            self._open(opened, line, envelope)
        elif current and continues(text) and not (trace and trace.state is State.ENDED):
            self._absorb(current, line).add(text)
        elif current and len(self._loose) < _MAX_LOOSE and _may_run_on(current):
            self._loose.append(self._enter(line, envelope, Record(text)))
        else:
            self.close()
            self.current = self._enter(line, envelope, Record(text))

    def _open(self, trace: Trace, line: Line, envelope: Envelope) -> None:
        current = self.current
        entry = Entry(line, line, envelope, Record(""), trace)
        if current and _may_lead(current, trace) and not _apart(current, entry):
            if self._loose:
                self._absorb(current, self._loose[-1].last)
            self._lead = current
        else:
            self.close()
        self.current = entry
        self._queue.append(entry)

    def _absorb(self, entry: Entry, line: Line, interrupted: bool = False) -> Trace:
        """The entry goes on to this line, so the loose lines in between were its own."""
        trace = entry.trace = entry.trace or Trace()
        for loose in self._loose:
            if loose.record and not interrupted:
                trace.keep(loose.record.message)
                loose.closed = True
            else:
                _finish(loose)  # other output, written into the middle of a trace
        self._loose = []
        entry.last = line
        return trace

    def _enter(self, line: Line, envelope: Envelope, record: Record) -> Entry:
        entry = Entry(line, line, envelope, record)
        self._queue.append(entry)
        return entry


def _is_remark(text: str, envelope: Envelope, trace: Trace | None) -> bool:
    if envelope.origin or envelope.time or (trace and trace.wants_source):
        return False
    return bool(_REMARK.match(text)) and not Trace.opened_by(text)


def _may_run_on(entry: Entry) -> bool:
    if entry.trace and (entry.trace.after_frame or entry.trace.state in (State.ENDED, State.GO)):
        return False
    if entry.headed:
        return bool(entry.record and entry.record.severity not in ("INFO", "DEBUG"))
    return bool(entry.trace and entry.trace.kind)


def _may_lead(entry: Entry, trace: Trace) -> bool:
    if not entry.record or (entry.trace and (entry.trace.framed or entry.trace.kind)):
        return False
    if trace.summary.startswith("Received signal"):
        return entry.record.severity == "CRITICAL"  # Chromium aborts after a FATAL line
    # The other kinds are printed by the runtime itself, never through a logger.
    return trace.kind in ("python", "remote", "exception")


def _logged(lead: Entry, traced: Entry) -> bool:
    """Whether the lead printed this trace, or merely came before it."""
    record, trace = lead.record, traced.trace
    assert record and trace
    qualified = "." in trace.summary.partition(":")[0]
    if not (trace.framed or qualified or trace.is_fatal):
        return False
    severity = record.severity or lead.envelope.severity or worded(record.message)
    if severity in SERIOUS:
        return True
    if not lead.headed or trace.reached_top:
        return False
    if severity == "WARN" and (qualified or trace.kind != "exception"):
        return True
    return severity != "INFO" and bool(_TROUBLE.search(record.message[:500]))


def _apart(earlier: Entry, later: Entry) -> bool:
    """A logger writes a record and its trace at once, so a collector stamps them alike."""
    first, second = earlier.envelope.time, later.envelope.time
    if not (first and second):
        return False
    precise = first.microsecond or second.microsecond
    return (second - first).total_seconds() > (0.25 if precise else 1)


def _merged(before: Trace | None, trace: Trace | None) -> Trace | None:
    if not (before and trace):
        return trace
    for line in trace.lines:
        before.keep(line)
    before.summary, before.framed = trace.summary, trace.framed
    return before


def _finish(entry: Entry) -> None:
    entry.closed = True
    record, trace, envelope = entry.record, entry.trace, entry.envelope
    if record is None:
        return
    if trace:
        _add_trace(record, trace, entry.headed)
        if not record.severity and trace.is_failure:
            critical = trace.is_fatal or envelope.severity == "CRITICAL"
            record.severity = "CRITICAL" if critical else "ERROR"
    severity = record.severity or envelope.severity or worded(record.message)
    record.severity = at_least_crash(severity, record.message)
    if record.severity != severity:
        record.context = {RAISED_FROM: severity, **record.context}
    entry.result = enveloped(record, envelope)


def _add_trace(record: Record, trace: Trace, headed: bool) -> None:
    lines = trace.lines
    if headed and not record.message and not trace.kind and lines:
        # .NET's console logger: the scopes and then the message follow the header, indented.
        lines = [line.removeprefix(" " * 6) for line in lines if not line.startswith("      => ")]
        record.message = lines.pop(0) if lines and lines[0] != trace.summary else ""
    record.message = joined(record.message, trace.summary) or (lines[0] if lines else "")
    if lines != [record.message]:
        record.stack = "\n".join([record.stack, *lines] if record.stack else lines)


def enveloped(record: Record, envelope: Envelope) -> RawEvent:
    # A collector's time has a zone and a year, which the program's own may lack.
    record.time = envelope.time or record.time
    if envelope.component or envelope.instance:
        record.name("component", envelope.component)
        record.name("instance", envelope.instance)
    return record.event()
