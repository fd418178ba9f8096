"""An incident holds its actions and its timeline, so that one atomic write moves all three.

The first incident on a target leads its outage, and holds the one ladder, decision and page. Later
ones are its members, and copy its status.
"""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from lazarus_tasks.model.base import FORMAT_VERSION, Record
from lazarus_tasks.model.batch import Factor, Streak
from lazarus_tasks.model.enums import (
    ActionType,
    ErrorType,
    IncidentStatus,
    NoticeKind,
    Priority,
    Severity,
)
from lazarus_tasks.model.event import Event, Match
from lazarus_tasks.model.outage import Decision, Lateness, Page, Reason, Symptom, Wave
from lazarus_tasks.model.remedy import Action

Resolution = Literal["verified", "unverified", "not_needed", "recovered", "quiet", "by_operator"]


_BOOKKEEPING = {
    *("rev", "key", "superseded", "counted", "told", "hint", "late_reports", "claim", "focus"),
    *("spent", "streak", "named", "has_members", "topics", "page_sent", "review_at", "asked_at"),
    "suspects_well_since",
}


class Entry(Record):
    at: datetime
    kind: str
    text: str
    # The person, if it was not Lazarus.
    actor: str | None = None
    action_id: str | None = None
    notice: NoticeKind | None = None
    # It follows up a page that was sent before.
    reminder: bool = False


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
    reason: Reason = Reason.REPORTED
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

    streak: Streak | None = None
    # The declared targets whose addresses its latest report names.
    named: list[str] = Field(default_factory=list)
    # When the incident before it, of the same fault, was last reported.
    seen_before: datetime | None = None

    # Its own id, its lead's, or that of the outage which its lead is part of.
    outage_id: str
    # Set on a member. With a diagnosis, its reports are evidence for that type of fault.
    lead_id: str | None = None
    diagnosis: ErrorType | None = None
    # What a lead is the only one for, until its outage has ended. A unique index decides races.
    claim: str | None = None
    has_members: bool = False
    symptoms: list[Symptom] = Field(default_factory=list)
    # The key of the symptom whose ladder is being climbed.
    focus: str = ""
    # By error type, the rungs that have failed.
    spent: dict[str, list[int]] = Field(default_factory=dict)
    decision: Decision | None = None
    wave: Wave | None = None
    # The dependency whose outage it waits for.
    waits_for: str | None = None
    # Since when it has waited for a probe or for its target to settle.
    asked_at: datetime | None = None
    # Since when all that it cannot reach has passed its probes.
    suspects_well_since: datetime | None = None
    review_at: datetime | None = None
    # How often it has come back. A resolved outage ends only once it has stayed away.
    flaps: int = 0
    ends_at: datetime | None = None
    # When to climb the ladder again after giving up, and how often that was done.
    retry_at: datetime | None = None
    retries: int = 0

    ladder: list[str] = Field(default_factory=list)
    rung: int = 0
    rung_failures: int = 0
    actions: list[Action] = Field(default_factory=list)
    timeline: list[Entry] = Field(default_factory=list)
    # Entries that were cut from the middle of a long timeline.
    dropped_entries: int = 0

    resolved_at: datetime | None = None
    resolution: Resolution | None = None
    # A look that changes nothing: has a healed fault come back, or an escalated one gone?
    recheck_at: datetime | None = None
    # What the reports since the last check say by themselves, if the check cannot tell.
    late_reports: Lateness = Lateness.STALE
    fault_seen_at: datetime | None = None
    # Checks in a row that found the target well although errors came, and since when.
    green_checks: int = 0
    green_since: datetime | None = None

    paged_at: datetime | None = None
    # False while the page is muted. `topics` are what the person has been asked.
    page_sent: bool = False
    topics: list[str] = Field(default_factory=list)
    owed_page: Page | None = None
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
    def doubted(self) -> bool:
        """A check contradicted its reports, so no remedy has failed yet."""
        return self.reason is Reason.DOUBTED

    @property
    def symptom(self) -> Symptom:
        """The one in focus. An incident that leads no outage stands for itself."""
        return next((s for s in self.symptoms if s.key == self.focus), None) or self.as_symptom()

    def as_symptom(self, diagnosis: ErrorType | None = None) -> Symptom:
        own = diagnosis in (None, self.type)
        return Symptom(
            type=diagnosis or self.type,
            match=self.match if own else None,
            hint=self.hint if own else "",
            incident_id=self.id,
            message=self.message[:300],
            severity=self.severity,
            context_keys=list(self.event.context)[:100],
            resolved_by_sender=self.event.resolved_by_sender,
            guessed=self.type is ErrorType.UNKNOWN and diagnosis is ErrorType.BAD_STATE,
            since=self.first_seen,
            last_seen=self.first_seen,
        )

    @property
    def remedy(self) -> Action | None:
        """The latest step on the ladder."""
        asides = (ActionType.ROLLBACK, ActionType.ESCALATE, ActionType.HALT)
        steps = (a for a in reversed(self.actions) if not a.cleanup and a.type not in asides)
        return next(steps, None)

    @property
    def live_remedy(self) -> Action | None:
        remedy = self.remedy
        return remedy if remedy and remedy.live else None

    @property
    def untold(self) -> bool:
        return any(entry.notice for entry in self.timeline[self.told :])

    def copied(self) -> "Incident":
        """Several times as fast as a deep copy. An event is replaced, and never changed."""
        return self.model_validate(self.model_dump(exclude={"event"}) | {"event": self.event})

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
    ) -> Entry:
        if self.muted_until and at < self.muted_until and notice is not NoticeKind.EMERGENCY:
            notice = None
        action_id = action.id if action else None
        entry = Entry(at=at, kind=kind, text=text, actor=actor, action_id=action_id, notice=notice)
        self.timeline.append(entry)
        return entry

    def as_json(self) -> dict[str, Any]:
        """As the API shows it: no bookkeeping, and the event with its lifecycle filled in."""
        shown = self.model_dump(mode="json", by_alias=True, exclude=_BOOKKEEPING)
        shown["doubted"] = self.doubted
        healed = [entry["at"] for entry in shown["timeline"] if entry["kind"] == "attempt"]
        shown["event"] |= {
            "status": shown["status"],
            "healingAttempts": sum(action.attempts for action in self.actions),
            "lastHealingAt": healed[-1] if healed else None,
        }
        return shown
