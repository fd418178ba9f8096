"""What an act would do, described from the result of deciding it on incidents that are not saved.

The digest covers all that is said but the times, which move while a person reads. An act that
names a digest is refused if its own description has another.
"""

import hashlib
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import ActionStatus, ActionType, IncidentStatus
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.model.target import Breaker
from lazarus_tasks.outage import admission, breaker, culprit, guards, ladders, planning, standing
from lazarus_tasks.outage.inputs import Conflict, Inputs
from lazarus_tasks.stages.base import Services, queue_of
from lazarus_tasks.store.connection import STORE_ERRORS


@dataclass(frozen=True)
class Line:
    """One sentence, which ends with a countdown to `at` or with `span`, if it has either."""

    text: str
    at: datetime | None = None
    span: timedelta | None = None


@dataclass(frozen=True)
class Preview:
    lines: list[Line]
    plan: list[str] = field(default_factory=list)
    parameters: dict[str, str] = field(default_factory=dict)
    diff: str | None = None
    # The act would achieve nothing, and the lines say why.
    idle: bool = False
    plan_digest: str = ""

    @property
    def digest(self) -> str:
        said = [line.text for line in self.lines], self.plan, sorted(self.parameters.items())
        return hashlib.sha256(ascii((said, self.diff, self.plan_digest)).encode()).hexdigest()[:16]

    def as_json(self) -> dict[str, Any]:
        lines = [
            {"text": f"{line.text} {spell(line.span)}" if line.span else line.text, "at": line.at}
            for line in self.lines
        ]
        shown = {"plan": self.plan, "parameters": self.parameters, "diff": self.diff}
        return shown | {"lines": lines, "idle": self.idle, "digest": self.digest}


class Previewed(Exception):
    """Ends an act just before its first write."""

    def __init__(self, preview: Preview) -> None:
        self.preview = preview


class Outdated(Conflict):
    def __init__(self) -> None:
        super().__init__("Nothing was done, because it would no longer do what you were shown.")


def idle(why: str) -> Preview:
    return Preview([Line(why)], idle=True)


@dataclass
class Readiness:
    """Redis is asked once for a whole page, since one that hangs costs seconds each time."""

    services: Services

    @cached_property
    def facts(self) -> tuple[set[str], dict[tuple[str, str], Breaker]] | None:
        """The queues that have a worker, and the breakers."""
        store = self.services.store
        with suppress(*STORE_ERRORS):
            return store.presence.served_queues(), store.breakers.all()
        return None


@dataclass(frozen=True)
class Change:
    """An outage's lead as it was read, and as an act has left it."""

    before: Incident
    after: Incident
    inputs: Inputs
    services: Services

    def describe(self, act: str) -> Preview:
        return _DESCRIPTIONS[act](self)

    @property
    def asked(self) -> Action:
        """The action that waited for this decision."""
        assert self.before.live_remedy
        return self.before.live_remedy

    @property
    def target(self) -> str:
        return self.after.target or self.after.component


def approval(lead: Incident, action: Action, inputs: Inputs, readiness: Readiness) -> Preview:
    """An approval changes nothing that this reads, so a card can show it beforehand."""
    obstacle = _obstacle(lead, action, inputs, readiness)
    return _with_plan(action, [Line(f"Once approved, {obstacle or 'it runs at once'}")])


def _reject(change: Change) -> Preview:
    text = f"{change.asked.title} is not run, and {change.target} is left to you"
    return Preview([Line(text)], plan_digest=change.asked.plan_digest)


def _delay(change: Change) -> Preview:
    old, new = change.asked, change.after.action(change.asked.id)
    assert new.due_at
    if old.auto_approve_at and old.auto_approve_at == new.auto_approve_at:
        text = "A delay this short changes nothing: it approves itself only"
        return Preview([Line(text, old.auto_approve_at)], idle=True)
    then = "It then approves itself, unless it is rejected"
    if not new.auto_approve_at:
        then = "You are then asked again, and it still needs an approval"
    wait = Line("It is put off for", span=new.due_at - change.inputs.now)
    sooner = (
        [Line("This replaces a longer delay")] if old.due_at and old.due_at > new.due_at else []
    )
    return Preview([wait, Line(then), *sooner])


def _modify(change: Change) -> Preview:
    old, new = change.asked, change.after.actions[-1]
    if (new.plan_digest, new.parameters) == (old.plan_digest, old.parameters):
        return idle("This is the plan that is already proposed")
    return _next_step(change, Line(f"This plan takes the place of {old.title}"))


def _retry(change: Change) -> Preview:
    if len(change.after.timeline) == len(change.before.timeline):
        return idle("The ladder has only just been started again")
    return _next_step(change)


def _rollback(change: Change) -> Preview:
    lead, settings = change.after, change.inputs.settings
    known = {action.id: action for action in change.before.actions}
    changed = [a for a in lead.actions if a.undoes and a.live and known.get(a.id) != a]
    if not changed:
        return idle("It is being rolled back already")
    undo = changed[-1]
    if (step := admission.step_of(lead, undo, settings)) is None:
        return idle("It cannot be rolled back, because its configuration has changed since it ran")
    attempt = change.services.store.history.get(undo.undoes)
    check = (
        f"Lazarus cannot tell whether {change.target} has been changed since, and does not check"
    )
    if attempt and attempt.digest is not None:
        check = "It is refused if something else has changed the same thing since"
    stop = standing.stop_on(undo.target, change.inputs)
    lines = [check, f"It waits, because {stop.why}" if stop else "It runs at once"]
    if undo.id not in known:
        lines.append("The fault may come back. The remedy is not applied again unless you retry")
    plan = undo.plan
    if step.undo:
        plan = change.services.intake.clean([f"run `{shlex.join(step.undo)}`"])
    return Preview([Line(text) for text in lines], plan)


