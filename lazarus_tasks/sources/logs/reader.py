"""Lines in, events out, in the order in which they began."""

from collections import deque
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from lazarus_tasks.model.text import uncoloured
from lazarus_tasks.sources.events import MAX_DEPTH, BadEvent, parse_json, storable
from lazarus_tasks.sources.logs import envelopes
from lazarus_tasks.sources.logs.assembly import Assembler, Entry, enveloped
from lazarus_tasks.sources.logs.documents import OPENING, Document
from lazarus_tasks.sources.logs.envelopes import Envelope
from lazarus_tasks.sources.logs.formats import read_header, read_object
from lazarus_tasks.sources.logs.lines import MAX_LINE, Line
from lazarus_tasks.sources.logs.record import BadRecord, RawEvent, Record, Unreadable, excerpt

# How many later records may wait behind one that could still be continued.
_MAX_WAITING = 500
_NO_ENVELOPE = Envelope("")


class Found(NamedTuple):
    item: RawEvent | Unreadable
    first: Line
    last: Line


class Reader:
    """`now` gives the zone, year and day to times that lack them."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        self._queue: deque[Entry] = deque()
        self._origins: dict[str, Assembler] = {}
        self._partial: dict[str, tuple[Entry, list[str]]] = {}
        self._document: tuple[Document, Line] | None = None
        self._mid_line = False
        self._last = Line("", 1, 0, 0)

    @property
    def held_from(self) -> Line | None:
        """The first line of the earliest record that has not been given out."""
        if self._queue:
            return self._queue[0].first
        return self._document[1] if self._document else None

    def feed(self, line: Line) -> None:
        self._last = line
        mid_line, self._mid_line = self._mid_line, not line.whole
        text = line.text.rstrip("\r\n\x1a")
        if not mid_line:
            # NULs fill the gap that a writer leaves when its file is truncated under it.
            text = uncoloured(text).lstrip("\ufeff\0")
            if not text or text.isspace():
                self._mid_line = False
                return
            if self._document and self._document[0].interrupted_by(text):
                self._abandon_document()
        if self._document:
            self._feed_document(text, line)
        elif not mid_line and not self._json(text, line):
            text = text.replace("\xa0", " ")  # as in a log that was copied from a web page
            self._wrapped(envelopes.from_text(text, self.now) or Envelope(text), line)

    def settle(self, offset: int) -> None:
        """Close the records that nothing after this offset has continued."""
        for origin, assembler in list(self._origins.items()):
            if assembler.reach <= offset:
                self._close(origin)

    def flush(self) -> None:
        """The input has ended."""
        for origin in list(self._partial):
            self._force(origin)
        if self._document:
            self._abandon_document()
        self.settle(self._last.end)

    def ready(self) -> Iterator[Found]:
        queue = self._queue
        while queue:
            entry = queue[0]
            if not entry.closed:
                if len(queue) <= _MAX_WAITING:
                    return
                self._force(entry.envelope.origin)
            queue.popleft()
            if entry.result is not None:
                yield Found(entry.result, entry.first, entry.last)

    def _force(self, origin: str) -> None:
        if origin in self._partial:
            self._wrapped(Envelope("", origin), self._last)
        self._close(origin)

    def _close(self, origin: str) -> None:
        if assembler := self._origins.pop(origin, None):
            assembler.close()

    def _json(self, text: str, line: Line) -> bool:
        """Whether the line was JSON of its own, and not part of some text record."""
        if not OPENING.match(text):
            return False
        assembler = self._origins.get("")
        current = assembler.current if assembler else None
        body = text.strip()
        if current and (text[0] in " \t" or (current.trace and current.trace.wants_source)):
            return False
        if current and (current.headed or current.trace) and body[:2] != '{"':
            return False
        if body[0] == "{" and body[-1] == "}" and line.whole:
            try:
                self._object(_parse(body), line, line)
                return True
            except BadRecord as error:
                if current and current.headed and not isinstance(error, _NotJson):
                    return False  # such as the body of a response, printed below the message
                if "}{" not in body.replace(" ", "").replace(",", ""):
                    self._put(Unreadable(line.number, str(error), excerpt(body)), line, line)
                    return True
        self._close("")
        self._document = Document(), line
        self._feed_document(text, line)
        if self._document and line.whole and body[0] == "{" and body[-1] not in ",{[":
            self._abandon_document()
        return True

    def _feed_document(self, text: str, line: Line) -> None:
        assert self._document
        document, first = self._document
        for piece in document.feed(text, line.number, line.whole):
            if isinstance(piece, Unreadable):
                self._put(piece, first, line)
                continue
            number, body = piece
            try:
                self._object(_parse(body), first, line)
            except BadRecord as error:
                shown = excerpt(" ".join(body[:1000].split()))
                self._put(Unreadable(number, str(error), shown), first, line)
        if line.whole and not document.open:
            self._document = None

    def _abandon_document(self) -> None:
        assert self._document
        (document, first), self._document = self._document, None
        self._put(document.abandon(self._last.number), first, first)

    def _object(self, data: dict[str, Any], first: Line, last: Line) -> None:
        if envelope := envelopes.from_json(data, self.now):
            self._wrapped(envelope, first)
        else:
            self._structured(data, _NO_ENVELOPE, first, last)

    def _structured(
        self, data: dict[str, Any], envelope: Envelope, first: Line, last: Line
    ) -> None:
        found = read_object(data, self.now)
        if isinstance(found, Record):
            found = enveloped(found, envelope)
        elif envelope.component and "component" not in found:
            found["component"] = envelope.component[:256]
        self._close(envelope.origin)
        self._put(found, first, last)

    def _wrapped(self, envelope: Envelope, line: Line) -> None:
        if envelope.partial or envelope.origin in self._partial:
            if not (whole := self._rejoin(envelope, line)):
                return
            envelope, line = whole
        text = uncoloured(envelope.text).rstrip()
        if not text:
            return
        if envelope.origin or envelope.time:
            if text.startswith('{"') and text[-1] == "}":
                try:
                    self._structured(_parse(text), envelope, line, line)
                    return
                except BadRecord:
                    pass  # still a line that the program printed
            if "\n" in text:
                self._block(text, envelope, line)
                return
        self._assembler(envelope.origin).feed(text, line, envelope, self.now)

    def _block(self, text: str, envelope: Envelope, line: Line) -> None:
        """A collector took these lines as one message, so they are one event."""
        first, *rest = (part.rstrip() for part in text.split("\n") if part.strip())
        assembler = self._assembler(envelope.origin)
        if record := read_header(first, self.now):
            assembler.start(record, line, envelope)
        else:
            assembler.close()
            assembler.feed(first, line, envelope, self.now)
        assembler.extend(rest, line)
        self._close(envelope.origin)

    def _rejoin(self, envelope: Envelope, line: Line) -> tuple[Envelope, Line] | None:
        if envelope.origin not in self._partial:
            # A placeholder, so that a reader that stops now knows to come back to this line.
            self._partial[envelope.origin] = Entry(line, line, envelope), []
            self._queue.append(self._partial[envelope.origin][0])
        holder, parts = self._partial[envelope.origin]
        if len(parts) * len(holder.envelope.text) < MAX_LINE and len(parts) < 1000:
            parts.append(envelope.text)
        if envelope.partial:
            return None
        del self._partial[envelope.origin]
        holder.closed, holder.envelope.text = True, "".join(parts)
        return holder.envelope, holder.first._replace(end=line.end)

    def _assembler(self, origin: str) -> Assembler:
        if origin not in self._origins:
            if len(self._origins) > 2 * _MAX_WAITING:
                self._origins = {key: one for key, one in self._origins.items() if one.current}
            self._origins[origin] = Assembler(self._queue)
        return self._origins[origin]

    def _put(self, item: RawEvent | Unreadable, first: Line, last: Line) -> None:
        self._queue.append(Entry(first, last, _NO_ENVELOPE, closed=True, result=item))


class _NotJson(BadRecord):
    pass


def _parse(body: str) -> dict[str, Any]:
    try:
        data: dict[str, Any] = parse_json(body)
    except BadEvent as error:
        raise _NotJson(str(error).removeprefix("body: ").partition("; send")[0]) from None
    if body.count("{") + body.count("[") > MAX_DEPTH - 2:
        try:
            storable(data, depth=1)
        except BadEvent as error:
            raise BadRecord(str(error)) from None
    return data
