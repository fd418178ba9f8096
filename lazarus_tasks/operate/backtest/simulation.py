"""The whole policy on the events' own clock. Only the stores and the targets are imagined."""

import heapq
from collections import OrderedDict
from datetime import datetime, timedelta
from itertools import count
from typing import Any

from lazarus_tasks.model.base import spell, ulid
from lazarus_tasks.model.batch import Batch, Group
from lazarus_tasks.model.enums import ActionStatus, Outcome, SignalType, squash
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.remedy import Action, Attempt, HealingResult
from lazarus_tasks.model.target import Breaker, Stop, TargetState
from lazarus_tasks.operate.backtest.summary import Summary
from lazarus_tasks.outage import breaker, guards, outcomes, rechecks, reports, timers
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.recognition import dedup, detection
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.sources.events import read_signal
from lazarus_tasks.sources.fold import Fold
from lazarus_tasks.sources.intake import Intake

REMEDY_TAKES = timedelta(seconds=2)
ASSUMPTIONS = (
    f"Every reported fault is real, and every remedy works and takes {spell(REMEDY_TAKES)}.",
    "The log was written without Lazarus, so an error that goes on after a remedy is a relapse.",
    "Nobody answers: GUARDED actions approve themselves, MANUAL ones wait, and halts stay.",
    "No probe runs, so dependsOn, group caps and INS-004 play no part.",
)
# Repeats on an open incident are folded for this long, as the live pipeline folds a storm.
_FOLD = timedelta(seconds=5)
_MOST_REMEMBERED = 20_000
_SIGNALS = {squash(kind) for kind in SignalType}


