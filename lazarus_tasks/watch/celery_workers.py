"""Report a Celery worker's stalled queue, and the tasks that a dependency's outage has failed."""

import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from lazarus_tasks.healers import Fault
from lazarus_tasks.healers.celery import CeleryWorker, by_name
from lazarus_tasks.healers.celery.broker import BrokerError
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.watch.findings import Findings
from lazarus_tasks.watch.outlet import Downtime, Outlet, log

EVERY = timedelta(seconds=5)
STALLED, FAILED = "lazarus:limit:stall", "lazarus:failed-tasks:"
_REPEAT, _LEARN_POOL = 10.0, 60.0


class CeleryWatch:
    def __init__(self, outlet: Outlet, findings: Findings) -> None:
        self._outlet, self._findings = outlet, findings
        self._learned = float("-inf")
        self._told: set[str] = set()
        self._warned = False

    def look(self, target: CeleryWorker) -> None:
        state_dir = self._outlet.home.target_dir(target.name)
        try:
            if time.monotonic() - self._learned >= _LEARN_POOL:
                target.learn_pool(state_dir)
                self._learned = time.monotonic()
        except BrokerError as error:
            if not self._warned:
                log.warning("%s: %s", target.name, self._outlet.clean(str(error)))
            self._warned = True
            return target.forget_marks(state_dir)
        self._warned = False
        if target.can_probe() and target.health(state_dir).fault is not Fault.GONE:
            return target.forget_marks(state_dir)
        looked_at, flow = utcnow(), target.flow(state_dir, mark=True)
        if flow.fault is Fault.GONE:
            self._findings.recover(target.name, STALLED, flow.evidence)
        elif flow.fault is Fault.PRESENT and self._findings.is_due(target.name, STALLED, _REPEAT):
            message = f"{target.name} is not consuming: {flow.evidence}"
            event = {"type": ErrorType.QUEUE_STALLED, "message": message, "occurredAt": looked_at}
            self._findings.report(target, target.name, STALLED, event)
        with suppress(BrokerError):
            if target.retry_tasks and target.failed_tasks.any_kept():
                self._report_failed(target)
        return None

    def _report_failed(self, target: CeleryWorker) -> None:
        """Once for each outage, so that a person who declines is not asked again."""
        now = utcnow()
        for downtime in joined(self._outlet.downtimes(target.name)):
            hint = FAILED + downtime.incident_id
            if downtime.end is None or downtime.end > now or hint in self._told:
                continue
            failed = target.failed_tasks.count((downtime.start, downtime.end))
            if failed and not self._outlet.has_incident(target.name, hint):
                span = {
                    "downFrom": downtime.start.isoformat(),
                    "downUntil": downtime.end.isoformat(),
                }
                message = f"{by_name(failed)} failed while {downtime.target} was down"
                event = {"type": ErrorType.TASK_FAILURE, "message": message, "context": span}
                self._findings.report(target, target.name, hint, event)
                self._findings.forget(target.name, hint)
            self._told.add(hint)


def joined(downtimes: list[Downtime]) -> list[Downtime]:
    """Those that overlap are one, which ends when the last of them does."""
    whole: list[Downtime] = []
    for later in sorted(downtimes, key=lambda downtime: downtime.start):
        earlier = whole[-1] if whole else None
        if earlier is None or (earlier.end and earlier.end < later.start):
            whole.append(later)
        elif earlier.end and (later.end is None or later.end > earlier.end):
            whole[-1] = replace(later, start=earlier.start)
    return whole
