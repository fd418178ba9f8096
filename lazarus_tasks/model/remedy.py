"""Planned remedies and what came of them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from lazarus_tasks.model.base import FORMAT_VERSION, Record, ulid
from lazarus_tasks.model.enums import ActionStatus, Outcome, Priority, Safety
from lazarus_tasks.model.outage import Obstacle

LIVE = frozenset({ActionStatus.AWAITING_APPROVAL, ActionStatus.PENDING, ActionStatus.RUNNING})


def new_action_id() -> str:
    return f"heal-{ulid()}"


class HealingResult(Record):
    success: bool
    message: str = ""
    error: str | None = None
    escalate: bool = False
    metadata: dict[str, Any] = Field(default_factory=dict)


class PlannedStep(Record):
    type: str
    name: str = ""
    # Finds the step again, even if the rest of its rung has been edited meanwhile.
    digest: str = ""

    @property
    def label(self) -> str:
        """Tells one of the operator's own steps from another, in breakers and budgets."""
        return f"{self.type}.{self.name}" if self.name else self.type


class Action(Record):
    """One step of one rung. Commands are never stored here: the worker reads its own settings."""

    id: str
    incident_id: str
    type: str
    target: str | None
    safety: Safety
    priority: Priority
    status: ActionStatus
    # Shared by the steps of one run of a rung, which the budget counts as one remedy.
    run_id: str = ""
    rung: int = 0
    step: int = 0
    # For the operator's own step: its name, which also names its breaker.
    name: str = ""
    step_digest: str = ""
    # The type of error that it is for.
    treats: str = ""
    # The rung's `finally` steps.
    finals: list[PlannedStep] = Field(default_factory=list)
    # It is one of those, or undoes a step of a rung that failed. No hold or budget stops it.
    cleanup: bool = False
    # No check could see the fault, so the errors have to stop.
    blind: bool = False
    # It may have changed the target, and that could be undone if its rung fails.
    touched: bool = False
    undoable: bool = False
    errors_went_on: bool = False
    # Its last attempt was declined, and no earlier one touched the target.
    declined: bool = False
    # As its last attempt has it.
    first_start: bool = False
    # What each step of the rung will do, and a digest of it. An approval is for exactly this.
    plan: list[str] = Field(default_factory=list)
    plan_digest: str = ""
    # While it waits for approval: the change to a file, as its worker last saw it.
    diff: str | None = None
    parameters: dict[str, str] = Field(default_factory=dict)
    reasons: list[str] = Field(default_factory=list)
    escalation_path: list[str] = Field(default_factory=list)
    attempts: int = 0
    max_attempts: int = 1
    created_at: datetime
    auto_approve_at: datetime | None = None
    approved_by: str | None = None
    approved_at: datetime | None = None
    # When a worker should next look at it, and what it is waiting for until then.
    due_at: datetime | None = None
    waiting_for: str | None = None
    obstacle: Obstacle | None = None
    # Time spent on hold does not make a remedy slow.
    held_until: datetime | None = None
    # It is running, but no worker has it until it is due.
    parked: bool = False
    attempt_id: str | None = None
    # For a ROLLBACK, the attempt that it undoes.
    undoes: str | None = None
    # Run even though the check finds no fault: an operator is trying the remedy out.
    forced: bool = False
    outcome: Outcome | None = None
    result: HealingResult | None = None

    @property
    def label(self) -> str:
        return PlannedStep(type=self.type, name=self.name).label

    @property
    def title(self) -> str:
        """The name that the operator gave the step, or else its type."""
        return self.type if self.step_digest.startswith(self.name) else self.name

    @property
    def steps(self) -> int:
        """In its rung, without the `finally` ones."""
        return len(self.plan) - len(self.finals)

    @property
    def self_approved(self) -> bool:
        return self.approved_by in ("policy", "countdown")

    @property
    def live(self) -> bool:
        return self.status in LIVE


class Directive(Record):
    """A remedy that the application must carry out itself, and its answer."""

    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    expires_at: datetime
    taken_at: datetime | None = None
    answer: HealingResult | None = None


class Attempt(Record):
    """One run of an action: one document in `healing_history`."""

    id: str
    format_version: int = FORMAT_VERSION
    action_id: str
    incident_id: str
    error_id: str
    action_type: str
    target: str
    component: str
    safety: Safety
    executor: str
    attempt_number: int
    started_at: datetime
    applied_at: datetime | None = None
    completed_at: datetime | None = None
    status: Literal["IN_PROGRESS", "SUCCESS", "FAILED", "NOT_NEEDED", "UNVERIFIED"] = "IN_PROGRESS"
    outcome: Outcome | None = None
    result: HealingResult | None = None
    evidence: list[str] = Field(default_factory=list)
    # What was kept before the remedy destroyed it, by name, and what its commands printed.
    kept: dict[str, str] = Field(default_factory=dict)
    output: str = ""
    snapshot: dict[str, Any] | None = None
    # The changed thing's state after the remedy, so that a later rollback can notice other edits.
    digest: str | None = None
    undo_at: datetime | None = None
    # Set while the attempt waits, with no worker, for an answer or for the errors to stop.
    pending_until: datetime | None = None
    # Its check could not see the fault.
    blind: bool = False
    proving_since: datetime | None = None
    up_since: datetime | None = None
    settling_since: datetime | None = None
    # For how many seconds the errors have to stay away.
    silence: float | None = None
    # Its command worked, but the errors that the whole rung was for did not stop.
    errors_went_on: bool = False
    # The one attempt that stands for its rung in the heal rate.
    decisive: bool = True
    # Trying the same again cannot help.
    final: bool = False
    # Its outcome is `failed` because the healer would not go ahead. Nothing was touched.
    declined: bool = False
    # It started a target that had never run. That costs no budget, and cannot relapse.
    first_start: bool = False
    rolled_back: bool = False
    relapsed: bool = False
    directive: Directive | None = None
