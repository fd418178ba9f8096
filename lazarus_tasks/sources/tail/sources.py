"""From the command line's arguments to things that can be followed."""

import stat
from hashlib import sha256
from pathlib import Path

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.settings.home import Home
from lazarus_tasks.sources.tail.files import FollowedFile
from lazarus_tasks.sources.tail.pipes import FollowedPipe

Source = FollowedFile | FollowedPipe


def state_folder(home: Home, url: str | None) -> Path:
    """One for each server, so that what was read for one is never sent to another."""
    url = (url or "").rstrip("/")
    folder = home.path / "tail" / (sha256(url.encode()).hexdigest()[:16] if url else "local")
    try:
        home.path.mkdir(parents=True, exist_ok=True, mode=0o700)
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise LazarusError(
            f"Cannot keep progress in {folder}: {error.strerror}. Pass a writable --data-dir."
        ) from None
    return folder


def open_sources(names: list[str], folder: Path, from_start: bool, once: bool) -> list[Source]:
    unique = {name if name == "-" else Path(name).absolute(): name for name in names}
    return [_open(name, folder, from_start, once) for name in unique.values()]


def _open(name: str, folder: Path, from_start: bool, once: bool) -> Source:
    if name == "-":
        return FollowedPipe(0, "stdin", "stdin")
    path = Path(name)
    try:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise LazarusError(f"{name} is a folder. Name its files, such as {path / '*.log'}.")
        if not stat.S_ISREG(mode):
            return FollowedPipe(name, name, path.stem)
        path.open("rb").close()
    except OSError as error:
        if once or not isinstance(error, FileNotFoundError):
            raise LazarusError(
                f"Cannot read {name}: {error.strerror}. Check the path and its permissions."
            ) from None
    return FollowedFile(path, folder, from_start, once)
