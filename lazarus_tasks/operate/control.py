"""What operators do. Each act goes into the audit trail under their name."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TypeVar

from lazarus_tasks.model.base import spell, ulid, utcnow
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Obstacle, Reason
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.model.target import Stop, TargetState
from lazarus_tasks.operate import stops
from lazarus_tasks.operate.previews import Change, Outdated, Preview, Previewed
from lazarus_tasks.outage import approvals, endings, judge, rollbacks
from lazarus_tasks.outage.inputs import Inputs, NotFound
from lazarus_tasks.settings.base import nearest
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target
from lazarus_tasks.stages.base import Services, Wakeup
from lazarus_tasks.stages.changes import Changed, change, decide, wake_waiting

T = TypeVar("T")


def declared(settings: Settings, name: str) -> Target:
    target = settings.target(name)
    if target is None or ("/" in name and not target.each):
        hint = (
            nearest(name[:80], list(settings.targets)) if settings.targets else "none is declared"
        )
        raise NotFound(f"There is no target {name[:80]!r}; {hint}")
    return target


def owner_of(services: Services, action_id: str) -> Incident:
    if incident := services.store.incidents.with_action(action_id):
        return incident
    raise NotFound(
        f"There is no action {action_id[:80]!r}. `lazarus status` lists those that wait."
    )


def with_instances(services: Services, name: str) -> list[str]:
    declared(services.settings, name)
    return [name, *services.store.targets.instances_of(name)]


@dataclass
class Operator:
    services: Services
    name: str
    wakeups: list[Wakeup] = field(default_factory=list)
    # Only say what the act would do; or do it only if its preview still has this digest.
    previewing: bool = False
    expected: str | None = None

    def confirm(self, describe: Callable[[], Preview]) -> None:
        """An act that can be previewed calls this before it writes anything."""
        if self.previewing:
            raise Previewed(describe())
        if self.expected is not None and describe().digest != self.expected:
            raise Outdated

    def _change(
        self, act: str, lead: Incident | str, rule: Callable[[Incident, Inputs], T]
    ) -> Changed[T]:
        """What is confirmed is the very result that is saved, under the revision that was read."""

        def confirmed(incident: Incident, inputs: Inputs) -> T:
            result, before = rule(incident, inputs), inputs.incidents.edits[incident.id].before
            assert before
            self.confirm(lambda: Change(before, incident, inputs, self.services).describe(act))
            return result

        changed = change(self.services, lead, confirmed)
        self.wakeups += changed.wakeups
        return changed

    def on_action(
        self,
        act: str,
        action_id: str,
        rule: Callable[[Incident, Action, Inputs], Action],
        detail: str = "",
    ) -> Action:
        known = owner_of(self.services, action_id)
        lead, action = approvals.current(known, known.action(action_id), self.services.inputs())
        action_id = action.id
        changed = self._change(act, lead, lambda i, inputs: rule(i, i.action(action_id), inputs))
        self.audit(act, action_id, detail)
        return changed.result

    def on_incident(
        self,
        act: str,
        incident_id: str,
        rule: Callable[[Incident, Inputs], None],
        detail: str = "",
    ) -> Incident:
        """What is done to a member is done to its outage."""
        known = self.services.store.incidents.get(incident_id)
        changed = self._change(act, (known and known.lead_id) or incident_id, rule)
        self.audit(act, incident_id, detail)
        return changed.incident

    def roll_back(self, action_id: str) -> Action:
        history = self.services.store.history

        def request(incident: Incident, action: Action, inputs: Inputs) -> Action:
            return rollbacks.request(
                incident, action, history.get(action.attempt_id), self.name, inputs
            )

        return self.on_action("rollback", action_id, request)

    def try_remedy(self, name: str, wanted: str | None) -> Action:
        target = declared(self.services.settings, name)
        incident, wakeups = decide(
            self.services, lambda inputs: approvals.trial(target, name, wanted, self.name, inputs)
        )
        self.wakeups += wakeups
        self.audit("test", name, incident.actions[-1].type)
        return incident.actions[-1]

    def pause(self, reason: str) -> Stop:
        self.confirm(lambda: stops.pausing(self.services))
        stop = Stop(id=ulid(), reason=reason, by=self.name, since=utcnow())
        self.services.store.targets.set_pause(stop)
        self.audit("pause", "all healing", reason)
        return stop

    def hold(self, name: str, length: timedelta, start: datetime | None, reason: str) -> Stop:
        declared(self.services.settings, name)
        now = utcnow()
        since = start or now
        self.confirm(lambda: stops.holding(self.services, self._states_of(name), since, length))
        stop = Stop(id=ulid(), reason=reason, by=self.name, since=since, until=since + length)

        def add(state: TargetState) -> None:
            state.holds = [hold for hold in state.holds if hold.until and hold.until > now] + [stop]

        self.services.store.targets.change(name, add)
        self.audit(
            "hold", name, f"for {spell(length)} from {since:%Y-%m-%d %H:%M:%S} UTC. {reason}"
        )
        return stop

    def release_hold(self, name: str, hold_id: str) -> None:
        def drop(state: TargetState) -> None:
            state.holds = [hold for hold in state.holds if hold.id != hold_id]

        declared(self.services.settings, name)
        self.services.store.targets.change(name, drop)
        self.audit("release", name, hold_id)
        self._send_held_pages(name)
        self.wakeups += wake_waiting(self.services, None)

    def resume(self, name: str | None, only: Collection[str] | None = None) -> list[str]:
        """What was lifted: without a target the pause, and with one its stops, or `only` these."""
        targets = self.services.store.targets
        if name is None:
            self.confirm(lambda: stops.unpausing(self.services))
            lifted = ["the pause"] if targets.pause() else []
            targets.set_pause(None)
        else:
            names, now = self._states_of(name), utcnow()
            self.confirm(lambda: stops.resuming(self.services, names, only))
            gone = [
                stop
                for each in names
                for stop in targets.change(each, lambda state: stops.lift(state, only, now))
            ]
            lifted = list(dict.fromkeys(stop.name for stop in gone))
            if any(stop.obstacle is Obstacle.HOLD for stop in gone):
                self._send_held_pages(name)
            if halted := [stop.target for stop in gone if stop.obstacle is Obstacle.HALT]:
                self.services.store.breakers.reset(name)
                self._end_emergencies(names if only is None else halted)
        self.audit("resume", name or "all healing", ", ".join(lifted))
        self.wakeups += wake_waiting(self.services, None)
        return lifted

    def reset(self, name: str) -> None:
        """Close the target's breakers, restore its budget, and forget its remedies' record."""

        def forgive(state: TargetState) -> None:
            state.trusted_since = utcnow()
            for run in state.runs:
                run.charged = False

        self.confirm(lambda: stops.resetting(self.services, self._states_of(name)))
        for each in self._states_of(name):
            self.services.store.targets.change(each, forgive)
        self.services.store.breakers.reset(name)
        for each in self._states_of(name):
            for spent in self.services.store.incidents.open_with(
                target=each, reason=Reason.OVER_BUDGET
            ):
                self.wakeups += change(self.services, spent, self._take_up).wakeups
        self.audit("reset", name, "")
        self.wakeups += wake_waiting(self.services, None)

    def _take_up(self, incident: Incident, inputs: Inputs) -> None:
        if incident.reason is Reason.OVER_BUDGET and not incident.lead_id:
            text = "The budget is restored, so the ladder starts again"
            incident.note(inputs.now, "retried", text, actor=self.name)
            judge.start_over(incident, inputs)

    def _send_held_pages(self, name: str) -> None:
        def review(incident: Incident, inputs: Inputs) -> None:
            incident.review_at = inputs.now

        for incident in self.services.store.incidents.owing_pages(name):
            self.wakeups += change(self.services, incident, review).wakeups

    def _end_emergencies(self, resumed: list[str]) -> None:
        def lift(incident: Incident, inputs: Inputs) -> None:
            names = [name for name in incident.halts if name in resumed]
            endings.lift_halts(incident, names, self.name, inputs)

        for incident in self.services.store.incidents.halting(resumed):
            self.wakeups += change(self.services, incident, lift).wakeups

    def _states_of(self, name: str) -> list[str]:
        return with_instances(self.services, name)

    def audit(self, act: str, subject: str, detail: str) -> None:
        keep = self.services.settings.retention.history
        self.services.store.audit.add(utcnow(), self.name, act, subject, detail.strip(), keep)
