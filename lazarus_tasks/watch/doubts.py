"""Tell a person about a target that is not being watched, because its probe cannot judge."""

from datetime import datetime

from lazarus_tasks.healers import Healer, Reading
from lazarus_tasks.watch.findings import Findings

HINT = "lazarus:cannot-judge"
_REPEAT = 30.0


class Doubts:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        # By target: since when, and for how many probes.
        self._doubted: dict[str, tuple[datetime, int]] = {}
        # By target: the reason that was reported.
        self._told: dict[str, str] = {}

    def see(self, target: Healer, reading: Reading, at: datetime) -> None:
        name, said = target.name, reading.evidence
        if reading.cause is None:
            self._doubted.pop(name, None)
            self._told.pop(name, None)
            return self._findings.recover(name, HINT, "its probe can judge again")
        since, probes = self._doubted.get(name, (at, 0))
        self._doubted[name] = since, probes + 1
        lasts = probes + 1 >= target.fail_after and at - since >= reading.tell_after
        # A manager that is down is the same reason for all of its targets, and is told once.
        if lasts and (name in self._told or said not in self._told.copy().values()):
            self._told[name] = said
            if self._findings.is_due(name, HINT, _REPEAT):
                message = f"Lazarus cannot judge {name}, and leaves it alone: {said}"
                event = {"type": reading.cause, "message": message, "occurredAt": at}
                self._findings.report(target, name, HINT, event)
        return None
