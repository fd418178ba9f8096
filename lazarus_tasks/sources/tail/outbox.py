"""Sending reports, and keeping them on disk while the server is away."""

import json
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from lazarus_tasks.client import _spool
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.sources.logs.record import RawEvent
from lazarus_tasks.sources.tail.selection import Report

log = logging.getLogger(__name__)

MAX_SPOOL = 1 << 30
_BATCH = 500
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 10.0

# Sends events to /ingest, and gives the status and the body of the answer.
Post = Callable[[list[RawEvent]], tuple[int, dict[str, Any]]]


class Undelivered(LazarusError):
    """The server did not take the events, through no fault of theirs."""


class Outbox:
    def __init__(self, folder: Path, post: Post) -> None:
        self.spool = _spool.Spool(folder)
        self._request = post
        self._batches = deque((path, _size(path)) for path in self.spool.files())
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
                path = self.spool.write([json.dumps(report).encode() for report in batch])
                self._batches.append((path, size := _size(path)))
                self._bytes += size
                if self.full:
                    log.warning(
                        "%s is full. Reading pauses until the server is back.", self.spool.folder
                    )

    def send_oldest(self, even_if_early: bool = False) -> bool:
        """Whether a spooled batch left."""
        if not self._batches or not (even_if_early or time.monotonic() >= self._retry_at):
            return False
        path, size = self._batches[0]
        lines, damaged = _spool.read(path)
        reports = [report for line in lines if (report := _report_in(line))]
        if reports and not self._try(reports):
            return False
        # Another `tail` with this data directory may have sent it.
        with suppress(FileNotFoundError):
            if damaged or len(reports) < len(lines):
                kept = path.rename(path.with_suffix(".bad"))
                log.warning("%s is damaged. It is kept as %s.", path, kept)
            else:
                path.unlink()
        self._batches.popleft()
        self._bytes -= size
        return True

    def interrupt(self) -> None:
        """For a signal handler: give up on a request, whose reports are then spooled."""
        if self._in_request:
            self._in_request = False
            raise Undelivered("Stopped before the server answered.")

    def _try(self, batch: list[Report]) -> bool:
        try:
            self._send(batch)
        except Undelivered as error:
            if self._problem != str(error):
                self._problem = str(error)
                log.warning("%s Events wait in %s.", error, self.spool.folder)
            self._pause = min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE)
            self._retry_at = time.monotonic() + self._pause
            return False
        if self._problem:
            log.info("The server takes events again.")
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
            raise Undelivered(f"The server answered {status}: {reason}.")

    def _post(self, batch: list[Report]) -> tuple[int, dict[str, Any]]:
        try:
            self._in_request = True
            return self._request([report.event for report in batch])
        finally:
            self._in_request = False

    def _reject(self, report: Report, reason: str) -> None:
        self.rejected += 1
        log.warning("%s: rejected: %s", report.where, reason)


def _report_in(line: bytes) -> Report | None:
    match json.loads(line):
        case [str(where), dict(event)]:
            return Report(where, event)
    return None


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
