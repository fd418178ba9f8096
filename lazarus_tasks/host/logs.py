"""Follow the `logs` of this host's targets."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lazarus_tasks.healers import Healer, logs
from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.model.enums import Severity
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.sources.tail.files import FollowedFile
from lazarus_tasks.sources.tail.selection import Report, Selection

log = logging.getLogger("lazarus")
_LOOK_EVERY = 2.0
_MOST_A_TARGET = 20
# A pattern may fit the older copies of a log, whose lines have been read under its first name.
_ROTATED = re.compile(r"([._-]\d[\d_.T-]*|\.(old|gz|bz2|xz|zst|zip))$")


class Logs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[tuple[str, Path], FollowedFile] = {}
        self._patterns: set[tuple[str, Path]] = set()
        self._inodes: set[tuple[int, int]] = set()
        self._troubles: set[str] = set()
        self._next_look = 0.0

    @property
    def busy(self) -> bool:
        return any(file.busy for file in self._files.values())

    def read(self, settings: Settings) -> list[Report]:
        reports = []
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _LOOK_EVERY
            self._find_files(settings)
        selection = Selection(settings, Severity.ERROR, {})
        for (target, _), file in self._files.items():
            for where, event in selection.reports(file.read(), file.name, target):
                # Or a line that has waited in the spool would pass for a new one.
                timed = {"occurredAt": utcnow().isoformat()} | event
                reports.append(Report(where, {"kind": "log", "target": target, "event": timed}))
        return reports

    def save(self) -> None:
        """Once what was read is with the server or in the spool."""
        for file in self._files.values():
            # A line that is sent again after a restart has the same id.
            with suppress(OSError):
                file.save()

    def _find_files(self, settings: Settings) -> None:
        wanted, patterns, inodes = {}, set(), set()
        for name, target in settings.targets.items():
            # With `each`, nothing says which instance a line is about.
            for pattern in target.logs if isinstance(target, Healer) and not target.each else ():
                patterns.add((name, pattern))
                for path in _files_of(pattern):
                    inodes.add(inode := _inode(path))
                    is_new = (name, pattern) in self._patterns and inode not in self._inodes
                    wanted[name, path] = is_new
        self._patterns, self._inodes = patterns, inodes
        self._files = {key: file for key, file in self._files.items() if key in wanted}
        for name, path in wanted.keys() - self._files.keys():
            try:
                (folder := self._folder / name).mkdir(parents=True, exist_ok=True, mode=0o700)
                self._files[name, path] = FollowedFile(path, folder, wanted[name, path], once=False)
            except (OSError, LazarusError) as error:
                if (said := f"{name}: {path} is not followed: {error}") not in self._troubles:
                    self._troubles.add(said)
                    log.warning("%s", said)


def _files_of(pattern: Path) -> Iterator[Path]:
    if not any(char in str(pattern) for char in "*?["):
        # One that is not there yet is waited for. Opening a pipe would wait for its writer.
        yield from [pattern] if pattern.is_file() or not pattern.exists() else []
    else:
        current = [path for path in logs.matching([pattern]) if not _ROTATED.search(path.name)]
        yield from current[:_MOST_A_TARGET]


def _inode(path: Path) -> tuple[int, int]:
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return 0, 0
