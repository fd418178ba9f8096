"""Standard input that can be sent again."""

import os
import select
import stat
import threading
from contextlib import suppress

_MOST = 64 * 1024 * 1024
_PATIENCE = 2.0


class Recorder:
    """Lets the first run read our standard input as it comes, and keeps a copy."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._offset: int | None = None
        self._pump: threading.Thread | None = None
        try:
            mode = os.fstat(0).st_mode
        except OSError:
            return
        if stat.S_ISREG(mode):
            self._offset = os.lseek(0, 0, os.SEEK_CUR)
        elif stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
            source, (reader, writer) = os.dup(0), os.pipe()
            os.dup2(reader, 0)
            os.close(reader)
            self._pump = threading.Thread(target=self._copy, args=(source, writer), daemon=True)
            self._pump.start()

    def replay(self) -> bytes | None:
        """All of the input, or None if it is too large or has not ended. A terminal gives none."""
        if self._offset is not None:
            size = max(os.fstat(0).st_size - self._offset, 0)
            return os.pread(0, size, self._offset) if size <= _MOST else None
        if self._pump is None:
            return b""
        with open(os.devnull) as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), 0)
        # CI runners leave a pipe open and never write to it.
        self._pump.join(_PATIENCE if self._kept else 0.2)
        unfinished = self._pump.is_alive() and self._kept
        return None if unfinished or len(self._kept) > _MOST else bytes(self._kept)

    def _copy(self, source: int, writer: int) -> None:
        read_by_script = True
        with suppress(OSError):
            while read_by_script or len(self._kept) <= _MOST:
                select.select([source], [], [])
                if not (chunk := os.read(source, 65_536)):
                    break
                if len(self._kept) <= _MOST:
                    self._kept += chunk
                try:
                    while chunk and read_by_script:
                        chunk = chunk[os.write(writer, chunk) :]
                except BrokenPipeError:
                    read_by_script = False
        os.close(writer)
