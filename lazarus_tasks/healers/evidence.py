"""What a restart would destroy: the last log lines, the processes' figures and their stacks."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from lazarus_tasks import process
from lazarus_tasks.healers import figures, logs

LOG_TAIL = 8 * 1024
_WITHIN = 1.9
_MOST_DUMPS = 6


class Collection:
    """Everything is gathered side by side, and what is not ready in time is left out."""

    def __init__(self) -> None:
        self._deadline = time.monotonic() + _WITHIN
        self._texts: dict[str, str] = {}
        self._threads: list[threading.Thread] = []

    def add(self, name: str, read: Callable[[], str | None]) -> None:
        """`read` may add more."""

        def keep() -> None:
            try:
                text = read()
            except Exception as error:
                text = f"(could not be read: {error})"
            if text and text.strip():
                self._texts[name] = text

        thread = threading.Thread(target=keep, daemon=True)
        with suppress(RuntimeError):
            thread.start()
            self._threads.append(thread)

    def run(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> str:
        left = round(max(self._deadline - time.monotonic() - 0.1, 0.01), 2)
        done = process.run(argv, timeout=left, cwd=cwd, env=env)
        text = logs.whole_lines(done.stdout) + logs.whole_lines(done.stderr)
        ending = done.problem or f"exited {done.code}"
        return text if done.ok else f"{text}\n({argv[0]} {ending})".lstrip()

    def finish(self) -> dict[str, str]:
        for thread in self._threads:
            thread.join(max(self._deadline - time.monotonic(), 0))
        return dict(sorted(self._texts.copy().items()))

    def add_processes(
        self, tree: list[psutil.Process], dump: Sequence[str] | None, cwd: Path, env: dict[str, str]
    ) -> None:
        self.add("processes", partial(figures.table, tree))
        if dump:
            pid = {"LAZARUS_PID": str(tree[0].pid)} if tree else {}
            return self.add("stacks", partial(self.run, dump, cwd, env | pid))
        path = os.pathsep.join([env.get("PATH", os.defpath), str(Path(sys.executable).parent)])
        dumps = [(member, argv) for member in tree if (argv := _dump_command(member, path))]
        for member, argv in dumps[:_MOST_DUMPS]:
            self.add(f"stacks of pid {member.pid}", partial(self.run, argv, cwd, env))
        return None


def _dump_command(member: psutil.Process, path: str) -> list[str] | None:
    try:
        program = Path(member.exe()).name
    except psutil.Error:
        return None
    if program.startswith("python") and (spy := shutil.which("py-spy", path=path)):
        return [spy, "dump", "--nonblocking", "--pid", str(member.pid)]
    if program == "java" and (jcmd := shutil.which("jcmd", path=path)):
        return [jcmd, str(member.pid), "Thread.print"]
    return None
