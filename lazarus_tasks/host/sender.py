"""Send findings and log records in order, and spool them while the host is cut off."""

import logging
import queue
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from lazarus_tasks.host.link import LinkError
from lazarus_tasks.host.logs import Logs
from lazarus_tasks.host.uplink import Uplink
from lazarus_tasks.model.hosts import Finding, Reports
from lazarus_tasks.sources.tail.outbox import Outbox, Undelivered
from lazarus_tasks.sources.tail.selection import Report

log = logging.getLogger("lazarus")
_LOOK_EVERY, _SAVE_EVERY = 0.25, 2.0
# Each batch in the spool is a file and a request, so they are made less often.
_WHILE_CUT_OFF = 2.0


class Sender(threading.Thread):
    def __init__(self, uplink: Uplink, folder: Path, stopping: threading.Event) -> None:
        super().__init__(name="sender", daemon=True)
        self._uplink, self._stopping = uplink, stopping
        self._outbox, self._logs = Outbox(folder / "spool", self._post), Logs(folder / "logs")
        self._unsent: list[Report] = []
        self._spooled_faults: set[tuple[str, str]] = set()
        self._was_connected, self._saved_at, self._trouble = False, 0.0, ""

    @property
    def is_behind(self) -> bool:
        return self._outbox.waiting or bool(self._unsent)

    def run(self) -> None:
        busy = last = False
        while not last:
            last = self._stopping.is_set()
            if not (busy or last or self._uplink.connected):
                self._stopping.wait(_WHILE_CUT_OFF)
            try:
                busy, self._trouble = self._turn(0 if busy or last else _LOOK_EVERY), ""
            except Exception as error:
                if self._trouble != str(error):
                    unexpected = not isinstance(error, OSError)
                    log.error("Reports wait in memory: %s", error, exc_info=unexpected)
                busy, self._trouble = False, str(error)
                self._stopping.wait(1)
        self._logs.save()

    def _turn(self, wait: float) -> bool:
        """Whether there is more to do at once."""
        connected, was = self._uplink.connected, self._was_connected
        self._was_connected = connected
        busy = connected and self._outbox.send_oldest(even_if_early=not was)
        if self._outbox.full:
            self._stopping.wait(wait)
            return busy
        if not self._unsent:
            self._unsent = self._findings(0 if busy else wait)
            self._unsent += self._logs.read(self._uplink.settings)
        self._outbox.put(self._unsent)
        if self._unsent or time.monotonic() - self._saved_at >= _SAVE_EVERY:
            self._unsent, self._saved_at = [], time.monotonic()
            self._logs.save()
        return busy or self._logs.busy

    def _findings(self, wait: float) -> list[Report]:
        found: list[Finding] = []
        with suppress(queue.Empty):
            while True:
                found.append(self._uplink.findings.get(timeout=0 if found else wait))
        return [Report(each.target, each.as_json()) for each in found if self._is_news(each)]

    def _is_news(self, finding: Finding) -> bool:
        """A fault is reported again and again while it lasts, but spooled only once."""
        key, spooled = (finding.target, finding.event["fingerprint"]), self._spooled_faults
        if self._uplink.connected or finding.kind == "recovery":
            spooled.discard(key)
        elif key in spooled:
            return False
        else:
            spooled.add(key)
        return True

    def _post(self, items: list[dict[str, Any]]) -> tuple[int, dict[str, Any]]:
        if not self._uplink.connected:
            raise Undelivered("The host is cut off.")
        try:
            body = Reports(items=items, probes=self._uplink.take_probes())
            return 202, self._uplink.link.ask("/reports", body)
        except LinkError as error:
            if error.status == 413:
                return 413, {"error": str(error)}
            raise Undelivered(str(error)) from None
