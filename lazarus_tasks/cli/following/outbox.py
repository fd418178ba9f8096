"""Sending reports, and keeping them on disk while the server is away."""

import json
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lazarus_tasks.cli.following.selection import Report
from lazarus_tasks.cli.output import complain, console
from lazarus_tasks.cli.remote import Remote, Unreachable, object_in
from lazarus_tasks.model.base import ulid
from lazarus_tasks.settings.home import write_private

MAX_SPOOL = 1 << 30
_BATCH = 500
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 10.0


class Outbox:
    def __init__(self, spool: Path, find_server: Callable[[], Remote]) -> None:
        self.spool = spool
        # Asked each time: `lazarus up` may start later, or come back on another port.
        self._find_server = find_server
        self._batches = deque((path, _size(path)) for path in sorted(spool.glob("*.json")))
        self._bytes = sum(size for _, size in self._batches)
        self._retry_at = self._pause = 0.0
        self._problem = ""
        self._in_request = False
        self.sent = self.rejected = 0

    @property
    def waiting(self) -> bool:
        return bool(self._batches)

    @property
    def full(self) -> bool:
        return self._bytes >= MAX_SPOOL

    def put(self, reports: list[Report]) -> None:
        """When this returns, each report is with the server, on disk, or named as rejected."""
        for at in range(0, len(reports), _BATCH):
            batch = reports[at : at + _BATCH]
            if self._batches or not self._try(batch):
                path, data = self.spool / f"{ulid()}.json", json.dumps(batch).encode()
                write_private(path, data)
                self._batches.append((path, len(data)))
                self._bytes += len(data)
                if self.full:
                    complain(f"{self.spool} is full. Reading pauses until the server is back.")

    def send_oldest(self, even_if_early: bool = False) -> bool:
        """Whether a spooled batch left."""
        if not self._batches or not (even_if_early or time.monotonic() >= self._retry_at):
            return False
        path, size = self._batches[0]
        try:
            if not self._try([Report(*pair) for pair in json.loads(path.read_bytes())]):
                return False
            path.unlink()
        except FileNotFoundError:
            pass  # another `tail` with this data directory sent it
        except (ValueError, TypeError):
            complain(f"{path} is damaged. It is kept as {path.rename(path.with_suffix('.bad'))}.")
        self._batches.popleft()
        self._bytes -= size
        return True

    def interrupt(self) -> None:
        """For a signal handler: give up on a request, whose reports are then spooled."""
        if self._in_request:
            self._in_request = False
            raise Unreachable("Stopped before the server answered.")

    def _try(self, batch: list[Report]) -> bool:
        try:
            self._send(batch)
        except Unreachable as error:
            if self._problem != str(error):
                self._problem = str(error)
                complain(f"{error} Events wait in {self.spool}.")
            self._pause = min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE)
            self._retry_at = time.monotonic() + self._pause
            return False
        if self._problem:
            console(stderr=True).print("The server takes events again.")
        self._problem, self._pause = "", 0
        return True

    def _send(self, batch: list[Report]) -> None:
        status, answer = self._post(batch)
        rejected = answer.get("rejected")
        if status in (202, 400) and isinstance(rejected, list):
            for one in rejected:
                self._reject(batch[one["index"]], one["error"])
            self.sent += len(batch) - len(rejected)
        elif status == 413 and len(batch) > 1:
            self._send(batch[: len(batch) // 2])
            self._send(batch[len(batch) // 2 :])
        elif status == 413:
            self._reject(batch[0], answer.get("error", "it is too large"))
        else:
            # A wrong token or address is no fault of the events, so they are kept.
            reason = str(answer.get("error", "is it a Lazarus server?")).rstrip(".")
            raise Unreachable(f"The server answered {status}: {reason}.")

    def _post(self, batch: list[Report]) -> tuple[int, dict[str, Any]]:
        server = self._find_server()
        try:
            self._in_request = True
            response = server.request("POST", "/ingest", [report.event for report in batch])
        finally:
            self._in_request = False
        return response.status_code, object_in(response) or {}

    def _reject(self, report: Report, reason: str) -> None:
        self.rejected += 1
        complain(f"{report.where}: rejected: {reason}")


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