class Simulation:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._intake = settings, Intake(settings)
        self.summary = Summary()
        self.now: datetime | None = None
        self._fold = Fold(self._intake)
        self._flush_at: datetime | None = None
        self._states: OrderedDict[str, Any] = OrderedDict()
        self._incidents: OrderedDict[str, Incident] = OrderedDict()
        self._targets: dict[str, TargetState] = {}
        self._breakers: dict[tuple[str, str], Breaker] = {}
        self._live: set[str] = set()
        self._alarms: list[tuple[datetime, int, str]] = []
        self._armed: dict[str, datetime] = {}
        self._order = count()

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
        known = self._incidents.get(report.fault.key)
        agent = report.fault.common.reporter[1]
        if known is None or not known.is_open or known.live_remedy or agent:
            self._flush()

    def finish(self) -> Summary:
        """Let countdowns and remedies that had begun come to their end."""
        self._flush()
        if self.now:
            tail = self._settings.decision.auto_approve_timeout + timedelta(minutes=2)
            self._ring(self.now + tail)
        for incident in self._incidents.values():
            self.summary.close(incident)
        return self.summary

    def _advance(self, moment: datetime | None, fallback: datetime) -> datetime:
        if self.now is None or (moment and not self.summary.timed):
            self.now = moment or fallback
        now = max(self.now, moment or self.now)
        if self._flush_at and now >= self._flush_at:
            self._flush()
        self._ring(now)
        self.now = now
        return now

    def _flush(self) -> None:
        if self._flush_at and self.now:
            groups, self._fold, self._flush_at = self._fold.groups(), Fold(self._intake), None
            self._pass(Batch(groups=groups), self.now)

    def _pass(self, batch: Batch, now: datetime) -> None:
        window, states = self._settings.ingestion.deduplication_window, self._states
        for group in batch.groups:
            states[group.key] = dedup.admit(states.pop(group.key, None), group, window, now, ulid())
        known = {key: states.pop(key, None) for key in detection.keys_for(batch)}
        states.update(detection.detect(known, batch, self._settings.detection, now))
        inputs = self._world(now)
        for group in batch.groups:
            self.summary.detected(group, now)
            self._receive(group, inputs)
        for finding in batch.findings:
            if incident := self._incidents.get(finding.key):
                reports.apply_finding(incident, finding, inputs)
                self._settle(incident, inputs)
        while len(states) > 2 * _MOST_REMEMBERED:
            states.popitem(last=False)
        while len(self._incidents) > _MOST_REMEMBERED:
            key, oldest = self._incidents.popitem(last=False)
            self._armed.pop(key, None)
            self.summary.close(oldest)

    def _receive(self, group: Group, inputs: Inputs) -> None:
        latest = self._incidents.pop(group.key, None)
        incident = reports.receive(latest, group, inputs)
        if incident.superseded:
            self.summary.close(incident)
            incident = reports.receive(incident, group, inputs)
        self._incidents[group.key] = incident
        only_counted = incident.is_open and incident.told == len(incident.timeline)
        # Then only its quiet time has moved, which the alarm that is set will find.
        if not (only_counted and group.key in self._armed and group.key not in self._live):
            self._settle(incident, inputs)

    def _world(self, now: datetime) -> Inputs:
        room = self._settings.decision.max_queue_size
        return Inputs(self._settings, now, self._target, lambda _: len(self._live) < room)

    def _target(self, name: str) -> TargetState:
        return self._targets.setdefault(name, TargetState(id=name))

    def _settle(self, incident: Incident, inputs: Inputs) -> None:
        """Do what a worker would do at this moment, and set the incident's next alarm."""
        now = inputs.now
        for name in incident.halts:
            stop = Stop(id=incident.id, reason="an emergency", by="Lazarus", since=now)
            self._target(name).halt = self._target(name).halt or stop
        timers.tick(incident, inputs, lambda _: True)
        if incident.recheck_at and not incident.is_open:
            came_back = rechecks.take_in(incident, True, "errors go on", incident.count, inputs)
            if came_back and came_back.attempt_id:
                guards.mark_failed(self._target(str(incident.target)), came_back.attempt_id)
                self._judge(came_back, False, now)
        while (action := incident.live_remedy) and self._work_on(incident, action, inputs):
            pass
        (self._live.add if incident.live_remedy else self._live.discard)(incident.key)
        self.summary.follow(incident)
        incident.due_at = None
        timers.schedule(incident, inputs)
        incident.recheck_at = None
        action = incident.live_remedy
        waits = [action.auto_approve_at or action.due_at] if action else []
        due = min((at for at in (*waits, incident.quiet_at) if at and at > now), default=None)
        if due and due < self._armed.get(incident.key, due + _FOLD):
            self._armed[incident.key] = due
            heapq.heappush(self._alarms, (due, next(self._order), incident.key))
            if len(self._alarms) > 4 * _MOST_REMEMBERED:
                self._alarms = sorted(a for a in self._alarms if self._armed.get(a[2]) == a[0])

    def _ring(self, until: datetime) -> None:
        while self._alarms and self._alarms[0][0] <= until:
            at, _, key = heapq.heappop(self._alarms)
            if self._armed.get(key) == at:
                del self._armed[key]
                self._settle(self._incidents[key], self._world(at))

    def _work_on(self, incident: Incident, action: Action, inputs: Inputs) -> bool:
        """Whether the action moved on."""
        now, name, settings = inputs.now, str(incident.target), self._settings
        target, state = settings.target(name), self._target(name)
        assert target
        if action.status is ActionStatus.RUNNING and action.due_at and action.due_at <= now:
            self._judge(action, True, now)
            outcomes.finish(incident, action, _success(incident, action, now), inputs)
            return True
        if not outcomes.is_ready(action, now):
            return False
        last, budget = state.runs[-1] if state.runs else None, guards.budget_of(settings, target)
        if wait := guards.stopped(None, [state], now):
            outcomes.hold_back(
                incident, action, guards.Wait(wait.reason, now + timedelta(days=365)), now
            )
        elif last and last.run_id != action.run_id and now < last.at + REMEDY_TAKES:
            wait = guards.Wait("another heal is running", last.at + REMEDY_TAKES)
            outcomes.hold_back(incident, action, wait, now)
        elif (
            last
            and last.action == action.type
            and last.at + REMEDY_TAKES >= incident.first_seen
            and not incident.findings
        ):
            outcomes.claim(action, ulid(), now)
            outcomes.finish(incident, action, _success(incident, action, now, needed=False), inputs)
            return True
        elif over := guards.over_budget(state, action, budget, now):
            outcomes.refuse(incident, action, over, now)
        else:
            key, limits = (action.type, name), settings.circuit_breaker
            self._breakers[key], until = breaker.admit(
                self._breakers.get(key, Breaker()), limits, now
            )
            if until:
                outcomes.hold_back(incident, action, guards.Wait("its breaker is open", until), now)
            else:
                outcomes.claim(action, attempt_id := ulid(), now + REMEDY_TAKES)
                guards.charge(state, action, attempt_id, budget, now)
        return False

    def _judge(self, action: Action, worked: bool, now: datetime) -> None:
        key, limits = (action.type, str(action.target)), self._settings.circuit_breaker
        old = self._breakers.get(key, Breaker())
        self._breakers[key] = breaker.record(old, ulid(), worked, limits, now)


def _success(incident: Incident, action: Action, now: datetime, needed: bool = True) -> Attempt:
    assert action.attempt_id
    said = "assumed to work" if needed else "another incident's remedy has mended it"
    return Attempt(
        id=action.attempt_id,
        action_id=action.id,
        incident_id=incident.id,
        error_id=incident.event_id,
        action_type=action.type,
        target=str(incident.target),
        component=incident.component,
        safety=action.safety,
        executor="replay",
        attempt_number=action.attempts,
        started_at=now,
        applied_at=now if needed else None,
        outcome=Outcome.VERIFIED if needed else Outcome.NOT_NEEDED,
        result=HealingResult(success=True, message=said),
    )
