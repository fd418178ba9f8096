"""A target's log files."""

import os
from pathlib import Path


def tail(log: Path, size: int, start: int = 0) -> str:
    """The whole lines in its last `size` bytes, from `start` on. Empty if it cannot be read."""
    try:
        # Opening a pipe would wait for a writer.
        if not log.is_file():
            return ""
        with log.open("rb") as file:
            begin = max(start, file.seek(0, os.SEEK_END) - size)
            file.seek(begin)
            text = file.read(size)
    except OSError:
        return ""
    # A secret that is cut in two would not be recognised.
    return (text.partition(b"\n")[2] if begin > start else text).decode(errors="replace")
