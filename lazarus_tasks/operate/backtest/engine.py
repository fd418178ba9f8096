"""The pipeline in memory: the same decisions as the stages make, with no store and no worker."""

import heapq
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import count
from typing import Any, Protocol, TypeVar

from lazarus_tasks.model.base import ulid
from lazarus_tasks.model.batch import Batch, Group
from lazarus_tasks.model.enums import ActionStatus, ActionType, Outcome
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.remedy import Action, Attempt, HealingResult
from lazarus_tasks.model.target import Breaker, LatestProbe, Stop, TargetState
from lazarus_tasks.operate.backtest.memory import Memory
from lazarus_tasks.outage import (
    admission,
    breaker,
    effects,
    guards,
    outcomes,
    rechecks,
    reports,
    rungs,
    timers,
)
from lazarus_tasks.outage.evidence import Seen
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.outage.ledger import Ledger
from lazarus_tasks.recognition import dedup, detection
from lazarus_tasks.settings.schema import Settings

T = TypeVar("T")
_MOST_REMEMBERED = 20_000
_SWEEP = timedelta(seconds=1)


class Targets(Protocol):
    """What stands in for the real ones."""

    def is_down(self, name: str, now: datetime) -> bool | None: ...

    def check(self, incident: Incident, action: Action | None, now: datetime) -> Seen: ...

    def apply(self, incident: Incident, action: Action, attempt: Attempt) -> None:
        """Write its outcome, and when it is complete, on the attempt."""


