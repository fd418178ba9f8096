"""The tables of transitions. Nothing else writes the status of an incident or an action."""

from typing import NamedTuple

from lazarus_tasks.model.enums import ActionStatus, IncidentStatus
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Reason
from lazarus_tasks.model.remedy import Action, HealingResult

NEW, ACK, HEALING = IncidentStatus.NEW, IncidentStatus.ACK, IncidentStatus.HEALING
RESOLVED, ESCALATED = IncidentStatus.RESOLVED, IncidentStatus.ESCALATED
_OPEN = frozenset({NEW, ACK, HEALING, ESCALATED})
_ANY = _OPEN | {RESOLVED}


class Transition(NamedTuple):
    sources: frozenset[IncidentStatus]
    to: IncidentStatus


TRANSITIONS = {
    Reason.REOPENED: Transition(_ANY, NEW),
    Reason.ACKNOWLEDGED: Transition(frozenset({NEW}), ACK),
    Reason.WAITING: Transition(_OPEN, ACK),
    Reason.PLANNED: Transition(_OPEN, ACK),
    Reason.OBSERVED: Transition(_OPEN, ACK),
    Reason.APPROVED: Transition(frozenset({ACK}), HEALING),
    Reason.NO_REMEDY: Transition(_OPEN, ESCALATED),
    Reason.GAVE_UP: Transition(_OPEN, ESCALATED),
    Reason.OVER_BUDGET: Transition(_OPEN, ESCALATED),
    Reason.REJECTED: Transition(_OPEN, ESCALATED),
    Reason.CANNOT_RUN: Transition(_ANY, ESCALATED),
    Reason.DOUBTED: Transition(_ANY, ESCALATED),
    Reason.OUTCOME_UNKNOWN: Transition(_ANY, ESCALATED),
    Reason.NOT_CLEANED_UP: Transition(_ANY, ESCALATED),
    Reason.INSANITY: Transition(_ANY, ESCALATED),
    Reason.EMERGENCY: Transition(_ANY, ESCALATED),
    Reason.REQUESTED: Transition(_ANY, ESCALATED),
    Reason.ROLLED_BACK: Transition(_ANY, ESCALATED),
    Reason.VERIFIED: Transition(_OPEN, RESOLVED),
    Reason.UNVERIFIED: Transition(_OPEN, RESOLVED),
    Reason.NOT_NEEDED: Transition(_OPEN, RESOLVED),
    Reason.RECOVERED: Transition(_OPEN, RESOLVED),
    Reason.QUIET: Transition(_OPEN, RESOLVED),
    Reason.BY_OPERATOR: Transition(_OPEN, RESOLVED),
}
# After any other escalation, a new kind of error still gets its own ladder.
FOR_A_PERSON_ALONE = frozenset(
    {
        *(Reason.OUTCOME_UNKNOWN, Reason.NOT_CLEANED_UP, Reason.INSANITY, Reason.EMERGENCY),
        *(Reason.REQUESTED, Reason.REJECTED, Reason.ROLLED_BACK),
    }
)

_A = ActionStatus
ACTION_TRANSITIONS = {
    _A.AWAITING_APPROVAL: {_A.PENDING, _A.REJECTED, _A.WITHDRAWN, _A.OBSERVED},
    _A.PENDING: {_A.PENDING, _A.RUNNING, _A.FAILED, _A.WITHDRAWN, _A.OBSERVED},
    _A.RUNNING: {_A.PENDING, _A.COMPLETED, _A.FAILED, _A.WITHDRAWN},
    # A retry.
    _A.FAILED: {_A.PENDING},
}


class IllegalTransition(Exception):
    """A bug: nothing is saved."""


def move(incident: Incident, reason: Reason) -> None:
    sources, to = TRANSITIONS[reason]
    if incident.status not in sources:
        raise IllegalTransition(f"{incident.id} is {incident.status}, and cannot be {reason}")
    incident.status, incident.reason = to, reason
    if to is not RESOLVED:
        incident.resolved_at = incident.resolution = incident.ends_at = None


def copy(member: Incident, lead: Incident) -> None:
    """A member makes no transitions of its own."""
    member.status, member.reason = lead.status, lead.reason
    member.resolved_at, member.resolution = lead.resolved_at, lead.resolution


def doubt(member: Incident) -> None:
    """For one that closes with a verified outage, whose proof says nothing about it."""
    member.reason, member.resolution = Reason.UNVERIFIED, "unverified"


def move_action(action: Action, to: ActionStatus, error: str | None = None) -> None:
    if to not in ACTION_TRANSITIONS.get(action.status, ()):
        raise IllegalTransition(f"{action.id} is {action.status}, and cannot become {to}")
    action.status, action.parked = to, False
    action.due_at = action.auto_approve_at = action.waiting_for = action.obstacle = None
    if error:
        action.result = HealingResult(success=False, message=error, error=error)
