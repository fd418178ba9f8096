"""The last good copy of a file, and the other places where a good version may be."""

import hashlib
import json
import os
from pathlib import Path

from lazarus_tasks.healers import undo
from lazarus_tasks.repair.files import Access
from lazarus_tasks.settings.home import write_private


def backup(path: Path) -> Path:
    return path.with_name(f"{path.name}.bak")


def last_good(path: Path, state_dir: Path) -> Path:
    """Named after the path, so that a target pointed elsewhere does not get the old file."""
    return state_dir / f"last-good-{hashlib.sha256(bytes(path)).hexdigest()[:12]}"


def save(path: Path, state_dir: Path, data: bytes) -> None:
    copy, access = last_good(path, state_dir), json.dumps(Access.of(path)).encode()
    for file, wanted in ((copy.with_suffix(".access"), access), (copy, data)):
        if undo.contents(file) != wanted:
            write_private(file, wanted)


def sources(path: Path, state_dir: Path, template: Path | None) -> dict[str, Path]:
    """Best first, by the names that a person is told."""
    found = {"its last good copy": last_good(path, state_dir), str(backup(path)): backup(path)}
    return found | ({f"the template {template}": template} if template else {})


def access(path: Path, state_dir: Path, source: Path) -> Access:
    """For a file that is gone: as it was saved, else the source's mode and the folder's owner."""
    if known := undo.contents(last_good(path, state_dir).with_suffix(".access")):
        return Access(*json.loads(known))
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    owner = Access.of(folder)[1:] if os.geteuid() == 0 else (-1, -1)
    return Access(Access.of(source).mode | 0o200, *owner)
