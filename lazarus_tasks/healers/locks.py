"""Taking turns at what no lease covers."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lazarus_tasks.healers.base import HealError


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """Without `wait`, raises BlockingIOError while another has it."""
    try:
        handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise HealError(f"cannot open {folder}: {error.strerror}") from None
    try:
        fcntl.flock(handle, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(handle)
