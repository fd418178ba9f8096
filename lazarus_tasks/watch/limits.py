"""Report the limits that one target exceeds."""

import time
from collections import defaultdict
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import psutil

from lazarus_tasks.healers import Fault, Healer, figures
from lazarus_tasks.healers.gauges import Measure
from lazarus_tasks.healers.limits import ON_PROCESSES, Meter, type_of
from lazarus_tasks.model.base import spell, utcnow
from lazarus_tasks.watch.findings import Findings
from lazarus_tasks.watch.outlet import Outlet, log
from lazarus_tasks.watch.trends import Course

HINT = "lazarus:limit:"
EVERY = timedelta(seconds=5)
NOTE_EVERY = timedelta(seconds=50)
_REPEAT = 10.0
_LEAKS = ("memory", "openFiles")


class LimitWatch:
    def __init__(self, outlet: Outlet, findings: Findings) -> None:
        self._outlet, self._findings = outlet, findings
        self._meter: Meter | None = None
        self._limits: object = None
        self._courses: dict[str, Course] = defaultdict(Course)
        self._unmeasured: set[str] = set()
        self._peaks: dict[str, float] = {}
        self._noted: tuple[datetime, dict[str, Fault]] | None = None

    def look(self, target: Healer) -> None:
        assert target.limits
        before, looked_at = self._meter, utcnow()
        self._meter = meter = Meter(target, self._outlet.home.target_dir(target.name), before)
        measures = {name: meter.measure(name) for name in target.limits.names}
        if target.limits != self._limits:
            self._limits = target.limits
            self._courses.clear()
        if before and before.root != meter.root:
            for name in ON_PROCESSES:
                self._courses.pop(name, None)
        for name, measure in measures.items():
            said, hint = measure.reading.evidence, HINT + name
            if measure.reading.fault is Fault.CANNOT_TELL:
                self._warn(target, name, said)
                continue
            self._unmeasured.discard(name)
            if fault := self._fault(target, name, measure):
                if self._findings.is_due(target.name, hint, _REPEAT):
                    event = fault | {"type": type_of(target, name), "occurredAt": looked_at}
                    self._findings.report(target, target.name, hint, event)
            elif measure.reading.fault is Fault.GONE:
                self._findings.recover(target.name, hint, said)
        self._note(target, measures, looked_at)

    def _note(self, target: Healer, measures: dict[str, Measure], at: datetime) -> None:
        """For the console: at once when a limit is crossed, and else about once a minute."""
        faults = {name: measure.reading.fault for name, measure in measures.items()}
        for name, measure in measures.items():
            if faults[name] is not Fault.CANNOT_TELL:
                self._peaks[name] = max(measure.level, self._peaks.get(name, 0))
        if self._noted and self._noted[1] == faults and at - self._noted[0] < NOTE_EVERY:
            return
        limits = {
            name: {
                "fault": faults[name],
                "evidence": self._outlet.clean(measure.reading.evidence),
                "peak": self._peaks.get(name),
            }
            for name, measure in measures.items()
        }
        self._outlet.note_limits(target.name, {"at": at, "limits": limits})
        self._noted, self._peaks = (at, faults), {}

    def _fault(self, target: Healer, name: str, measure: Measure) -> dict[str, Any] | None:
        assert target.limits
        said, lasting = measure.reading.evidence, target.limits.lasting
        event = {"message": f"{target.name}: {said}", "context": {"limit": name}}
        if name not in (*ON_PROCESSES, "queue"):
            return event if measure.reading.fault is Fault.PRESENT else None
        if name == "cpu" and self._is_young(target):
            return None
        course, seconds = self._courses[name], lasting.total_seconds()
        course.add(time.monotonic(), measure.level)
        if target.limits.leaks and name in _LEAKS and (leak := course.leak(seconds)):
            grown, left = (spell(timedelta(seconds=round(each))) for each in leak)
            ahead = f", and will reach the limit in about {left}" if leak[1] >= 1 else ""
            return {
                "message": f"{target.name} leaks: {said}. That has grown for {grown}{ahead}",
                "context": {"limit": name, "leakLevel": min(measure.level, 1.0)},
            }
        if name == "queue" and course.is_falling(seconds):
            return None
        return event if course.stays_over(seconds) else None

    def _is_young(self, target: Healer) -> bool:
        """A program that is starting may rightly use all the CPU that it can get."""
        with suppress(psutil.Error):
            if self._meter and self._meter.root:
                return figures.age(self._meter.root) < target.ready_within.total_seconds()
        return False

    def _warn(self, target: Healer, name: str, said: str) -> None:
        self._courses.pop(name, None)
        if name not in self._unmeasured:
            self._unmeasured.add(name)
            log.warning("%s: %s", target.name, self._outlet.clean(said))
