"""Bytes into lines that know their place, however the bytes are encoded and chunked."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from lazarus_tasks.model.text import decode, encoding_of

MAX_LINE = 1 << 20
# NULs fill the gap that a writer leaves when its file is truncated under it.
_HOLE = re.compile(rb"\A\0{4,}")


class Line(NamedTuple):
    text: str
    number: int
    start: int
    end: int
    # False for each piece but the last of a line longer than MAX_LINE.
    whole: bool = True


def codec_of(head: bytes) -> str:
    return encoding_of(_HOLE.sub(b"", head))


class Splitter:
    def __init__(self, codec: str | None = None, offset: int = 0, number: int = 1) -> None:
        self.codec = codec
        self.offset = offset
        self.number = number
        self._rest = bytearray()

    def feed(self, data: bytes) -> Iterator[Line]:
        self._rest += data
        # A NUL may be the second half of a UTF-16 line end.
        ended = b"\n" in data or b"\r" in data or data[:1] == b"\0"
        if len(self._rest) >= 4 and (ended or len(self._rest) > MAX_LINE):
            yield from self._lines(final=False)

    def finish(self) -> Iterator[Line]:
        return self._lines(final=True)

    def _lines(self, final: bool) -> Iterator[Line]:
        data = bytes(self._rest)
        if not data:
            return
        codec = self.codec = self.codec or codec_of(data)
        newline = "\n".encode(codec)
        pieces = data.splitlines(keepends=True) if codec == "utf-8" else _split_wide(data, codec)
        # A last CR waits too: its LF may be in the next chunk.
        done = final or (pieces[-1].endswith(newline) and not len(pieces[-1]) % len(newline))
        rest = b"" if done else pieces.pop()
        for piece in pieces:
            yield self._line(piece, codec, whole=True)
        if len(rest) > MAX_LINE:
            cut = _boundary(rest, codec)
            yield self._line(rest[:cut], codec, whole=False)
            rest = rest[cut:]
        self._rest = bytearray(rest)

    def _line(self, piece: bytes, codec: str, whole: bool) -> Line:
        text = decode(piece, codec)
        line = Line(text, self.number, self.offset, self.offset + len(piece), whole)
        self.offset = line.end
        self.number += whole
        return line


def _split_wide(data: bytes, codec: str) -> list[bytes]:
    cr, lf = (re.escape(end.encode(codec)) for end in "\r\n")
    unit = b"." * len("\n".encode(codec))
    pattern = b"(?s)(?:%b)*?(?:%b%b|%b|%b)|.+" % (unit, cr, lf, lf, cr)
    return re.findall(pattern, data)


def _boundary(data: bytes, codec: str) -> int:
    """Near the end, and not inside a character."""
    cut = len(data) // 4 * 4 - 4
    decoder = codecs.getincrementaldecoder(codec)("ignore")
    decoder.decode(data[cut - 8 : cut])
    return cut - len(decoder.getstate()[0])
