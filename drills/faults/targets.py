"""The drill's targets, their configuration, and the ledgers that they write."""

import secrets
import time
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

AUTOMATIC = ["web-1", "web-2", "web-3", "web-4"]
WATCHED, GUARDED, APPROVED = "watched", "guarded", "approved"
REMOTE, REMOTE_WATCHED = ["remote-1", "remote-2"], "remote-watched"
ORDINARY = [*AUTOMATIC, WATCHED, GUARDED, APPROVED, *REMOTE, REMOTE_WATCHED]
# Each is a `lazarus host`.
HOSTS = {"host-1": [REMOTE[0], APPROVED], "host-2": [REMOTE[1], REMOTE_WATCHED]}
# Bait: their remedies must not run.
REJECTED, HALTED, UNAPPROVED = "rejected", "halted", "unapproved"
_SAFETY = {GUARDED: "GUARDED", REJECTED: "GUARDED", APPROVED: "MANUAL", UNAPPROVED: "MANUAL"}
_SCRIPT = ["sh", str(Path(__file__).with_name("target.sh"))]


def configuration(names: list[str], webhook: str, lease: float) -> dict[str, Any]:
    """The defaults, but for short waits and bounds that let a target be healed again and again."""
    targets: dict[str, dict[str, Any]] = {
        name: {
            "kind": "service",
            "restart": [*_SCRIPT, "restart", name],
            "probe": {"command": [*_SCRIPT, "probe", name]},
            "timeout": "4s",
            "readyWithin": "1s",
            "ladders": {
                "service_down": [{"do": "RESTART_SERVICE", "safety": _SAFETY.get(name, "AUTO")}]
            },
        }
        for name in names
    }
    for name in (WATCHED, REMOTE_WATCHED):
        targets[name] |= {"watch": "1s", "failAfter": 1}
    for host, its in HOSTS.items():
        for name in its:
            targets[name]["host"] = host
    return {
        "decision": {"autoApproveTimeout": "2s", "wideAfter": 100},
        "detection": {"relapseWindow": "500ms"},
        "healing": {
            "lease": f"{lease}s",
            "backoffMs": "200ms",
            "concurrency": 3,
            "budget": {"max": 10_000, "per": "1m"},
        },
        "circuitBreaker": {"resetTimeoutMs": "2s"},
        "safetyRules": {"DATA_LOSS": {"default": "EMERGENCY"}},
        "notifications": {"channels": [{"type": "webhook", "url": webhook}]},
        "hosts": {host: {"token": secrets.token_hex(16)} for host in HOSTS},
        "targets": targets,
    }


@dataclass(frozen=True)
class Line:
    what: str
    attempt: str
    incident: str
    worker: int


class Targets:
    def __init__(self, folder: Path, spares: int) -> None:
        # Each of these breaks only once, so that no earlier fault can hold its heal up.
        self.spares = [f"spare-{number}" for number in range(spares)]
        self.take_spare = iter(self.spares).__next__
        self.names = [*ORDINARY, REJECTED, HALTED, UNAPPROVED, *self.spares]
        self._killed = folder / "killed"
        self._killed.touch()
        self._down, self._ledgers, self.tricks = (folder / n for n in ("down", "ledgers", "tricks"))
        for each in (self._down, self._ledgers, self.tricks):
            each.mkdir()

    def killed(self) -> set[int]:
        """The pids that a command has killed."""
        return set(map(int, self._killed.read_text().split()))

    def knock_over(self, name: str) -> None:
        (self._down / name).touch()

    def is_down(self, name: str) -> bool:
        return (self._down / name).exists()

    def ledger(self, name: str) -> list[Line]:
        path = self._ledgers / name
        rows = (
            row.split(" ") for row in (path.read_text() if path.exists() else "").split("\n")[:-1]
        )
        return [Line(what, attempt, incident, int(pid)) for what, attempt, incident, pid in rows]

    def starts(self, name: str) -> list[Line]:
        return [line for line in self.ledger(name) if line.what == "start"]

    def overlaps(self, name: str) -> set[str]:
        """The attempts that were still writing after another had begun."""
        turns = [attempt for attempt, _ in groupby(line.attempt for line in self.ledger(name))]
        return {attempt for attempt in turns if turns.count(attempt) > 1}

    def workers_healing(self) -> set[int]:
        """The pids of those whose command is running now."""
        fresh = (p.name for p in self._ledgers.iterdir() if time.time() - p.stat().st_mtime < 0.4)
        last = (line for name in fresh for line in self.ledger(name)[-1:])
        return {line.worker for line in last if line.what != "end"}
