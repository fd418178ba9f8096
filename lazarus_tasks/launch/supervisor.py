"""Keep a set of processes running, and stop them in order.

Python parts are forked from this process, which has already imported them: they start at once and
share its memory. So it must never start a thread or open a connection of its own.
"""

import gc
import json
import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil
from setproctitle import setproctitle

from lazarus_tasks import process
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.settings.home import write_private

log = logging.getLogger("lazarus.up")
_STEADY_AFTER, _LONGEST_PAUSE = 5, 4


@dataclass
class Child:
    name: str
    run: Callable[[], object]
    # Lower layers are stopped later: the stores outlive the workers.
    layer: int = 1
    patience: float = 10
    pid: int = 0
    started: float = 0
    pause: float = 0
    restart_at: float = 0


def fork(name: str, run: Callable[[], object]) -> int:
    """In a session of its own, so that Ctrl-C reaches only the supervisor."""
    sys.stdout.flush()
    sys.stderr.flush()
    gc.freeze()
    if pid := os.fork():
        return pid
    code = 1
    try:
        os.setsid()
        for number in process.STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        setproctitle(f"lazarus {name}")
        run()
        code = 0
    except SystemExit as leaving:
        code = leaving.code if isinstance(leaving.code, int) else 0
    except LazarusError as error:
        print(error, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(code)


class Supervisor:
    """With a `record` file, a successor clears up after a crash. Without, children end with us."""

    def __init__(self, record: Path | None = None) -> None:
        self.children: list[Child] = []
        self.stopping = False
        self._record, self._recorded = record, True
        for number in process.STOP_SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN or number == signal.SIGINT:
                signal.signal(number, lambda *_: setattr(self, "stopping", True))

    def clear_up(self) -> None:
        """End what a crashed predecessor left running."""
        if self._record is None or not self._record.exists():
            return
        left = [
            e
            for e in json.loads(self._record.read_text())
            if e.get("boot") == process.boot_id() and process.is_running(e["pid"], e["since"])
        ]
        for layer in sorted({entry["layer"] for entry in left}, reverse=True):
            _end([(entry["pid"], 10.0) for entry in left if entry["layer"] == layer])
        self._record.unlink()

    def start(self, children: Sequence[Child]) -> None:
        self.children += children
        for child in children:
            self._launch(child)

    def dead(self) -> list[Child]:
        """Those that have ended since the last call."""
        ended = []
        for child in self.children:
            if child.pid and (status := os.waitpid(child.pid, os.WNOHANG))[0]:
                code = os.waitstatus_to_exitcode(status[1])
                log.warning("%s (pid %d) ended with status %d", child.name, child.pid, code)
                process.kill_group(child.pid)
                steady = time.monotonic() - child.started > _STEADY_AFTER
                child.pause = 0 if steady else min(max(2 * child.pause, 0.25), _LONGEST_PAUSE)
                child.pid, child.restart_at = 0, time.monotonic() + child.pause
                ended.append(child)
        return ended

    def keep_running(self, meanwhile: Callable[[], object] = lambda: None) -> None:
        while not self.stopping:
            self.dead()
            meanwhile()
            self._write_record()
            for child in self.children:
                if not child.pid and time.monotonic() >= child.restart_at:
                    log.info("Starting %s again", child.name)
                    self._launch(child)
            time.sleep(0.2)

    def stop(self) -> None:
        for layer in sorted({child.layer for child in self.children}, reverse=True):
            _end([(c.pid, c.patience) for c in self.children if c.pid and c.layer == layer])
        if self._record:
            self._record.unlink(missing_ok=True)

    def _launch(self, child: Child) -> None:
        run = child.run if self._record else partial(_while_alive, os.getpid(), child.run)
        child.pid, child.started = fork(child.name, run), time.monotonic()
        self._recorded = False
        self._write_record()

    def _write_record(self) -> None:
        if self._recorded or self._record is None:
            return
        running = [
            {"name": c.name, "pid": c.pid, "since": process.started_at(c.pid), "layer": c.layer}
            | {"boot": process.boot_id()}
            for c in self.children
            if c.pid
        ]
        # A full disk must not stop the restarts. The record is written once there is room.
        with suppress(OSError):
            write_private(self._record, json.dumps(running, indent=2).encode())
            self._recorded = True


def _while_alive(parent: int, run: Callable[[], object]) -> None:
    def mind() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=mind, daemon=True).start()
    run()


def _end(pids: list[tuple[int, float]]) -> None:
    """Ask, wait, then kill each one's group. Targets have sessions of their own, and are spared."""
    asked = time.monotonic()
    for pid, _ in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
            os.kill(pid, signal.SIGCONT)
    for pid, patience in pids:
        while process.started_at(pid) is not None and time.monotonic() - asked < patience:
            time.sleep(0.02)
        process.kill_group(pid)
        with suppress(psutil.Error):
            if psutil.Process(pid).ppid() == os.getpid() or process.started_at(pid) is not None:
                psutil.Process(pid).wait(5)
