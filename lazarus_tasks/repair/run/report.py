"""What came of one run, and its record in the journal."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from lazarus_tasks.model.base import ulid, utcnow
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.repair.run.execution import Run
from lazarus_tasks.repair.run.script import Script

if TYPE_CHECKING:
    from lazarus_tasks.repair.changes import Patch
    from lazarus_tasks.repair.run.failure import Failure

# fixed: a verified fix is in place, but the job was not run again. proposed: one waits for review.
# waiting: one was there already. unverified: there is a fix that nothing was allowed to prove.
Outcome = Literal[
    "passed",
    "recovered",
    "partial",
    "fixed",
    "proposed",
    "waiting",
    "unverified",
    "failed",
    "halted",
]
_SERVICES = {"script": "scripts", "tool": "tools", "agent": "agents"}


@dataclass(frozen=True)
class Attempt:
    strategy: str
    verdict: str
    detail: str
    cost_usd: float | None = None


@dataclass
class Report:
    script: Script
    first: Run
    started: datetime
    patterns: tuple[str, ...]
    on_note: Callable[[str], None]
    id: str = field(default_factory=ulid)
    outcome: Outcome = "passed"
    failure: "Failure | None" = None
    # Sharper than the failure's own, when a file turned out to be the cause.
    category: str = ""
    attempts: list[Attempt] = field(default_factory=list)
    # What the user was told, in order.
    notes: list[str] = field(default_factory=list)
    strategy: str | None = None
    message: str = ""
    # The latest real run of the script after the first, or of the fallback that stood in.
    last: Run | None = None
    stdin: bytes = b""
    applied: "Patch" = ()
    applied_in: Path | None = None
    kept: list[str] = field(default_factory=list)
    data_lost: list[str] = field(default_factory=list)
    circled: bool = False
    branch: str | None = None
    pr_url: str | None = None
    route: str | None = None
    patch_file: str | None = None
    by_pipeline: bool = False
    wants_fix: bool = False

    @property
    def ran_well(self) -> bool:
        """In the real project, not only in a scratch copy."""
        return self.outcome in ("passed", "recovered", "partial")

    @property
    def success(self) -> bool:
        return self.ran_well or (self.wants_fix and self.outcome in ("fixed", "proposed"))

    @property
    def exit_status(self) -> int:
        """The script's own, as a shell or `timeout` would give it."""
        if self.success:
            return 0
        done = (self.last or self.first).done
        if done.code is None:
            return 124 if done.timed_out else 127
        return 128 - done.code if done.code < 0 else done.code or 1

    @property
    def seconds(self) -> float:
        return round((utcnow() - self.started).total_seconds(), 3)

    def note(self, text: str) -> None:
        self.notes.append(redact(text, self.patterns))
        self.on_note(self.notes[-1])

    def tried(self, strategy: str, verdict: str, detail: str, cost: float | None = None) -> None:
        self.attempts.append(Attempt(strategy, verdict, redact(detail, self.patterns), cost))
        self.note(f"{strategy}: {verdict}: {detail}")

    def end(self, outcome: Outcome, message: str, strategy: str | None = None) -> None:
        self.outcome, self.strategy = outcome, strategy
        self.message = redact(message, self.patterns)

    @cached_property
    def record(self) -> dict[str, Any]:
        """Redacted, and fixed once read. A run that passed keeps nothing of its input or output."""
        failure = self.failure
        entry = {
            "id": self.id,
            "timestamp": self.started.isoformat(),
            "script": self.script.name,
            "script_path": str(self.script.path),
            "success": self.success,
            "outcome": self.outcome,
            "by_pipeline": self.by_pipeline,
            "exit_code": self.first.done.code,
            "exit_status": self.exit_status,
            "attempts_count": len(self.attempts),
            "duration": self.seconds,
            "pr_url": self.pr_url,
            "error_summary": failure and failure.summary,
        }
        if failure is None:
            return entry
        given = {"args": list(self.script.args), "stdin": self.stdin.decode(errors="replace")}
        given = redact(given, self.patterns)
        done = self.first.done
        return entry | {
            "fault": failure.fault,
            "category": self.category or failure.category.value,
            "service": "navigation" if self.route else _SERVICES[self.script.entry.role],
            "error_type": failure.exception or self.category or failure.category.value,
            "component": self.script.name,
            "function": failure.function,
            "input_payload": given | {"stdin": given["stdin"][:2000]},
            "expected_output": redact(self.expected(), self.patterns),
            "stack_trace": redact((done.stderr or done.stdout)[-256_000:], self.patterns)[-16_000:],
            "recovery_attempted": bool(self.attempts),
            "recovery_strategy": self.strategy,
            "recovery_success": self.ran_well,
            "duration_ms": round(self.seconds * 1000),
            "message": self.message,
            "attempts": [vars(attempt) for attempt in self.attempts],
            "notes": list(self.notes),
            "kept_files": self.kept,
            "data_lost": self.data_lost,
            "branch": self.branch,
            "patch_file": self.patch_file,
        }

    def expected(self) -> dict[str, Any]:
        criteria = self.script.entry.success_criteria
        names = sorted({"exit_code", *criteria.model_fields_set})
        chosen = {name: getattr(criteria, name) for name in names}
        return dict(json.loads(json.dumps(chosen, default=str)))
