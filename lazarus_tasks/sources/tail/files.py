"""Following one path through rotation, truncation and restarts."""

import fcntl
import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from pydantic import BaseModel, ValidationError

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.settings.home import write_private
from lazarus_tasks.sources.tail.cursor import Bookmark, Content, Cursor
from lazarus_tasks.sources.tail.feed import Item

log = logging.getLogger(__name__)

# A program goes on writing to a renamed file until it is told to reopen its log. In seconds.
_ROTATION_GRACE = 30
_ROTATED = r"(?:[._-]\d[\d_.T-]{0,40}|\.old)"


class Progress(BaseModel):
    generation: int = 0
    # Oldest first. The last one is the file that had the path.
    bookmarks: list[Bookmark] = []


class FollowedFile:
    def __init__(self, path: Path, folder: Path, from_start: bool, once: bool) -> None:
        self.name = str(path)
        self.stem = Path(re.sub(rf"{_ROTATED}?(?:\.gz)?$", "", path.name) or path.name).stem
        self.busy = self.ended = False
        self._path, self._once = path.absolute(), once
        self._state = folder / f"{sha256(os.fsencode(self._path)).hexdigest()[:24]}.json"
        self._lock = self._state.with_suffix(".lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LazarusError(f"Another `lazarus tail` follows {path}. Stop it first.") from None
        self._rotated: list[Cursor] = []
        self._current: Cursor | None = None
        self._problem = ""
        self._saved = self._load()
        self._generation = self._saved.generation if self._saved else 0
        if self._saved:
            self._resume(self._saved.bookmarks)
        elif (first := self._open()) and not (from_start or once):
            self._current = first.skipped_to_end()
        else:
            self._current = first
        self.save()

    def read(self) -> list[Item]:
        items = self._notice_rotation()
        self._current = self._current or self._open()
        self.busy = False
        for cursor in self._cursors:
            if cursor is not self._current and cursor.truncated:
                cursor.at_end, cursor.active_at = True, -_ROTATION_GRACE
            else:
                items += cursor.read()
            if not cursor.at_end:
                self.busy = True
                return items  # older files first
            idle = time.monotonic() - cursor.active_at
            if cursor is not self._current and idle >= _ROTATION_GRACE:
                items += cursor.finish()
                cursor.content.close()
                self._rotated.remove(cursor)
        if self._once:
            self.ended = True
            items += [item for cursor in self._cursors for item in cursor.finish()]
            self._rotated = self._rotated if self._current is None else []
        return items

    def stop(self) -> list[Item]:
        """What is half read stays in the file, after the bookmark."""
        return []

    def save(self) -> None:
        """Call it only once all that `read` returned is safe elsewhere."""
        marks = [cursor.bookmark for cursor in self._cursors]
        progress = Progress(generation=self._generation, bookmarks=marks)
        if progress != self._saved:
            write_private(self._state, progress.model_dump_json().encode())
            self._saved = progress

    @property
    def _cursors(self) -> list[Cursor]:
        return [*self._rotated, self._current] if self._current else [*self._rotated]

    def _load(self) -> Progress | None:
        try:
            return Progress.model_validate_json(self._state.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            raise LazarusError(
                f"{self._state} is damaged, so where {self.name} was left is unknown. "
                "Delete it, and pass --from-start to send the whole file again."
            ) from None

    def _open(self) -> Cursor | None:
        try:
            content = Content(self._path)
        except OSError as error:
            if self._problem != str(error):
                self._problem = str(error)
                log.warning("%s: %s. Waiting until it can be read.", self.name, error.strerror)
            return None
        self._problem = ""
        for cursor in self._rotated:
            if cursor.content.inode == content.inode:  # it was moved away and back
                content.close()
                self._rotated.remove(cursor)
                return cursor
        return self._begin(content)

    def _begin(self, content: Content) -> Cursor:
        self._generation += 1
        return Cursor.at_start(content, self._path, self._generation)

    def _notice_rotation(self) -> list[Item]:
        if not (cursor := self._current):
            return []
        if cursor.truncated:
            self._current = None
            for copy in _opened(self._siblings()[::-1]):
                if cursor.move_to(copy):
                    self._rotated.append(cursor)
                    return []
                copy.close()
            cursor.content.close()
            return cursor.finish()
        with suppress(OSError):
            if self._path.stat().st_ino == cursor.content.inode:
                return []
        cursor.active_at = time.monotonic()
        self._rotated.append(cursor)
        self._current = None
        self._catch_up(cursor.content.changed_at)
        return []

    def _catch_up(self, since: float) -> None:
        """Take on the files that came and went while nobody looked."""
        known = list(self._rotated)
        for content in _opened(self._siblings()):
            if content.changed_at > since and not any(one.is_in(content) for one in known):
                self._rotated.append(self._begin(content))
            else:
                content.close()

    def _resume(self, bookmarks: list[Bookmark]) -> None:
        stopped_at = self._state.stat().st_mtime
        candidates = [*self._siblings(), self._path]
        for mark in bookmarks:
            if not (found := _find(mark, candidates)):
                if mark is bookmarks[-1]:
                    log.warning(
                        "%s was replaced after line %s; starting over.", self.name, mark.line - 1
                    )
                continue
            path, cursor = found
            candidates.remove(path)
            if path == self._path:
                self._current = cursor
            else:
                self._rotated.append(cursor)
                stopped_at = max(stopped_at, cursor.content.changed_at)
        if bookmarks and not self._current:
            self._catch_up(stopped_at)

    def _siblings(self) -> list[Path]:
        """Files named as rotated copies are (app.log.1, app.log-20260131.gz), oldest first."""
        stem, suffix = re.escape(self._path.stem), re.escape(self._path.suffix)
        rotated = re.compile(rf"{stem}(?:{suffix}{_ROTATED}|{_ROTATED}{suffix})(?:\.gz)?")
        try:
            found = [path for path in self._path.parent.iterdir() if rotated.fullmatch(path.name)]
        except OSError:
            return []
        return sorted((path for path in found if path.is_file()), key=_changed_at)


def _find(mark: Bookmark, candidates: list[Path]) -> tuple[Path, Cursor] | None:
    # The very file if it is still there, else a copy. With nothing read, any file would pass.
    for same_inode in (True, False) if mark.offset else (True,):
        for path in reversed(candidates):
            for content in _opened([path]):
                if (content.inode == mark.inode) == same_inode:
                    head = content.seek_if_same(mark.offset, mark.head)
                    if head is not None:
                        return path, Cursor(content, mark, head)
                content.close()
    return None


def _opened(paths: list[Path]) -> Iterator[Content]:
    for path in paths:
        with suppress(OSError):
            yield Content(path)


def _changed_at(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0
