"""Events that wait on disk for Lazarus to return: JSON Lines files, one a batch, oldest first.

Processes share the folder without a lock. Two may send the same file, which is harmless because
every event has an id. `lazarus tail` uses this spool too.
"""

import hashlib
import json
import os
import time
import uuid
from contextlib import suppress
from pathlib import Path

MAX_BYTES = 64 * 1024 * 1024
_BLOCK = 4096  # what even the smallest file takes on disk


def folder_for(root: str | os.PathLike[str] | None, url: str) -> Path:
    """One for each server, so that staging's events are never sent to production."""
    name = hashlib.sha256(url.encode(errors="replace")).hexdigest()[:16]
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    chosen = root or os.environ.get("LAZARUS_SPOOL_DIR") or Path(state, "lazarus", "spool")
    return Path(chosen, name)


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with suppress(OSError):  # the application may change directory later
            self.folder = folder.absolute()

    def write(self, lines: list[bytes]) -> Path:
        """When this returns, the lines are on disk. Raises OSError."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._require_own_folder()
        path = self.folder / f"{time.time_ns():020}-{uuid.uuid4().hex[:8]}.part"
        try:
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(b"\n".join(lines))
                file.flush()
                os.fsync(file.fileno())
            return path.replace(path.with_suffix(".jsonl"))
        finally:
            path.unlink(missing_ok=True)

    def files(self) -> list[Path]:
        try:
            self._require_own_folder()
            return [*sorted(self.folder.glob("*.json")), *sorted(self.folder.glob("*.jsonl"))]
        except OSError:
            return []

    def _require_own_folder(self) -> None:
        """Events may hold secrets, and they lead to restarts: nobody else reads or adds any."""
        status = self.folder.stat()
        if not hasattr(os, "geteuid"):
            return
        if status.st_uid != os.geteuid():
            raise PermissionError(f"{self.folder} belongs to another user")
        if status.st_mode & 0o077:
            self.folder.chmod(0o700)

    def trim(self) -> int:
        """Returns how many older events had to go to make room."""
        room, dropped = MAX_BYTES, 0
        for path in sorted([*self.files(), *self.folder.glob("*.part")], reverse=True):
            with suppress(OSError):  # another process has sent it meanwhile
                room -= max(path.stat().st_size, _BLOCK)
                if room < 0:
                    dropped += len(path.read_bytes().splitlines())
                    path.unlink()
        return dropped


def read(path: Path) -> tuple[list[bytes], int]:
    """A file's events, and how many of its lines are damaged, as after a power cut."""
    try:
        lines = path.read_bytes().splitlines()
    except FileNotFoundError:
        return [], 0
    whole = [line for line in lines if _is_json(line)]
    # The first release of `lazarus tail` wrote each batch as one JSON list.
    if path.suffix == ".json" and whole and isinstance(batch := json.loads(whole[0]), list):
        return [json.dumps(item).encode() for item in batch], 0
    return whole, len(lines) - len(whole)


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return True
