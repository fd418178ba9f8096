"""What travels between the first four stages."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from lazarus_tasks.model.base import Record
from lazarus_tasks.model.event import Event, Match, Signal, Surge
from lazarus_tasks.model.words import Priority, Severity

MAX_REPORTERS = 50

# instance, agent, task; each may be empty.
Reporter = tuple[str, str, str]


class Factor(Record):
    source: Literal["PATTERN", "STATISTICAL", "INSANITY"]
    weight: float
    contribution: float
    details: str


class Finding(Record):
    """A state that should be impossible, and the incident that it concerns."""

    rule: str
    description: str
    severity: Severity
    key: str


class Group(Record):
    """Repeats of one fault on one target: a redacted sample, and how many there were."""

    key: str
    event: Event
    target: str | None = None
    match: Match | None = None
    # The sender stated the type, and the sender's own name for the fault.
    declared: bool = False
    hint: str = ""
    priority: Priority
    count: int = 1
    sender_ids: list[str] = Field(default_factory=list)
    last_received: datetime
    # The latest time on the senders' clocks; None if any report came without one.
    last_occurred: datetime | None = None
    reporters: list[Reporter] = Field(default_factory=list)
    correlation_ids: list[str] = Field(default_factory=list)

    # From dedup. `total` counts all reports of this key under one `tally`, this group included.
    tally: str = ""
    total: int = 0
    in_window: int = 0
    opens_window: bool = True

    # From detect.
    surge: Surge | None = None
    findings: list[Finding] = Field(default_factory=list)
    agent_crashes: int = 0
    halts: list[str] = Field(default_factory=list)

    def absorb(self, other: "Group") -> None:
        self.count += other.count
        self.sender_ids += other.sender_ids
        self.last_received = max(self.last_received, other.last_received)
        mine, theirs = self.last_occurred, other.last_occurred
        self.last_occurred = max(mine, theirs) if mine and theirs else None
        self.reporters = list(dict.fromkeys(self.reporters + other.reporters))[:MAX_REPORTERS]
        related = dict.fromkeys(self.correlation_ids + other.correlation_ids)
        self.correlation_ids = list(related)[:MAX_REPORTERS]
        if other.event.severity.rank > self.event.severity.rank:
            self.event = self.event.model_copy(update={"severity": other.event.severity})


class RoutedSignal(Record):
    signal: Signal
    target: str | None = None
    # From Lazarus's own probe, so it vouches for the whole target.
    probed: bool = False


class Batch(Record):
    groups: list[Group] = Field(default_factory=list)
    signals: list[RoutedSignal] = Field(default_factory=list)
    # Asks detect to look over the whole five-minute context.
    review: bool = False
    # Findings about incidents that have no group in this batch.
    findings: list[Finding] = Field(default_factory=list)
