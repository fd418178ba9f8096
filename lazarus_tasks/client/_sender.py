"""The background thread that carries reports to Lazarus, or to the spool while it is away."""

import atexit
import os
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue

from . import _spool
from ._http import Server, log

MAX_QUEUED_BYTES = 16 * 1024 * 1024
EXIT_WAIT = 2.0
_BATCH_EVENTS = 500
_BATCH_BYTES = 1024 * 1024
_MAX_SIGNALS = 1000
# A late heartbeat would vouch for a process that may have died since.
_SIGNAL_LIFE = 60.0
_MAX_PAUSE = 10.0


class Sender:
    """Serves one process: a forked child makes its own, so it inherits no lock and no report."""

    def __init__(self, server: Server, spool: _spool.Spool) -> None:
        self.pid = os.getpid()
        self.dropped = 0
        # Tells this process's heartbeat and listener threads to end.
        self.stopping = threading.Event()
        self._server, self._spool = server, spool
        # Re-entrant, like SimpleQueue: a signal handler or a __del__ may report during a report.
        self._lock = threading.RLock()
        self._wakeups: SimpleQueue[None] = SimpleQueue()
        self._events: deque[bytes] = deque()
        self._queued_bytes = 0
        self._in_flight: list[bytes] = []
        self._signals: deque[tuple[float, bytes]] = deque(maxlen=_MAX_SIGNALS)
        self._flushes: deque[SimpleQueue[bool]] = deque()
        self._warned: dict[str, float] = {}
        self._closed = False
        atexit.register(self.close)
        # A multiprocessing child leaves through os._exit, and runs only that module's finalizers.
        if util := sys.modules.get("multiprocessing.util"):
            util.Finalize(None, self.close, exitpriority=0)
        try:
            threading.Thread(target=self._run, name="lazarus-sender", daemon=True).start()
        except RuntimeError:  # out of threads, or the interpreter is shutting down
            self._closed = True

    def add_event(self, line: bytes) -> None:
        with self._lock:
            if self._queued_bytes + len(line) > MAX_QUEUED_BYTES:
                self.dropped += 1
                return
            self._queued_bytes += len(line)
            self._events.append(line)
        if self._closed:
            self._spool_queue()
        self._wake()

    def add_signal(self, line: bytes) -> None:
        self._signals.append((time.monotonic(), line))
        self._wake()

    def flush(self, timeout: float) -> bool:
        if self._closed:
            return False
        answer: SimpleQueue[bool] = SimpleQueue()
        self._flushes.append(answer)
        self._wakeups.put(None)
        try:
            return answer.get(timeout=max(timeout, 0))
        except Empty:
            return False

    def close(self, timeout: float = EXIT_WAIT) -> None:
        if self._closed or self.pid != os.getpid():
            return
        self.stopping.set()
        self.flush(timeout)
        self._closed = True
        self._wakeups.put(None)
        atexit.unregister(self.close)
        # The thread may be stuck on a server that does not answer. Ids make a second copy harmless.
        if stuck := self._in_flight:
            self._write(stuck)
        self._spool_queue()

    def _wake(self) -> None:
        if self._wakeups.empty():
            self._wakeups.put(None)

    def _run(self) -> None:
        pause = retry_at = 0.0
        while not self._closed:
            flushes = [self._flushes.popleft() for _ in range(len(self._flushes))]
            delivered = False
            try:
                if flushes or time.monotonic() >= retry_at:
                    delivered = self._send_all()
                    pause = 0 if delivered else min(max(pause * 2, 0.5), _MAX_PAUSE)
                    retry_at = time.monotonic() + pause
                if not delivered:
                    self._spool_queue()
            except Exception as error:
                self._warn("Could not send to Lazarus: %r", error)
            for answer in flushes:
                answer.put(delivered)
            self._rest(delivered)

    def _rest(self, delivered: bool) -> None:
        # In an outage, gather half a second's events into one file rather than one file each.
        until = time.monotonic() + 0.5
        with suppress(Empty):
            # Even when idle, look now and then for what another process has left in the spool.
            self._wakeups.get(timeout=30 if delivered else 0.5)
            while not (delivered or self._flushes or self._closed):
                if self._queued_bytes > _BATCH_BYTES or time.monotonic() >= until:
                    break
                self._wakeups.get(timeout=max(until - time.monotonic(), 0))

    def _send_all(self) -> bool:
        """What is happening now goes before the backlog, and between its batches."""
        backlog = deque(self._spool.files())
        while self._send_signals() and self._send_queue():
            if self._closed or not (backlog or self._events):
                return True
            lines: list[bytes] = []
            paths, size, damaged = [], 0, 0
            while backlog and len(lines) < _BATCH_EVENTS and size < _BATCH_BYTES:
                paths.append(backlog.popleft())
                whole, broken = _spool.read(paths[-1])
                damaged += broken
                lines += whole
                size += sum(map(len, whole))
            if not self._post("/ingest", lines):
                break
            for path in paths:
                path.unlink(missing_ok=True)
            self._drop(damaged, "their spool file is damaged")
        return False

    def _send_signals(self) -> bool:
        taken = [self._signals.popleft() for _ in range(len(self._signals))]
        fresh = [(at, line) for at, line in taken if time.monotonic() - at < _SIGNAL_LIFE]
        if self._post("/signals", [line for _, line in fresh]):
            return True
        self._signals.extendleft(reversed(fresh))
        return False

    def _send_queue(self) -> bool:
        with self._lock:
            batch = self._in_flight = self._take()
        sent = self._post("/ingest", batch)
        with self._lock:
            self._in_flight = []
            if not sent and not self._closed:
                self._put_back(batch)
        return sent

    def _post(self, path: str, lines: list[bytes]) -> bool:
        """False when it is worth sending these again later."""
        if not lines:
            return True
        reply = self._server.ask("POST", path, b"[" + b",".join(lines) + b"]")
        if reply.status == 413 and len(lines) > 1:
            half = len(lines) // 2
            return self._post(path, lines[:half]) and self._post(path, lines[half:])
        if reply.status in (400, 413):
            self._drop(len(lines), reply.problem)
        elif not reply.ok:
            self._warn("Lazarus is not taking reports (%s); they will be sent later", reply.problem)
            return False
        elif rejected := reply.body.get("rejected"):
            self._drop(len(rejected), str(rejected[0].get("error")))
        return True

    def _take(self) -> list[bytes]:
        batch: list[bytes] = []
        with self._lock:
            floor = self._queued_bytes - _BATCH_BYTES
            while self._events and len(batch) < _BATCH_EVENTS and self._queued_bytes > floor:
                batch.append(self._events.popleft())
                self._queued_bytes -= len(batch[-1])
        return batch

    def _put_back(self, batch: list[bytes]) -> None:
        with self._lock:
            self._events.extendleft(reversed(batch))
            self._queued_bytes += sum(map(len, batch))

    def _spool_queue(self) -> None:
        while batch := self._take():
            if not self._write(batch):
                # A full disk is one of the things to report, so these wait in memory.
                self._put_back(batch)
                return

    def _write(self, batch: list[bytes]) -> bool:
        try:
            self._spool.write(batch)
            self._drop(self._spool.trim(), "the spool is full")
        except OSError as error:
            self._warn(
                "Cannot spool events (%s); set LAZARUS_SPOOL_DIR to a writable folder", error
            )
            return False
        return True

    def _drop(self, count: int, why: str) -> None:
        if count:
            with self._lock:
                self.dropped += count
            self._warn("Dropped %d reports to Lazarus: %s", count, why)

    def _warn(self, message: str, *values: object) -> None:
        """Once a minute for each kind of trouble."""
        if time.monotonic() >= self._warned.get(message, 0):
            self._warned[message] = time.monotonic() + 60
            with suppress(Exception):
                log.warning(message, *values)
