"""Report targets whose heartbeats have stopped."""

from datetime import datetime

from lazarus_tasks.model.base import spell, utcnow
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.outage import heartbeats
from lazarus_tasks.settings.target import Target
from lazarus_tasks.stages.base import Services
from lazarus_tasks.store.connection import STORE_ERRORS
from lazarus_tasks.watch.findings import Findings

# While a target stays silent, its incident must not be taken for one that has gone quiet.
_REPEAT = 30.0
_FORGET_INSTANCE = 86_400


class Silence:
    def __init__(self, services: Services, findings: Findings) -> None:
        self._services, self._findings = services, findings
        self._started = utcnow()
        self._first_known: dict[str, datetime] = {}

    def look(self) -> None:
        services, now = self._services, utcnow()
        expected = {n: t for n, t in services.settings.targets.items() if t.heartbeat}
        if not expected:
            return
        try:
            last = services.store.presence.heartbeats()
        except STORE_ERRORS:
            # Heartbeats cannot arrive either, so their silence starts again when Redis is back.
            self._started = now
            raise
        single = [name for name, target in expected.items() if not target.each]
        for name in {*single, *(n for n in last if n.partition("/")[0] in expected)}:
            known = self._first_known.setdefault(name, now)
            self._judge(expected[name.partition("/")[0]], name, last.get(name), known, now)

    def _judge(
        self, target: Target, name: str, last: datetime | None, known: datetime, now: datetime
    ) -> None:
        heartbeat, findings = target.heartbeat, self._findings
        assert heartbeat
        # Heartbeats sent while Lazarus was down are lost, which is not the target's fault.
        since = max(last or known, self._started)
        deadline = heartbeats.deadline(heartbeat, since)
        if deadline is None or now < deadline:
            if last and last >= self._started:
                findings.recover(name, heartbeats.HINT, "a heartbeat came")
        elif target.each and (now - since).total_seconds() > _FORGET_INSTANCE:
            self._services.store.presence.forget_heartbeat(name)
            findings.forget(name, heartbeats.HINT)
        elif findings.is_due(name, heartbeats.HINT, _REPEAT):
            missed = "its scheduled run" if heartbeat.cron else "its heartbeat"
            event = {
                "type": ErrorType.JOB_MISSED if heartbeat.cron else target.outage_type(),
                "message": f"{name} missed {missed}: nothing heard for {spell(now - since)}",
                "occurredAt": now,
                "context": {"missedHeartbeat": True},
            }
            findings.report(target, name, heartbeats.HINT, event)
