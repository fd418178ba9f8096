"""How each target stands, from its checks, its guards and its open incidents."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from lazarus_tasks.model.base import spell, utcnow
from lazarus_tasks.model.target import TargetState
from lazarus_tasks.operate import marks
from lazarus_tasks.outage import breaker, guards, heartbeats, planning
from lazarus_tasks.settings.target import Target
from lazarus_tasks.stages.base import Services, queue_of
from lazarus_tasks.watch import limits

Json = dict[str, Any]
# Longer than a probe that hangs takes to give up.
_STALE_AFTER = timedelta(seconds=15)
_MOST_STATES = 5000
_UNTOUCHED = TargetState(id="")
_NUMBER = re.compile(r"\d+")


def breakers(services: Services) -> dict[tuple[str, str], str]:
    """By action and target."""
    rule, now = services.settings.circuit_breaker, utcnow()
    stored = services.store.breakers.all().items()
    return {key: breaker.as_of(state, rule, now).state for key, state in stored}


def listing(services: Services) -> list[Json]:
    """Every declared target, and every instance that Lazarus knows of, by name."""
    survey = Survey(services)
    return [survey.row(name) for name in survey.names]


def gravest_first(rows: Iterable[Json]) -> list[Json]:
    """In one state, those under maintenance come last, and web-2 comes before web-10."""

    def order(row: Json) -> tuple[int, bool, str]:
        is_muted = any(mark["tone"] == "muted" for mark in row["marks"])
        name = _NUMBER.sub(lambda number: number[0].zfill(12), row["name"].lower())
        return marks.RANK[row["state"]], is_muted, name

    return sorted(rows, key=order)


def is_in_trouble(row: Json) -> bool:
    return row["marks"][0]["tone"] in ("bad", "warn", "busy")


class Survey:
    """One look at all targets, in a few queries however many there are."""

    def __init__(self, services: Services) -> None:
        store, inputs = services.store, services.inputs()
        self.settings, self.now = inputs.settings, inputs.now
        self.probes, self._limits = store.presence.probes(), store.presence.checks.limits()
        self._beats, self._served = store.presence.heartbeats(), store.presence.served_queues()
        self._open, self._held_back = store.search.open_on_targets(), store.search.held_back()
        self._waits_for = store.search.waiting_for_others()
        # With no heartbeat to count from, only the watcher knows how long it has been listening.
        unheard = [
            name
            for name, target in self.settings.targets.items()
            if target.heartbeat and name in self._open and name not in self._beats
        ]
        self._never_came = store.search.reported_by(heartbeats.HINT, unheard)
        self._breakers: dict[str, dict[str, str]] = defaultdict(dict)
        for (action, name), state in breakers(services).items():
            self._breakers[name][action] = state
        self._silences_on = inputs.silences_on
        self._silences = {each.id: each.as_json() for each in inputs.silences}
        self._states = store.targets.all(_MOST_STATES)
        known = {*self.settings.targets, *self._states, *self._open, *self._beats}
        self.names = sorted(name for name in known if self.settings.target(name))
        if len(self._states) == _MOST_STATES:
            self._states |= store.targets.get_many(list(set(self.names) - set(self._states)))

    def row(self, name: str) -> Json:
        target, now = self.settings.target(name), self.now
        assert target
        state = self._states.get(name, _UNTOUCHED)
        parent = self._states.get(target.name) if name != target.name else None
        budget = guards.budget_of(self.settings, target)
        row = {
            "name": name,
            "kind": target.kind,
            "host": target.host,
            "team": target.team,
            "group": target.group,
            "each": target.each,
            "mode": "observe" if planning.observes(self.settings, target) else "act",
            "hasWorker": queue_of(target) in self._served,
            "watchSeconds": every.total_seconds() if (every := probed_every(target)) else None,
            "probe": self._probe(name, target),
            "limits": self._measures(target),
            "heartbeat": self._heartbeat(name, target),
            "lastHeartbeat": self._beats.get(name),
            "openIncidents": self._open.get(name, {}),
            "waitingFor": self._held_back.get(name),
            "waitsFor": self._waits_for.get(name),
            "breakers": self._breakers.get(name, {}),
            "budget": {
                "used": len(guards.spent(state, budget, now)),
                "max": budget.max,
                "perSeconds": budget.per.total_seconds(),
            },
            "halt": state.halt and state.halt.as_json(),
            "parentHalt": parent and parent.halt and parent.halt.as_json(),
            "holds": [
                hold.as_json() | {"target": owner.id}
                for owner in filter(None, (state, parent))
                for hold in owner.holds
                if hold.until and hold.until > now
            ],
            "silences": [self._silences[each.id] for each in self._silences_on(name)],
            "lease": state.lease.as_json() if state.lease and guards.busy(state, now) else None,
            "demoted": list(guards.demoted(state).values()),
        }
        found = marks.of(row, now)
        return row | {"state": found[0]["name"], "marks": found}

    def _probe(self, name: str, target: Target) -> Json | None:
        if not (probed_every(target) and (probe := self.probes.get(name))):
            return None
        return _aged(probe, probe["at"], patience(target), self.now, "probed")

    def _measures(self, target: Target) -> dict[str, Json | None]:
        if not target.limits:
            return {}
        noted = self._limits.get(target.name) or {"limits": {}}
        longest = limits.NOTE_EVERY + 2 * (target.watch or limits.EVERY) + _STALE_AFTER
        return {
            name: (measure := noted["limits"].get(name))
            and _aged(measure, noted["at"], longest, self.now, "measured")
            for name in target.limits.names
        }

    def _heartbeat(self, name: str, target: Target) -> Json | None:
        if not (expected := target.heartbeat) or (target.each and name == target.name):
            return None
        last = self._beats.get(name)
        overdue_at = last and heartbeats.deadline(expected, last)
        return {
            "everySeconds": expected.every and expected.every.total_seconds(),
            "cron": expected.cron,
            "timezone": expected.timezone,
            "overdueAt": overdue_at,
            "missed": overdue_at <= self.now if overdue_at else name in self._never_came,
        }


def probed_every(target: Target) -> timedelta | None:
    """`watch` may also be there for its limits alone."""
    return target.watch if target.watch and target.can_probe() else None


def patience(target: Target) -> timedelta:
    """How long a probe's reading stands."""
    slowest = target.probe.timeout if target.probe else timedelta()
    return 2 * (target.watch or timedelta()) + slowest + _STALE_AFTER


def _aged(reading: Json, at: str, longest: timedelta, now: datetime, done: str) -> Json:
    shown = {"at": at, "fault": reading["fault"], "evidence": reading["evidence"], "stale": False}
    if (age := now - datetime.fromisoformat(at)) <= longest:
        return shown
    evidence = f"nothing has {done} it for {spell(age)}; back then: {reading['evidence']}"
    return shown | {"stale": True, "fault": "cannot tell", "evidence": evidence}
