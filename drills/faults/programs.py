"""The programs that a rig keeps running, and waiting for them."""

import signal
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

import httpx
import psutil
import redis
from pymongo.errors import PyMongoError

STORE_ERRORS = (redis.RedisError, PyMongoError)


def until(condition: Callable[[], object], seconds: float, pause: float = 0.1) -> bool:
    """A store or a server that does not answer counts as not yet."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(*STORE_ERRORS, httpx.TransportError):
            if condition():
                return True
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)


class Program:
    def __init__(
        self,
        folder: Path,
        env: Mapping[str, str],
        *args: str,
        name: str = "",
        machine: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self._folder, self._env, self._args, self._machine = folder, env, args, machine
        # The pid and the exit status of each earlier run.
        self.ends: list[tuple[int, int]] = []
        self.log = folder / f"{name or args[0]}.log"
        self._start()

    def _start(self) -> None:
        with self._machine(), self.log.open("ab") as log:
            self._read, self._ready = log.tell(), False
            command = [sys.executable, "-m", "lazarus_tasks", *self._args]
            self.process = psutil.Popen(
                command,
                cwd=self._folder,
                env=self._env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def keep_running(self) -> None:
        if (code := self.process.poll()) is not None:
            self.ends.append((self.process.pid, code))
            self._start()

    def is_ready(self) -> bool:
        """For `up`, which says so."""
        if not self._ready:
            with self.log.open("rb") as log:
                log.seek(self._read)
                self._ready = b"Lazarus is ready" in log.read()
        return self._ready and is_alive(self.process)

    def family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return [self.process, *self.process.children(recursive=True)]
        return []


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def send(processes: Iterable[psutil.Process], how: signal.Signals) -> bool:
    struck = False
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(how)
            struck = True
    return struck
