"""What the server and `lazarus host` say to each other. No order holds a command."""

from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field, FiniteFloat

from lazarus_tasks.model.base import Record
from lazarus_tasks.model.event import Event
from lazarus_tasks.model.remedy import HealingResult

# For how many seconds the server keeps a poll open. A host that misses two is taken to be away.
POLL_SECONDS = 3

# These name files on the host.
Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
_Text = Annotated[str, Field(max_length=2000)]
Call = Literal[
    "health", "examine", "evidence", "prepare", "preview",
    "check", "snapshot", "apply", "verify", "rollback", "digest", "outcome",
]  # fmt: skip


class Terms(Record):
    """A job, with digests in place of its step, which the host finds in its own configuration."""

    # None for a clean-up or a rollback, which outlives a change to the rest of its rung.
    plan: str | None
    step: str
    number: int
    follows_a_change: bool
    is_last: bool
    event: Event
    incident_id: Id
    action_id: Id
    attempt_id: Id
    parameters: dict[str, str]
    answer: HealingResult | None


class Order(Record):
    id: Id
    call: Call
    target: str
    terms: Terms | None = None
    # Which change to the target this is, or asks about. It stays the same if the order is repeated.
    effect: Id | None = None


class Reply(Record):
    # refused: the host's configuration does not allow it. untouched: its claim was not granted.
    # interrupted: the host ended meanwhile, and so has the command. unknown: it may still run.
    status: Literal["done", "failed", "refused", "untouched", "running", "interrupted", "unknown"]
    value: Any = None
    why: str = ""
    final: bool = False
    # It failed before anything was touched.
    declined: bool = False
    output: str = ""
    # Of the claim that this reply is about.
    ticket: str = ""


class Claim(Record):
    target: str
    effect: Id
    ticket: Id


class Probed(Record):
    at: AwareDatetime
    fault: Literal["present", "gone", "cannot tell"]
    evidence: str


class Measure(Record):
    fault: Literal["present", "gone", "cannot tell"]
    evidence: str
    peak: FiniteFloat | None


class Measures(Record):
    at: AwareDatetime
    limits: Annotated[dict[Id, Measure], Field(max_length=50)]


class Finding(Record):
    """A log record, a failed probe or limit, or the end of one."""

    kind: Literal["log", "fault", "recovery"]
    target: str
    event: dict[str, Any]


class Reports(Record):
    items: list[Any]
    probes: dict[str, Probed] = Field(default_factory=dict)


class Poll(Record):
    # The same after a restart, and unlike that of any other process that runs at the same time.
    session: Id
    machine: _Text
    version: _Text
    # A host that has been cut off wants to know at once that it no longer is.
    waits: bool = True
    # The orders that it is working on.
    has: list[Id] = Field(default_factory=list)
    probes: dict[str, Probed] = Field(default_factory=dict)
    # The digest of the server's outline that it has, and how its own differs from that.
    outline: str = ""
    mismatches: Annotated[list[_Text], Field(max_length=20)] = Field(default_factory=list)
    spooled: bool = False
    skew: Annotated[float, Field(ge=-1e10, le=1e10)] = 0
    config_problem: _Text | None = None
    config_waiting: _Text | None = None


class Question(Record):
    """`subject` is a target's name, or for a selection the key of a discovery rule."""

    about: Literal[
        "healing", "release", "downtimes", "incident", "selection", "limits", "reload", "leaving"
    ]
    subject: _Text = ""
    # The release that is live, or the hint of an incident.
    text: _Text = ""
    passes: bool = False
    last_look: AwareDatetime | None = None
    facts: Any = None
