"""Lock files that name their owner's process."""

import fcntl
import re
from pathlib import Path

import psutil

_NAME = re.compile(r"(?i)(^|[._-])(lock|lck|pid)(file)?$")


def owner(path: Path) -> int | None:
    """None unless it is named like a lock and holds a process id, and nothing else."""
    try:
        if not _NAME.search(path.name) or not path.is_file() or path.stat().st_size > 32:
            return None
        found = re.fullmatch(rb"\s*([1-9]\d{0,8})\s*", path.read_bytes())
    except OSError:
        return None
    return int(found[1]) if found else None


def is_live(path: Path) -> bool:
    """Its owner runs, or a process that it started still holds the file."""
    if (pid := owner(path)) is None:
        return False
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return True
    return bool(psutil.pid_exists(pid))
