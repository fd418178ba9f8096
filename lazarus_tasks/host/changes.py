"""Make a change at most once, and remember what became of it."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

from lazarus_tasks import process
from lazarus_tasks.host.journal import Journal
from lazarus_tasks.host.link import Link, LinkError
from lazarus_tasks.model.base import ulid
from lazarus_tasks.model.hosts import Claim, Reply

KIND = "changes"
# A grant that took longer than this to arrive may be from before a pause.
_GRANT_LASTS = 5.0
_WAIT_FOR_END = 5.0

OnCommand = Callable[[int], None]


class Changes:
    def __init__(self, link: Link, journal: Journal) -> None:
        self._link, self._journal = link, journal
        self._running: dict[str, threading.Event] = {}
        self._lock = threading.Lock()

    def make(
        self,
        effect: str,
        target: str,
        attempt_id: str,
        timeout: float,
        change: Callable[[OnCommand], Reply],
    ) -> Reply:
        """`timeout` is that of its commands, and `attempt_id` is in their environment."""
        with self._lock:
            known = effect in self._running or self._journal.get(KIND, effect)
            if not known:
                self._running[effect] = threading.Event()
        if known:
            return self.outcome(effect)
        entry: dict[str, Any] = {"ticket": ulid(), "attempt": attempt_id, "timeout": timeout}

        def note(**more: Any) -> None:
            entry.update(more, boot=process.boot_id(), at=time.time())
            self._journal.put(KIND, effect, entry)

        try:
            note()
            if self._is_granted(Claim(target=target, effect=effect, ticket=entry["ticket"])):
                reply = change(lambda pid: note(command=[pid, process.started_at(pid)]))
            else:
                reply = Reply(status="untouched")
            reply.ticket = entry["ticket"]
            note(reply=reply.as_json())
            return reply
        finally:
            self._running.pop(effect).set()

    def outcome(self, effect: str) -> Reply:
        running = self._running.get(effect)
        if running and not running.wait(_WAIT_FOR_END):
            return Reply(status="running")
        if (entry := self._journal.get(KIND, effect)) is None:
            return Reply(status="unknown")
        if "reply" in entry:
            return Reply.model_validate(entry["reply"])
        return Reply(status=_left_behind(entry), ticket=entry["ticket"])

    def _is_granted(self, claim: Claim) -> bool:
        asked = time.monotonic()
        with suppress(LinkError):
            granted = self._link.ask("/claims", claim).get("granted") is True
            return granted and time.monotonic() - asked <= _GRANT_LASTS
        return False


def _left_behind(entry: dict[str, Any]) -> Any:
    """For a change whose process has ended. A command past its timeout is killed."""
    if entry["boot"] != process.boot_id():
        return "interrupted"
    overdue = time.time() - entry["at"] > entry["timeout"]
    if command := entry.get("command"):
        if not process.is_running(*command):
            return "interrupted"
        if overdue:
            process.kill_group(command[0])
        return "running"
    # A command starts before its pid is noted. What is found this way may be the service itself.
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            leads = os.getsid(pid) == pid
            if leads and psutil.Process(pid).environ().get("LAZARUS_ATTEMPT") == entry["attempt"]:
                return "unknown" if overdue else "running"
    return "interrupted"