def _acknowledge(change: Change) -> Preview:
    return Preview([Line("Reminders stop")])


def _mute(change: Change) -> Preview:
    if (until := change.after.muted_until) is None:
        return Preview([Line("Notices about it are sent again")])
    text = "Notices about it, except emergencies, stop for"
    lines = [Line(text, span=until - change.inputs.now), Line("This holds back no remedy")]
    return Preview(lines)


def _resolve(change: Change) -> Preview:
    lead, live = change.after, change.before.live_remedy
    whole = ", with the symptoms that follow it" if lead.has_members else ""
    lines = [f"This closes the incident{whole}, although nothing proves that it is over"]
    read = change.services.store.outages
    rest = read.briefs([lead.outage_id, *read.parts_of(lead.outage_id)]).values()
    if any(b.id != lead.id and not (b.lead_id or b.resolution) for b in rest):
        lines.append("Others that failed with it stay open, and may now get remedies of their own")
    lines += [f"{live.title} is withdrawn"] if live else []
    lines += [f"Still halted: {', '.join(lead.halts[:20])}"] if lead.halts else []
    probe = change.inputs.latest_probe(lead.target) if lead.target else None
    lines += [f"The latest probe of {lead.target} failed"] if probe and probe.down else []
    return Preview([Line(text) for text in (*lines, "A new report opens a new incident")])


_DESCRIPTIONS = {
    "approve": lambda c: approval(
        c.after, c.after.action(c.asked.id), c.inputs, Readiness(c.services)
    ),
    "reject": _reject,
    "delay": _delay,
    "modify": _modify,
    "retry": _retry,
    "rollback": _rollback,
    "acknowledge": _acknowledge,
    "mute": _mute,
    "resolve": _resolve,
}


def _next_step(change: Change, *first: Line) -> Preview:
    lead, now = change.after, change.inputs.now
    known = {action.id for action in change.before.actions}
    action = next((a for a in reversed(lead.actions) if a.id not in known), None)
    if action is None or action.type in (ActionType.ESCALATE, ActionType.HALT):
        return Preview([*first, Line("No remedy starts now"), Line(lead.timeline[-1].text)])
    if action.status is ActionStatus.OBSERVED:
        return _with_plan(action, [*first, Line("It is only recorded: the mode is observe")])
    obstacle = _obstacle(lead, action, change.inputs, Readiness(change.services))
    lines, decision = [*first], lead.decision
    if lead.status is IncidentStatus.HEALING:
        lines.append(
            Line(
                f"No approval is needed, {'but' if obstacle else 'and'} "
                f"{obstacle or 'it runs at once'}"
            )
        )
    elif (due := action.auto_approve_at) is None:
        lines.append(Line("It waits for an approval of its own"))
    elif decision and decision.not_before == due:
        lines.append(Line("Unless it is rejected, it approves itself when the delay ends,", due))
    else:
        lines.append(Line("Unless it is rejected, it approves itself after", span=due - now))
    if obstacle and lead.status is not IncidentStatus.HEALING:
        lines.append(Line(f"Once approved, {obstacle}"))
    later = planning.rungs_of(lead, change.inputs.settings)[action.rung + 1 :]
    rest = ", then ".join(map(ladders.name_of, later))
    then = f"the ladder goes on with {rest}" if rest else "a person must take over"
    return _with_plan(action, [*lines, Line(f"If it fails, {then}")])


def _with_plan(action: Action, lines: list[Line]) -> Preview:
    return Preview(
        lines, action.plan, action.parameters, action.diff, plan_digest=action.plan_digest
    )


def _obstacle(lead: Incident, action: Action, inputs: Inputs, readiness: Readiness) -> str | None:
    """What a worker would find in its way. Another heal or a boot is over too soon to mention."""
    settings, now = inputs.settings, inputs.now
    if (target := settings.target(action.target)) is None or action.target is None:
        return f"it is refused, because {action.target} is no longer in the configuration"
    if planning.observes(settings, target):
        return "it is only recorded, because the mode is observe"
    if admission.step_of(lead, action, settings) is None:
        return "it is planned anew, because its configuration has changed"
    if stop := standing.stop_on(action.target, inputs):
        return f"it waits, because {stop.why}"
    if readiness.facts is None:
        return "it waits, because Redis is away"
    served, breakers = readiness.facts
    if queue_of(target) not in served:
        return f"it cannot start, because no worker for {action.target} is alive"
    if blame := culprit.known_broken(target.depends_on, inputs):
        return f"it waits for {blame.target}, which is down"
    state, budget = inputs.target_state(action.target), guards.budget_of(settings, target)
    if state.lease and state.lease.phase == "orphaned":
        return "it waits, because an interrupted heal may still be running"
    if over := guards.over_budget(state, admission.unit_of(lead, action), budget, now):
        return f"it is refused: {over}"
    known = breakers.get((action.label, action.target), Breaker())
    if breaker.admit(known, settings.circuit_breaker, now)[1]:
        return "it waits until its circuit breaker closes, or the target is reset"
    return None
