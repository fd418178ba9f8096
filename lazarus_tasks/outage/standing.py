"""How an incident stands, in the one set of words that the console, links and `why` share."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto

from pydantic import Field

from lazarus_tasks.model.base import Record
from lazarus_tasks.model.enums import ActionStatus, ActionType, IncidentStatus, Severity
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Obstacle, Reason
from lazarus_tasks.outage import guards
from lazarus_tasks.outage.inputs import Inputs


class LiveStep(Record):
    type: str
    status: ActionStatus
    cleanup: bool = False
    obstacle: Obstacle | None = None
    waiting_for: str | None = None
    auto_approve_at: datetime | None = None
    due_at: datetime | None = None


class Brief(Record):
    """As little of an incident as says how it stands, so that thousands can be ranked."""

    id: str
    status: IncidentStatus
    severity: Severity
    # Incidents that were resolved under the first stored format have neither of these.
    outage_id: str | None = None
    reason: Reason | None = None
    lead_id: str | None = None
    target: str | None = None
    resolution: str | None = None
    acknowledged_by: str | None = None
    waits_for: str | None = None
    live_steps: list[LiveStep] = Field(default_factory=list)

    @classmethod
    def of(cls, incident: Incident) -> "Brief":
        live = [dict(action) for action in incident.actions if action.live]
        return cls.model_validate(dict(incident) | {"live_steps": live})


class Turn(StrEnum):
    """Whose turn it is, the most urgent first."""

    DECIDE = auto()
    TAKE_OVER = auto()
    UNBLOCK = auto()
    HELD = auto()
    HEALING = auto()
    TAKEN = auto()
    # It follows another incident, or is only listed.
    NOBODY = auto()


NEEDS_A_PERSON = (Turn.DECIDE, Turn.TAKE_OVER, Turn.UNBLOCK)


@dataclass(frozen=True)
class Standing:
    label: str
    tone: str
    turn: Turn
    # What is in the way, if anything is.
    why: str = ""
    until: datetime | None = None


_ENDED = {
    "verified": Standing("Healed", "good", Turn.NOBODY),
    "unverified": Standing("Unverified", "warn", Turn.NOBODY, "nothing could prove the remedy"),
    "not_needed": Standing("Not needed", "plain", Turn.NOBODY),
    "recovered": Standing("Recovered", "good", Turn.NOBODY),
    "quiet": Standing("Went quiet", "plain", Turn.NOBODY),
    "by_operator": Standing("Resolved", "plain", Turn.NOBODY),
}
_OBSTACLES = {
    **dict.fromkeys(
        (Obstacle.ORPHAN, Obstacle.BREAKER, Obstacle.HOST), ("Blocked", "bad", Turn.UNBLOCK)
    ),
    Obstacle.DELAY: ("Delayed", "warn", Turn.HELD),
    Obstacle.DEPENDENCY: ("Waiting", "plain", Turn.NOBODY),
    **dict.fromkeys(
        (Obstacle.LEASE, Obstacle.GROUP, Obstacle.TARGET, Obstacle.STORE),
        ("Waiting", "busy", Turn.HEALING),
    ),
}


def of(incident: Brief, inputs: Inputs) -> Standing:
    """For an incident that leads. A member stands as its lead does."""
    step = next(iter(incident.live_steps), None)
    if incident.status is IncidentStatus.RESOLVED:
        return _ENDED[incident.resolution or "by_operator"]
    if step and (step.cleanup or step.status is ActionStatus.RUNNING):
        undoing = step.type == ActionType.ROLLBACK
        if incident.status is not IncidentStatus.ESCALATED:
            return Standing("Rolling back" if undoing else "Healing", "busy", Turn.HEALING)
    if incident.reason is Reason.ROLLED_BACK:
        return Standing("Rolled back", "warn", Turn.TAKEN)
    if incident.status is IncidentStatus.NEW:
        return Standing("Open", "plain", Turn.NOBODY)
    if incident.reason is Reason.ACKNOWLEDGED:
        return Standing("Acknowledged", "plain", Turn.NOBODY)
    if incident.reason is Reason.OBSERVED:
        return Standing("Observed only", "plain", Turn.HELD, "the mode is observe")
    if incident.reason is not Reason.EMERGENCY and (held := _held(incident.target, inputs)):
        return held
    if incident.status is IncidentStatus.ESCALATED:
        if incident.acknowledged_by:
            return Standing("Acknowledged", "warn", Turn.TAKEN)
        label = "Emergency" if incident.reason is Reason.EMERGENCY else "Escalated"
        return Standing(label, "bad", Turn.TAKE_OVER)
    return _with_a_remedy_to_come(incident, inputs)


def stop_on(target: str | None, inputs: Inputs) -> Standing | None:
    """From the target's state and not the action's, which learns of a stop only when it is due."""
    stop = guards.stopped(inputs.pause(), inputs.states_of(target), inputs.now) if target else None
    if stop is None or stop.obstacle is Obstacle.HOLD:
        return _held(target, inputs)
    label, tone = ("Paused", "warn") if stop.obstacle is Obstacle.PAUSE else ("Halted", "bad")
    return Standing(label, tone, Turn.UNBLOCK, stop.reason)


def _held(target: str | None, inputs: Inputs) -> Standing | None:
    states, now = inputs.states_of(target) if target else [], inputs.now
    if not (target and (first := guards.on_hold(states, now))):
        return None
    ends = [hold.until for state in states for hold in state.holds if hold.covers(now)]
    until = max(filter(None, ends), default=None)
    for silence in inputs.silences_on(target):
        reason = f": {silence.reason}" if silence.reason else ""
        why = f"{target} is silenced (by {silence.by}{reason})"
        return Standing("Silenced", "muted", Turn.HELD, why, until)
    return Standing("On hold", "muted", Turn.HELD, first.reason, until)


def _with_a_remedy_to_come(incident: Brief, inputs: Inputs) -> Standing:
    step, stop = next(iter(incident.live_steps), None), stop_on(incident.target, inputs)
    if step and step.status is ActionStatus.AWAITING_APPROVAL:
        label = "Counting down" if step.auto_approve_at else "Needs approval"
        return Standing("Delayed" if step.due_at else label, "warn", Turn.DECIDE)
    if incident.waits_for:
        why = f"it depends on {incident.waits_for}, which is down"
        return Standing("Waiting", "plain", Turn.NOBODY, why)
    if stop:
        return stop
    if step and step.obstacle in _OBSTACLES:
        return Standing(*_OBSTACLES[step.obstacle], step.waiting_for or "")
    return Standing("Healing" if step else "Waiting", "busy", Turn.HEALING)
