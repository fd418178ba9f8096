"""The whole policy on the events' own clock. Only the stores and the targets are imagined."""

from datetime import UTC, datetime, timedelta
from typing import Any

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.batch import Batch
from lazarus_tasks.model.enums import IncidentStatus, Outcome, SignalType, squash
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.remedy import Action, Attempt, HealingResult
from lazarus_tasks.operate.backtest.engine import Engine
from lazarus_tasks.operate.backtest.summary import Summary
from lazarus_tasks.outage import evidence
from lazarus_tasks.outage.evidence import Seen
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.sources.events import read_signal
from lazarus_tasks.sources.fold import Fold
from lazarus_tasks.sources.intake import Intake

REMEDY_TAKES = timedelta(seconds=2)
ASSUMPTIONS = (
    f"Every reported fault is real, and every remedy works and takes {spell(REMEDY_TAKES)}.",
    "The log was written without Lazarus, so an error that goes on after a remedy is a relapse.",
    "Nobody answers: GUARDED actions approve themselves, MANUAL ones wait, and halts stay.",
    "No probe runs: a target is down only if the log says so. Group caps and INS-004 play no part.",
)
# Repeats on an open incident are folded for this long, as the live pipeline folds a storm.
_FOLD = timedelta(seconds=2)
_SIGNALS = {squash(kind) for kind in SignalType}


class AsReported:
    """Targets that have each fault that is reported of them, and that every remedy cures."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def is_down(self, name: str, now: datetime) -> bool:
        return False

    def check(self, incident: Incident, action: Action | None, now: datetime) -> Seen:
        target, symptom = self._settings.target(incident.target), incident.symptom
        if not evidence.is_outage(target, symptom):
            return Seen.BLIND if target and target.kind == "service" else Seen.CANNOT_TELL
        is_stale = incident.resolved_at is not None and not incident.late_reports
        return (
            Seen.GONE
            if is_stale
            else Seen.PRESENT
            if action or incident.resolved_at
            else Seen.CANNOT_TELL
        )

    def apply(self, incident: Incident, action: Action, attempt: Attempt) -> None:
        attempt.outcome, attempt.completed_at = Outcome.VERIFIED, attempt.started_at + REMEDY_TAKES
        attempt.result = HealingResult(success=True, message="assumed to work")


class Simulation:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._intake = settings, Intake(settings)
        self.summary = Summary()
        self.now: datetime | None = None
        self._fold = Fold(self._intake)
        self._flush_at: datetime | None = None
        self._engine = Engine(settings, AsReported(settings), datetime.min.replace(tzinfo=UTC))
        self._engine.on_change, self._engine.on_forget = self.summary.follow, self.summary.close

    def feed(self, raw: Any, fallback: datetime) -> None:
        """An event with no time, or an earlier one, happens at the time of the one before."""
        if isinstance(raw, dict) and squash(str(raw.get("type"))) in _SIGNALS:
            now = self._advance(read_signal(raw, fallback).occurred_at, fallback)
            self._flush()
            self._pass(Batch(signals=[self._intake.signal(raw, now)], review=True), now)
            return
        report = self._intake.understand(raw, fallback)
        if report is None:
            self.summary.ignored += 1
            return
        now = self._advance(report.particulars.occurred_at, fallback)
        self.summary.saw(now, report.particulars.occurred_at is not None)
        self._fold.add(report, now)
        self._flush_at = self._flush_at or now + _FOLD
        known = self._engine.memory.latest.get(report.fault.key)
        agent = report.fault.common.reporter[1]
        if known is None or not known.is_open or known.status is IncidentStatus.HEALING or agent:
            self._flush()

    def finish(self) -> Summary:
        """Let countdowns and remedies that had begun come to their end."""
        self._flush()
        if self.now:
            tail = self._settings.decision.auto_approve_timeout + timedelta(minutes=2)
            self._engine.run_until(self.now + tail)
        for incident in self._engine.memory.incidents.values():
            self.summary.close(incident)
        return self.summary

    def _advance(self, moment: datetime | None, fallback: datetime) -> datetime:
        if self.now is None or (moment and not self.summary.timed):
            self.now = moment or fallback
        now = max(self.now, moment or self.now)
        if self._flush_at and now >= self._flush_at:
            self._flush()
        self._engine.run_until(now)
        self._engine.now = now
        self.now = now
        return now

    def _flush(self) -> None:
        if self._flush_at and self.now:
            groups, self._fold, self._flush_at = self._fold.groups(), Fold(self._intake), None
            self._pass(Batch(groups=groups), self.now)

    def _pass(self, batch: Batch, now: datetime) -> None:
        self._engine.detect(batch)
        for group in batch.groups:
            self.summary.detected(group, now)
        self._engine.classify(batch)
        self._engine.run_until(now)
