"""A script's output and signals, while it runs under Lazarus."""

import os
import select
import signal
import sys
import time
from contextlib import suppress
from types import FrameType
from typing import Any, Self

import typer

from lazarus_tasks import process
from lazarus_tasks.cli.output import plain
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.repair.run.options import Options
from lazarus_tasks.repair.run.script import NoSuchScript
from lazarus_tasks.repair.run.stdin import Recorder

_GRACE = 5.0


class Terminal:
    """Passes output and signals through, and turns what goes wrong into an exit code."""

    def __init__(self, quiet: bool = False, keep_stdout: bool = False) -> None:
        """With `keep_stdout`, standard output is ours, and the script's goes to standard error."""
        self._keep_stdout = keep_stdout
        self._quiet = quiet
        self._child = 0
        self._stopped_by = signal.SIGINT
        self._mid_line = False

    def __enter__(self) -> Self:
        for stop in process.STOP_SIGNALS:
            # `nohup` has asked for one to be ignored.
            if signal.getsignal(stop) is not signal.SIG_IGN:
                signal.signal(stop, self._stop)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, KeyboardInterrupt):
            raise typer.Exit(128 + self._stopped_by)
        if isinstance(error, NoSuchScript):
            self.note(str(error))
            raise typer.Exit(2)
        if isinstance(error, Exception) and not isinstance(error, LazarusError | typer.Exit):
            import traceback

            self.note(redact("".join(["unexpected error\n", *traceback.format_exception(error)])))
            raise typer.Exit(3)

    def options(self, **chosen: Any) -> Options:
        return Options(
            replay=Recorder().replay,
            on_note=self.note,
            on_start=self._started,
            on_output=None if self._quiet else self._write,
            **chosen,
        )

    def note(self, text: str) -> None:
        start, self._mid_line = "\n" * self._mid_line, False
        print(f"{start}lazarus: {plain(text)}", file=sys.stderr, flush=True)

    def _started(self, pid: int) -> None:
        self._child = pid

    def _write(self, stream: int, chunk: bytes) -> None:
        stream = 2 if self._keep_stdout else stream
        if stream == 2:
            self._mid_line = not chunk.endswith(b"\n")
        try:
            while chunk:
                select.select([], [stream], [])
                with suppress(BlockingIOError):
                    chunk = chunk[os.write(stream, chunk) :]
        except BrokenPipeError:
            # The reader has had enough, as `head` has. That is no fault of the script's.
            self._stop(signal.SIGPIPE)

    def _stop(self, number: int, _: FrameType | None = None) -> None:
        """The script hears of it first, and has a moment to clear up."""
        self._stopped_by = signal.Signals(number)
        if self._child_runs():
            heard = self._stopped_by if number in process.STOP_SIGNALS else signal.SIGTERM
            process.kill_group(self._child, heard)
            deadline = time.monotonic() + _GRACE
            while self._child_runs() and time.monotonic() < deadline:
                time.sleep(0.02)
            process.kill_group(self._child)
        raise KeyboardInterrupt

    def _child_runs(self) -> bool:
        return bool(self._child) and _is_our_live_child(self._child)


def _is_our_live_child(pid: int) -> bool:
    import psutil

    with suppress(psutil.Error):
        child = psutil.Process(pid)
        return child.ppid() == os.getpid() and child.status() != psutil.STATUS_ZOMBIE
    return False
