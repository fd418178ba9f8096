"""What the host must know after a restart: its changes, snapshots, releases and selections."""

import hashlib
import json
import logging
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from lazarus_tasks.settings.home import write_private

log = logging.getLogger("lazarus")


class Journal:
    """A full disk must not stop the remedy for it, so what cannot be written is kept in memory.

    That is safe, since it is the server that lets each change be claimed only once.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unwritten: dict[Path, Any] = {}

    def get(self, kind: str, key: str) -> Any:
        if (path := self._path(kind, key)) in self._unwritten:
            return self._unwritten[path]
        with suppress(OSError, ValueError):
            return json.loads(path.read_bytes())
        return None

    def put(self, kind: str, key: str, value: Any) -> None:
        path = self._path(kind, key)
        try:
            write_private(path, json.dumps(value).encode())
            self._unwritten.pop(path, None)
        except OSError as error:
            self._unwritten[path] = value
            log.warning("%s cannot be written: %s", path.parent, error.strerror)

    def forget_older(self, kind: str, age: timedelta) -> None:
        for path in (self._folder / kind).glob("*"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > age.total_seconds():
                    path.unlink()

    def _path(self, kind: str, key: str) -> Path:
        return self._folder / kind / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