class Engine:
    def __init__(self, settings: Settings, targets: Targets, now: datetime) -> None:
        self.settings, self.now, self._targets = settings, now, targets
        self.memory = Memory()
        self.pause: Stop | None = None
        self.on_change: Callable[[Incident], None] = lambda _: None
        self.on_forget: Callable[[Incident], None] = lambda _: None
        self._states: OrderedDict[str, Any] = OrderedDict()
        self._target_states: dict[str, TargetState] = {}
        self._breakers: dict[tuple[str, str], Breaker] = defaultdict(Breaker)
        self._attempts: dict[str, Attempt] = {}
        # By target: the incident and the run that have its lease.
        self._leases: dict[str, tuple[Incident, str]] = {}
        self._live: set[str] = set()
        self._alarms: list[tuple[datetime, int, str]] = []
        self._armed: dict[str, datetime] = {}
        self._order = count()

    def target_state(self, name: str) -> TargetState:
        return self._target_states.setdefault(name, TargetState(id=name))

    def inputs(self) -> Inputs:
        def probe(name: str) -> LatestProbe:
            return LatestProbe(
                at=self.now, down=self._targets.is_down(name, self.now), evidence="its probe fails"
            )

        def take_place(_: str) -> bool:
            return len(self._live) < self.settings.decision.max_queue_size

        return Inputs(
            self.settings,
            self.now,
            Ledger(self.memory),
            self.target_state,
            take_place,
            probe,
            lambda: self.pause,
        )

    def decide(self, rule: Callable[[Inputs], T]) -> T:
        result = rule(inputs := self.inputs())
        edits = list(inputs.incidents.edits.values())
        for edit in edits:
            self._save(edit.incident, inputs)
        for lead in [edit.incident for edit in edits if effects.matters(edit)]:
            self.decide(lambda inputs, lead=lead: effects.spread(lead, inputs))  # type: ignore[misc]
        return result

    def change(self, incident: Incident, edit: Callable[[Incident, Inputs], T]) -> T:
        return self.decide(lambda inputs: edit(inputs.incidents.edit(incident), inputs))

    def detect(self, batch: Batch) -> None:
        window, states = self.settings.ingestion.deduplication_window, self._states
        for group in batch.groups:
            states[group.key] = dedup.admit(
                states.pop(group.key, None), group, window, self.now, ulid()
            )
        known = {key: states.pop(key, None) for key in detection.keys_for(batch, self.settings)}
        states.update(detection.detect(known, batch, self.settings, self.now))
        while len(states) > 2 * _MOST_REMEMBERED:
            states.popitem(last=False)

    def classify(self, batch: Batch) -> None:
        for group in batch.groups:
            self.receive(group)
        for finding in batch.findings:
            if incident := self.memory.latest.get(finding.key):
                self.decide(lambda inputs: reports.apply_finding(incident, finding, inputs))  # noqa: B023
        while len(self.memory.incidents) > _MOST_REMEMBERED:
            self.memory.remove(oldest := next(iter(self.memory.incidents.values())))
            self._armed.pop(oldest.id, None)
            self._live.discard(oldest.id)
            self.on_forget(oldest)

    def receive(self, group: Group) -> Incident:
        def rule(inputs: Inputs) -> Incident:
            return reports.receive(self.memory.latest.get(group.key), group, inputs)

        incident = self.decide(rule)
        return self.decide(rule) if incident.superseded else incident

    def run_until(self, until: datetime) -> None:
        """Do what the sweep and the workers would do up to that time."""
        while self._alarms and self._alarms[0][0] <= until:
            at, _, name = heapq.heappop(self._alarms)
            if self._armed.get(name) == at:
                del self._armed[name]
                self.now = max(self.now, at)
                self.change(self.memory.incidents[name], self._wake)
        self.now = max(self.now, until)

    def _save(self, incident: Incident, inputs: Inputs) -> None:
        now = self.now
        for name in incident.halts:
            stop = Stop(id=incident.id, reason="an emergency", by="Lazarus", since=now)
            self.target_state(name).halt = self.target_state(name).halt or stop
        incident.due_at = None
        timers.schedule(incident, inputs)
        self.memory.put(incident)
        (self._live.add if incident.live_remedy else self._live.discard)(incident.id)
        self.on_change(incident)
        times = [timer.at for timer in timers.timers_of(incident)]
        times += [
            a.due_at for a in incident.actions if a.status is ActionStatus.RUNNING and a.due_at
        ]
        swept = filter(None, (incident.due_at, incident.quiet_at))
        times += [at if at > now or not incident.asked_at else now + _SWEEP for at in swept]
        due = min(times, default=None)
        if due and due < self._armed.get(incident.id, due + _SWEEP):
            self._armed[incident.id] = due
            heapq.heappush(self._alarms, (due, next(self._order), incident.id))
            if len(self._alarms) > 4 * _MOST_REMEMBERED:
                self._alarms = sorted(a for a in self._alarms if self._armed.get(a[2]) == a[0])

    def _wake(self, incident: Incident, inputs: Inputs) -> None:
        timers.tick(incident, inputs, lambda _: True)
        inputs.incidents.edit(incident)
        action = outcomes.next_in_turn(incident, self.now)
        if action and action.status is not ActionStatus.RUNNING:
            self._start(incident, action, inputs)
        elif action and action.due_at and action.due_at <= self.now:
            self._finish(incident, action, self._attempts.pop(str(action.attempt_id)), inputs)
        if incident.recheck_at and incident.recheck_at <= self.now:
            seen = self._targets.check(incident, None, self.now)
            if relapsed := rechecks.take_in(incident, seen, "errors go on", self.now, inputs):
                self._judge(relapsed, False)

    def _start(self, incident: Incident, action: Action, inputs: Inputs) -> None:
        name, now = str(incident.target), self.now
        if not admission.admit(incident, action, inputs):
            return None
        if (holder := self._leases.get(name)) and self._is_held(*holder, against=action):
            wait = guards.another_heal(self.target_state(name), now)
            return admission.turn_away(incident, action, wait, inputs)
        self._leases[name] = incident, action.run_id
        admission.claim(incident, action, attempt_id := ulid(), now)
        attempt, seen = (
            _attempt(incident, action, attempt_id, now),
            self._targets.check(incident, action, now),
        )
        verdict = admission.after_check(incident, action, seen, inputs)
        admission.note_check(incident, action, seen, now)
        if isinstance(verdict, admission.NotNeeded):
            return self._finish(incident, action, attempt, inputs)
        if obstacle := verdict or self._breaker(action):
            return admission.turn_away(incident, action, obstacle, inputs)
        target = self.settings.targets[name.partition("/")[0]]
        unit, budget = admission.unit_of(incident, action), guards.budget_of(self.settings, target)
        guards.charge(self.target_state(name), action, unit, budget, now)
        attempt.applied_at = now
        self._targets.apply(incident, action, attempt)
        self._attempts[attempt_id], action.due_at = attempt, attempt.completed_at
        return None

    def _is_held(self, owner: Incident, run_id: str, against: Action) -> bool:
        running = any(action.status is ActionStatus.RUNNING for action in owner.actions)
        return running or (run_id != against.run_id and rungs.is_under_way(owner, run_id))

    def _breaker(self, action: Action) -> guards.Wait | None:
        if action.cleanup or action.type == ActionType.ROLLBACK:
            return None
        key, limits = (action.label, str(action.target)), self.settings.circuit_breaker
        self._breakers[key], until = breaker.admit(self._breakers[key], limits, self.now)
        return guards.open_breaker(until) if until else None

    def _finish(self, incident: Incident, action: Action, attempt: Attempt, inputs: Inputs) -> None:
        if attempt.applied_at and not action.cleanup:
            self._judge(action, attempt.outcome not in (Outcome.FAILED, Outcome.UNKNOWN))
        outcomes.finish(incident, action, attempt, inputs)

    def _judge(self, action: Action, worked: bool) -> None:
        key, limits = (action.label, str(action.target)), self.settings.circuit_breaker
        self._breakers[key] = breaker.record(self._breakers[key], ulid(), worked, limits, self.now)
        if not worked:
            guards.mark_failed(self.target_state(key[1]), str(action.attempt_id))


def _attempt(incident: Incident, action: Action, attempt_id: str, now: datetime) -> Attempt:
    return Attempt(
        id=attempt_id,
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
        outcome=Outcome.NOT_NEEDED,
        result=HealingResult(success=True, message="the fault is not there"),
    )
