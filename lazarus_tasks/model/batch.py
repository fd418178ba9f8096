"""What travels between the first four stages."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import Field

from lazarus_tasks.model.base import Record
from lazarus_tasks.model.enums import Priority, Severity
from lazarus_tasks.model.event import Event, Match, Signal, Surge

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


@dataclass(slots=True)
class Pile:
    """Reports of one fault that came together, less all that their sample says."""

    key: str
    severity: Severity
    count: int
    # Each is a digest of the sender's names, a space, and the id that it gave.
    sender_ids: list[str]
    last_received: datetime
    reporters: list[Reporter]
    correlation_ids: list[str]
    # The latest time on the senders' clocks; None if any report came without one.
    last_occurred: datetime | None = None


class Streak(Record):
    """Errors of one type from one target that have gone on for long enough to be no blip."""

    since: datetime
    count: int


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
    # These five are the sums of its piles.
    count: int = 1
    last_received: datetime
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
    streak: Streak | None = None
    findings: list[Finding] = Field(default_factory=list)
    agent_crashes: int = 0
    halts: list[str] = Field(default_factory=list)


class RoutedSignal(Record):
    signal: Signal
    target: str | None = None
    # From Lazarus's own probe, so it vouches for the whole target.
    probed: bool = False


class Part(Record):
    """What one write adds to a batch, before dedup. The batch holds one sample for each key."""

    piles: list[Pile] = Field(default_factory=list)
    signals: list[RoutedSignal] = Field(default_factory=list)
    review: bool = False
    canary: bool = False


class Batch(Record):
    groups: list[Group] = Field(default_factory=list)
    signals: list[RoutedSignal] = Field(default_factory=list)
    # Asks detect to look over the whole five-minute context.
    review: bool = False
    canary: bool = False
    # Findings about incidents that have no group in this batch.
    findings: list[Finding] = Field(default_factory=list)


def as_stored(record: Group | Part | Batch) -> bytes:
    return record.__pydantic_serializer__.to_json(record, exclude_none=True)
