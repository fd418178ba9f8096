"""One run of bytes, parsed as it arrives."""

import time
from datetime import datetime
from typing import NamedTuple

from lazarus_tasks.sources.logs.lines import Splitter
from lazarus_tasks.sources.logs.reader import Reader
from lazarus_tasks.sources.logs.record import RawEvent, Unreadable

# A trace is over when nothing has continued it for this long, in seconds.
QUIET = 1.0


class Item(NamedTuple):
    record: RawEvent | Unreadable
    line: int
    # The same whenever this record is read again, and unlike that of any other.
    place: str


class Feed:
    def __init__(self, key: str, codec: str | None = None, offset: int = 0, line: int = 1) -> None:
        self._key = key
        self._splitter = Splitter(codec, offset, line)
        self._reader = Reader(_local_now())
        # Reading again from this offset and line misses no record and begins inside none.
        self.resume_at = offset, line
        self._reach = offset
        self._previous = -1, 0
        self._seen = time.monotonic(), offset

    @property
    def codec(self) -> str | None:
        return self._splitter.codec

    def push(self, data: bytes) -> list[Item]:
        """Call it with no data too, so that a trace that has gone quiet comes out."""
        self._reader.now = _local_now()
        for line in self._splitter.feed(data):
            self._reader.feed(line)
        then, offset = self._seen
        if time.monotonic() - then >= QUIET:
            self._reader.settle(offset)
            self._seen = time.monotonic(), self._splitter.offset
        return self._ready()

    def finish(self, damage: str | None = None) -> list[Item]:
        for line in self._splitter.finish():
            self._reader.feed(line)
        self._reader.flush()
        last = self._splitter.number
        return self._ready() + ([Item(Unreadable(last, damage, ""), last, "")] if damage else [])

    def _ready(self) -> list[Item]:
        items = []
        for record, first, last in self._reader.ready():
            # The elements of a JSON array all begin where the array does.
            start, count = self._previous
            self._previous = first.start, count + 1 if start == first.start else 0
            self._reach = max(self._reach, last.end)
            items.append(Item(record, first.number, f"{self._key} {self._previous}"))
        held = self._reader.held_from
        at = (held.start, held.number) if held else (self._splitter.offset, self._splitter.number)
        if at[0] >= self._reach:
            self.resume_at = at
        return items


def _local_now() -> datetime:
    """A time with no zone was written by a program on this machine."""
    return datetime.now().astimezone()
