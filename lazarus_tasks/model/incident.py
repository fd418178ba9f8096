"""An incident holds its actions and its timeline, so that one atomic write moves all three."""

from datetime import datetime
from enum import IntEnum
from typing import Any, Literal

from pydantic import Field

from lazarus_tasks.model.base import FORMAT_VERSION, Record
from lazarus_tasks.model.batch import Factor
from lazarus_tasks.model.enums import (
    PAGES,
    ActionType,
    ErrorType,
    IncidentStatus,
    NoticeKind,
    Priority,
    Severity,
)
from lazarus_tasks.model.event import Event, Match
from lazarus_tasks.model.remedy import Action

Resolution = Literal["verified", "unverified", "not_needed", "recovered", "quiet", "by_operator"]


class Lateness(IntEnum):
    STALE = 0
    MAYBE_IN_FLIGHT = 1
    AFTER_THE_HEAL = 2


class Entry(Record):
    at: datetime
    kind: str
    text: str
    # The person, if it was not Lazarus.
    actor: str | None = None
    action_id: str | None = None
    notice: NoticeKind | None = None


class Incident(Record):
    id: str
    format_version: int = FORMAT_VERSION
    rev: int = 0
    # Incidents of one fault share a key, and only the highest generation can be open.
    key: str
    generation: int = 0
    superseded: bool = False

    fingerprint: str
    component: str
    instance: str = ""
    environment: str = ""
    type: ErrorType
    severity: Severity
    priority: Priority
    message: str
    target: str | None = None
    status: IncidentStatus = IncidentStatus.NEW
    event: Event
    event_id: str
    match: Match | None = None
    declared: bool = False
    hint: str = ""

    count: int = 0
    # The highest total seen under each of dedup's tallies; a batch that comes twice adds nothing.
    counted: dict[str, int] = Field(default_factory=dict)
    first_seen: datetime
    last_seen: datetime
    # [minutes since the epoch, reports], for the last hour with reports.
    activity: list[tuple[int, int]] = Field(default_factory=list)
    reporters: list[str] = Field(default_factory=list)
    correlation_ids: list[str] = Field(default_factory=list)
    agent_crashes: int = 0
    score: float = 0.0
    factors: list[Factor] = Field(default_factory=list)
    findings: list[str] = Field(default_factory=list)
    halts: list[str] = Field(default_factory=list)

    ladder: list[str] = Field(default_factory=list)
    rung: int = 0
    rung_failures: int = 0
    actions: list[Action] = Field(default_factory=list)
    timeline: list[Entry] = Field(default_factory=list)

    resolved_at: datetime | None = None
    resolution: Resolution | None = None
    # A look that changes nothing: has a healed fault come back, or an escalated one gone?
    recheck_at: datetime | None = None
    # What the reports since the last check say by themselves, if the check cannot tell.
    late_reports: Lateness = Lateness.STALE
    # It was escalated because a check contradicted its reports, so no remedy has failed yet.
    doubted: bool = False
    fault_seen_at: datetime | None = None
    # Checks in a row that found the target well although errors came, and since when.
    green_checks: int = 0
    green_since: datetime | None = None

    paged_at: datetime | None = None
    reminders: int = 0
    acknowledged_by: str | None = None
    muted_until: datetime | None = None
    # How much of the timeline the outbox has taken.
    told: int = 0
    # For the sweep: when something is overdue, and when the incident has gone quiet.
    due_at: datetime | None = None
    quiet_at: datetime | None = None

    @property
    def is_open(self) -> bool:
        return self.status is not IncidentStatus.RESOLVED

    @property
    def remedy(self) -> Action | None:
        """The latest step on the ladder."""
        asides = (ActionType.ROLLBACK, ActionType.ESCALATE, ActionType.HALT)
        return next((a for a in reversed(self.actions) if a.type not in asides), None)

    @property
    def live_remedy(self) -> Action | None:
        remedy = self.remedy
        return remedy if remedy and remedy.live else None

    @property
    def untold(self) -> bool:
        return any(entry.notice for entry in self.timeline[self.told :])

    def action(self, action_id: str) -> Action:
        return next(action for action in self.actions if action.id == action_id)

    def note(
        self,
        at: datetime,
        kind: str,
        text: str,
        *,
        actor: str | None = None,
        action: Action | None = None,
        notice: NoticeKind | None = None,
    ) -> None:
        if notice in PAGES:
            # Even if it is muted, so that a reminder follows when the mute ends.
            self.paged_at = at
        if self.muted_until and at < self.muted_until and notice is not NoticeKind.EMERGENCY:
            notice = None
        action_id = action.id if action else None
        entry = Entry(at=at, kind=kind, text=text, actor=actor, action_id=action_id, notice=notice)
        self.timeline.append(entry)

    def as_json(self) -> dict[str, Any]:
        """As the API shows it: no bookkeeping, and the event with its lifecycle filled in."""
        hidden = {"rev", "key", "superseded", "counted", "told", "hint", "late_reports"}
        shown = self.model_dump(mode="json", by_alias=True, exclude=hidden)
        healed = [entry["at"] for entry in shown["timeline"] if entry["kind"] == "attempt"]
        shown["event"] |= {
            "status": shown["status"],
            "healingAttempts": sum(action.attempts for action in self.actions),
            "lastHealingAt": healed[-1] if healed else None,
        }
        return shown
