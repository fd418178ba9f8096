"""What Lazarus remembers about a target: one document, so that its guards change atomically."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from lazarus_tasks.model.base import FORMAT_VERSION, Record


class Process(Record):
    pid: int
    since: float | None


class Lease(Record):
    attempt_id: str
    action_id: str
    incident_id: str
    # checking: nothing touched yet. applying: the effect may have happened. pending: no worker
    # holds it while the application acts. orphaned: it expired while applying.
    phase: Literal["checking", "applying", "pending", "orphaned"] = "checking"
    expires_at: datetime
    machine: str
    owner: Process
    command: Process | None = None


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
    """An attempt that touched the target."""

    at: datetime
    attempt_id: str
    run_id: str
    action: str
    failed: bool = False
    # False once an operator has reset the budget.
    charged: bool = True


class TargetState(Record):
    id: str
    format_version: int = FORMAT_VERSION
    rev: int = 0
    group: str | None = None
    lease: Lease | None = None
    halt: Stop | None = None
    holds: list[Stop] = Field(default_factory=list)
    runs: list[PastAttempt] = Field(default_factory=list)
    # Results before this time no longer count against a remedy.
    trusted_since: datetime | None = None


class Breaker(Record):
    state: Literal["CLOSED", "OPEN", "HALF_OPEN"] = "CLOSED"
    failures: int = 0
    half_open_calls: int = 0
    changed_at: datetime | None = None
    # So that an attempt which is finished twice counts once.
    last_result: str = ""
