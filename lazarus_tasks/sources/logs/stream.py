"""Reading a whole stream, plain or gzipped."""

import zlib
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import BinaryIO

from lazarus_tasks.sources.logs.lines import Splitter
from lazarus_tasks.sources.logs.reader import Reader
from lazarus_tasks.sources.logs.record import RawEvent, Unreadable

CHUNK = 1 << 16
GZIP = b"\x1f\x8b"
_OTHER_ARCHIVES = {
    b"PK\x03\x04": "zip",
    b"\xfd7zXZ\0": "xz",
    b"(\xb5/\xfd": "zstd",
    b"BZh91AY": "bzip2",
    b"LPKSHHRH": "binary journal",
}


class Damaged(Exception):
    """The rest of the stream cannot be read. The message says why."""


def read_stream(stream: BinaryIO, now: datetime) -> Iterator[RawEvent | Unreadable]:
    """Every record, as an event in the wire format. Times without a zone are in that of `now`."""
    splitter, reader = Splitter(), Reader(now)
    damage = None
    try:
        for chunk in chunks(stream):
            for line in splitter.feed(chunk):
                reader.feed(line)
                for found in reader.ready():
                    yield found.item
    except Damaged as error:
        damage = str(error)
    for line in splitter.finish():
        reader.feed(line)
    reader.flush()
    yield from (found.item for found in reader.ready())
    if damage:
        yield Unreadable(splitter.number, damage, "")


def chunks(stream: BinaryIO) -> Iterator[bytes]:
    """The content, unzipped if need be, as soon as a pipe has any."""
    read = getattr(stream, "read1", stream.read)
    head = b""
    while len(head) < 8 and b"\n" not in head and (more := read(CHUNK)):
        head += more
    for magic, kind in _OTHER_ARCHIVES.items():
        if head.startswith(magic):
            raise Damaged(f"is a {kind} file; convert it to text and pipe that in")
    raw = chain([head], iter(lambda: read(CHUNK), b""))
    yield from _unzipped(raw) if head.startswith(GZIP) else raw


def _unzipped(raw: Iterator[bytes]) -> Iterator[bytes]:
    # Not the gzip module: it waits for full buffers on a pipe.
    member = None
    for data in raw:
        while data := data if member else data.lstrip(b"\0"):
            member = member or zlib.decompressobj(wbits=31)
            try:
                yield member.decompress(data, CHUNK)
            except zlib.error as error:
                raise Damaged(f"the gzip data is damaged from here on ({error})") from None
            data = member.unused_data if member.eof else member.unconsumed_tail
            member = None if member.eof else member
    if member:
        yield member.flush()
        raise Damaged("the gzip data is cut off here")
