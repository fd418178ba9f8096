"""What the incident that leads an outage knows about the whole of it."""

from datetime import datetime
from enum import IntEnum, StrEnum, auto

from pydantic import Field

from lazarus_tasks.model.base import Record
from lazarus_tasks.model.enums import ErrorType, NoticeKind, Severity
from lazarus_tasks.model.event import Match

# The fingerprint hint of a failed probe.
PROBE_HINT = "lazarus:probe"


class Reason(StrEnum):
    """Why an incident has its status. `outage.states` says where each one leads."""

    REPORTED = auto()
    REOPENED = auto()
    ACKNOWLEDGED = auto()
    WAITING = auto()
    PLANNED = auto()
    OBSERVED = auto()
    APPROVED = auto()

    NO_REMEDY = auto()
    GAVE_UP = auto()
    OVER_BUDGET = auto()
    CANNOT_RUN = auto()
    DOUBTED = auto()
    OUTCOME_UNKNOWN = auto()
    NOT_CLEANED_UP = auto()
    INSANITY = auto()
    EMERGENCY = auto()
    REQUESTED = auto()
    REJECTED = auto()
    ROLLED_BACK = auto()

    VERIFIED = auto()
    UNVERIFIED = auto()
    NOT_NEEDED = auto()
    RECOVERED = auto()
    QUIET = auto()
    BY_OPERATOR = auto()


class Obstacle(StrEnum):
    """What an approved action waits for."""

    PAUSE = auto()
    HALT = auto()
    HOLD = auto()
    DELAY = auto()
    LEASE = auto()
    ORPHAN = auto()
    GROUP = auto()
    DEPENDENCY = auto()
    BREAKER = auto()
    TARGET = auto()
    STORE = auto()
    HOST = auto()


class Lateness(IntEnum):
    """How reports stand to a remedy that came before them."""

    STALE = 0
    MAYBE_IN_FLIGHT = 1
    AFTER_THE_HEAL = 2


class Symptom(Record):
    """All the wordings of one kind of error in an outage."""

    type: ErrorType
    match: Match | None = None
    hint: str = ""
    # The latest incident that showed it, whose event a remedy is given.
    incident_id: str
    message: str
    severity: Severity
    context_keys: list[str] = Field(default_factory=list)
    # Its sender will say when it is over, so silence means nothing.
    resolved_by_sender: bool = False
    # No signature knows the error, and its type is only Lazarus's guess.
    guessed: bool = False
    # The reports that no remedy or recovery has answered yet, and when the first came.
    count: int = 0
    since: datetime
    last_seen: datetime
    cleared_at: datetime | None = None
    # A remedy has been applied for it.
    treated: bool = False

    @property
    def key(self) -> str:
        signature = self.match.signature if self.match else ""
        return f"{self.type} {signature} {self.hint}{' guessed' * self.guessed}"


class Decision(Record):
    """What a person has decided. It binds the target, whatever is reported next."""

    by: str
    not_before: datetime | None = None
    # The digests of plans that were rejected, rolled back or replaced.
    refused: list[str] = Field(default_factory=list)
    # Set once the person has taken the outage over, by a rejection or a rollback.
    took_over: Reason | None = None


class Page(Record):
    """A page that is held back: its target is on hold, or another incident has paged."""

    kind: NoticeKind
    topic: str
    text: str
    action_id: str | None = None
    held: bool = False


class Wave(Record):
    """An outage's place among the targets that failed together with it."""

    id: str
    key: str
    began_at: datetime
    wide: bool = False
    has_turn: bool = False
