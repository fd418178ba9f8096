"""A target's log files."""

import glob
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.process import KEPT_OUTPUT

_SNIFFED = 8192
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")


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


def whole_lines(output: str) -> str:
    """A command's output, without a first line that was cut, perhaps in the middle of a secret."""
    return output.partition("\n")[2] if len(output.encode()) >= KEPT_OUTPUT else output


def matching(patterns: Iterable[Path]) -> list[Path]:
    """The files that these paths or `*` patterns name, the last written first."""
    found = {}
    for pattern in patterns:
        for file in (pattern, *map(Path, glob.glob(str(pattern)))):  # noqa: PTH207
            with suppress(OSError):
                if file.is_file():
                    found[file] = file.stat().st_mtime
    return sorted(found, key=found.__getitem__, reverse=True)


def trim(log: Path, keep: int) -> int:
    """Keep its last lines, in the same file, which its writer has open. Returns the bytes freed.

    A link, or a file that is not text, is left as it is: it may be something other than a log.
    """
    if log.is_symlink():
        return 0
    try:
        handle = os.open(log, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK)
        with os.fdopen(handle, "r+b", buffering=0) as file:
            before = os.fstat(handle)
            if before.st_nlink != 1 or before.st_size <= keep:
                return 0
            # A writer that does not append leaves a hole where the file was cut before.
            last = os.pread(handle, keep, before.st_size - keep).strip(b"\0")
            if b"\0" in last[-_SNIFFED:] or log.suffix in _COMPRESSED:
                return 0
            # Written over the start, which needs no free space, with what has come since.
            file.write(last.partition(b"\n")[2] or last)
            file.write(os.pread(handle, keep, before.st_size))
            file.truncate()
            return max(before.st_blocks - os.fstat(handle).st_blocks, 0) * 512
    except OSError as error:
        raise LazarusError(f"{log} cannot be trimmed: {error.strerror}") from None
