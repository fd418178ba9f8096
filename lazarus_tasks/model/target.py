"""What Lazarus remembers about a target: one document, so that its guards change atomically."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from lazarus_tasks.model.base import FORMAT_VERSION, Record


class Process(Record):
    pid: int
    since: float | None
    # A pid and a start time can both come again after a reboot.
    boot: str | None = None


class Effect(Record):
    """A change that a host with a token is to make."""

    id: str
    despite_stops: bool = False
    # Of the one claim that was granted.
    ticket: str | None = None
    # False once it has been taken back unclaimed, or has ended.
    open: bool = True

    @property
    def may_be_running(self) -> bool:
        return self.open and self.ticket is not None


class Lease(Record):
    attempt_id: str
    action_id: str
    incident_id: str
    run_id: str = ""
    # checking: nothing touched yet. applying: the effect may have happened. pending: no worker
    # holds it while it waits for a result. between: kept for the rung's next step.
    # orphaned: it expired while applying.
    phase: Literal["checking", "applying", "pending", "between", "orphaned"] = "checking"
    expires_at: datetime
    machine: str
    owner: Process
    command: Process | None = None
    effect: Effect | None = None


class Stop(Record):
    """A pause, a halt or a hold."""

    id: str
    reason: str
    by: str
    since: datetime
    until: datetime | None = None

    def covers(self, now: datetime) -> bool:
        return self.since <= now and (self.until is None or now < self.until)


class PastAttempt(Record):
    """An attempt that touched the target, or that its healer declined."""

    at: datetime
    attempt_id: str
    run_id: str
    # What the budget counts it as, where several runs are one remedy.
    unit: str = ""
    action: str
    failed: bool = False
    # False for a first start, and once an operator has reset the budget.
    charged: bool = True
    declined: bool = False


class Release(Record):
    name: str
    # It went live between these two times.
    after: datetime
    since: datetime
    last_seen: datetime
    # The target was seen well with it; it was ill when last seen; it has been gone back to.
    well: bool = False
    bad: bool = False
    restored: bool = False


class LatestProbe(Record):
    at: datetime
    # None if the probe could not tell.
    down: bool | None
    evidence: str


class TargetState(Record):
    id: str
    format_version: int = FORMAT_VERSION
    rev: int = 0
    group: str | None = None
    lease: Lease | None = None
    halt: Stop | None = None
    holds: list[Stop] = Field(default_factory=list)
    runs: list[PastAttempt] = Field(default_factory=list)
    # The latest last.
    releases: list[Release] = Field(default_factory=list)
    # Results before this time no longer count against a remedy.
    trusted_since: datetime | None = None


class Breaker(Record):
    state: Literal["CLOSED", "OPEN", "HALF_OPEN"] = "CLOSED"
    failures: int = 0
    half_open_calls: int = 0
    changed_at: datetime | None = None
    # So that an attempt which is finished twice counts once.
    last_result: str = ""
