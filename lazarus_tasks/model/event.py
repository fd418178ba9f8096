"""What services report."""

from datetime import datetime
from typing import Any

from pydantic import Field

from lazarus_tasks.model.base import Record
from lazarus_tasks.model.enums import ErrorType, IncidentStatus, Severity, SignalType, Source

# In the context of a crash that was read as an error: the lower level that its log gave it.
RAISED_FROM = "raisedFrom"


class Event(Record):
    id: str
    # Until ingest computes it, this holds the sender's own grouping hint, if any.
    fingerprint: str = ""
    source: Source = Source.EXTERNAL
    component: str = "unknown"
    instance: str = ""
    environment: str = ""
    type: ErrorType = ErrorType.UNKNOWN
    severity: Severity = Severity.ERROR
    message: str
    stack_trace: str | None = None
    context: dict[str, Any] = Field(default_factory=dict)
    # When Lazarus received it. Only `occurred_at` is on the sender's clock.
    timestamp: datetime
    occurred_at: datetime | None = None
    status: IncidentStatus = IncidentStatus.NEW
    healing_attempts: int = 0
    last_healing_at: datetime | None = None
    tags: list[str] = Field(default_factory=list)
    correlation_id: str | None = None

    @property
    def resolved_by_sender(self) -> bool:
        """It is an alert, whose sender says when it is over."""
        return self.context.get("resolvedBySender") is True

    def detail(self, key: str) -> str:
        """A context value as text; empty when it is missing."""
        value = self.context.get(key)
        return "" if value is None else str(value)


class Signal(Record):
    """A report that is no error. RECOVERED names what recovered by the sender's grouping hint."""

    type: SignalType
    component: str
    instance: str = ""
    environment: str = ""
    fingerprint: str = ""
    context: dict[str, Any] = Field(default_factory=dict)
    timestamp: datetime
    occurred_at: datetime | None = None


class Match(Record):
    """The signature that recognised an event."""

    signature: str
    type: ErrorType
    confidence: float
    evidence: str


class Surge(Record):
    """An error rate well above its baseline. Rates are events a minute."""

    z_score: float
    current_rate: float
    baseline_rate: float
    severity: Severity
    # True for the one observation that raised the alarm, False while the same surge goes on.
    onset: bool
