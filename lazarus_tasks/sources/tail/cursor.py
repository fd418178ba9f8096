"""A place in one file, which stays with the file when it is renamed, copied or zipped."""

import gzip
import os
import socket
import time
import zlib
from contextlib import suppress
from hashlib import sha256
from io import BufferedIOBase
from pathlib import Path

from pydantic import BaseModel

from lazarus_tasks.sources.logs.lines import codec_of
from lazarus_tasks.sources.logs.stream import CHUNK, GZIP
from lazarus_tasks.sources.tail.feed import Feed, Item

_HEAD = 1024
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile)


class Bookmark(BaseModel):
    # Tells this file from the others that have had its name. Event ids are made from it.
    key: str
    inode: int
    offset: int = 0
    line: int = 1
    codec: str | None = None
    # A digest of the first bytes, since inodes are reused and copies get new ones.
    head: str = sha256().hexdigest()


class Content:
    """An open file, unzipped if need be."""

    def __init__(self, path: Path) -> None:
        self._raw = path.open("rb")
        self.inode = os.fstat(self._raw.fileno()).st_ino
        self.zipped = self.peek(0, 2) == GZIP
        self.stream: BufferedIOBase = gzip.GzipFile(fileobj=self._raw) if self.zipped else self._raw

    @property
    def changed_at(self) -> float:
        return os.fstat(self._raw.fileno()).st_mtime

    def peek(self, offset: int, size: int) -> bytes:
        return os.pread(self._raw.fileno(), size, offset)

    def seek_if_same(self, offset: int, digest: str) -> bytes | None:
        """The first bytes, if they have this digest and the file reaches the offset."""
        with suppress(*_DAMAGE):
            head = self.stream.read(min(offset, _HEAD))
            if sha256(head).hexdigest() == digest:
                self.stream.seek(max(offset - 1, 0))
                return head if not offset or self.stream.read(1) else None
        return None

    def close(self) -> None:
        self._raw.close()


class Cursor:
    def __init__(self, content: Content, mark: Bookmark, head: bytes = b"") -> None:
        self.content = content
        self._mark = mark
        self._feed = Feed(mark.key, mark.codec, mark.offset, mark.line)
        self._position = mark.offset
        self._head = head
        self._recent = content.peek(mark.offset - len(head), len(head))
        self._damage: str | None = None
        self.at_end = False
        self.active_at = time.monotonic()

    @classmethod
    def at_start(cls, content: Content, path: Path, generation: int) -> "Cursor":
        key = f"{socket.gethostname()} {path} {content.inode} {generation}"
        return cls(content, Bookmark(key=sha256(os.fsencode(key)).hexdigest(), inode=content.inode))

    def skipped_to_end(self) -> "Cursor":
        """After the last whole line. Lines are counted so that complaints can name theirs."""
        head = self.content.peek(0, _HEAD)
        if self.content.zipped or len(head) < 4:
            return self
        codec = codec_of(head)
        newline = "\n".encode(codec)
        at, offset, line = 0, 0, 1
        size = os.fstat(self.content.stream.fileno()).st_size
        while at < size and (data := self.content.peek(at, min(16 * CHUNK, size - at))):
            if (last := data.rfind(newline)) >= 0:
                offset = (at + last + len(newline)) // len(newline) * len(newline)
                line += data.count(newline)
            at += len(data)
        self.content.stream.seek(offset)
        mark = self._mark.model_copy(update={"offset": offset, "line": line, "codec": codec})
        return Cursor(self.content, mark, head[:offset])

    @property
    def bookmark(self) -> Bookmark:
        offset, line = self._feed.resume_at
        return Bookmark(
            key=self._mark.key,
            inode=self.content.inode,
            offset=offset,
            line=line,
            codec=self._feed.codec,
            head=sha256(self._head[:offset]).hexdigest(),
        )

    @property
    def truncated(self) -> bool:
        """By content, as the file may already have grown past its old size."""
        if self.content.zipped:
            return False
        size = len(self._recent)
        return self.content.peek(self._position - size, size) != self._recent

    def is_in(self, other: Content) -> bool:
        """Whether the other file is this one, or a copy of it."""
        if other.inode == self.content.inode:
            return True
        found = other.seek_if_same(self._position, sha256(self._head).hexdigest())
        other.stream.seek(0)
        return bool(found)

    def move_to(self, copy: Content) -> bool:
        """Go on in this file instead, if it is a copy of what was being read."""
        if copy.seek_if_same(self._position, sha256(self._head).hexdigest()) is None:
            return False
        self.content.close()
        self.content = copy
        return True

    def read(self) -> list[Item]:
        try:
            data = b"" if self._damage else self.content.stream.read1(CHUNK)
        except _DAMAGE as error:
            data, self._damage = b"", f"the gzip data is cut off or damaged here ({error})"
        self.at_end = not data
        if data:
            self.active_at = time.monotonic()
            self._position += len(data)
            self._head += data[: _HEAD - len(self._head)]
            self._recent = (self._recent + data)[-_HEAD:]
        return self._feed.push(data)

    def finish(self) -> list[Item]:
        return self._feed.finish(self._damage)
