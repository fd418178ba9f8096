"""The agent rung: ask, check the diff, try it in a scratch copy, and tell the next try."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair.agent import command as agent
from lazarus_tasks.repair.agent import prompt
from lazarus_tasks.repair.agent.workspace import workspace_of
from lazarus_tasks.repair.changes import Patch, diff
from lazarus_tasks.repair.patch.guard import Bounds, Refused, halt_if_damaged
from lazarus_tasks.repair.patch.trial import (
    Fix,
    Trial,
    Unproven,
    Verdict,
    require_time,
    verdict_on,
)
from lazarus_tasks.repair.run import failure
from lazarus_tasks.repair.run.execution import OnStart, Run
from lazarus_tasks.repair.run.failure import Failure


class NoFix(LazarusError):
    """The agent had its tries. Asking again would cost as much, for the same answer."""


@dataclass(frozen=True)
class Try:
    verdict: Verdict
    detail: str
    explanation: str = ""
    patch: Patch = ()
    run: Run | None = None
    cost: float | None = None


@dataclass
class AgentLoop:
    bounds: Bounds
    main: Path | None
    trial: Trial
    read: Callable[[Run], Failure]
    # On the monotonic clock.
    deadline: float
    notes: Sequence[str] = ()
    on_try: Callable[[Try], None] = lambda _: None
    on_start: OnStart | None = None
    tries: list[Try] = field(default_factory=list)

    def mend(self, first: Failure, facts: dict[str, Any], most: int) -> Fix:
        """Raises LazarusError that says why there is no fix."""
        chain = [first]
        kept: Patch = ()
        while len(self.tries) < most:
            require_time(self.deadline)
            earlier = [self._told(each) for each in self.tries]
            this = self._try(chain[-1], kept, facts | {"earlierTries": earlier})
            self.tries.append(this)
            self.on_try(this)
            halt_if_damaged(self.bounds.project)
            if this.verdict == "agent_error":
                raise LazarusError(this.detail)
            if this.verdict in ("success", "unverified"):
                said = (each.explanation for each in self.tries if _stays(each))
                return Fix(this.patch, this.run, "\n".join(said), "" if this.run else this.detail)
            if this.run and this.verdict == "different_error":
                chain, kept = [*chain, self.read(this.run)], this.patch
                failure.stop_if_circling(chain)
                if cause := chain[-1].beyond_code:
                    raise NoFix(f"it now fails on {cause}, which no patch can mend")
        last = self.tries[-1]
        tries = "1 try" if most == 1 else f"{most} tries"
        raise NoFix(f"no fix in {tries}; the last was {last.verdict}: {last.detail}")

    def _try(self, current: Failure, kept: Patch, facts: dict[str, Any]) -> Try:
        project, settings = self.bounds.project, self.bounds.project.settings
        text = prompt.build(prompt.MEND, self.bounds, self.main, facts, self.notes)
        seconds = settings.healing.timeout_per_attempt.total_seconds()
        seconds = round(min(seconds, self.deadline - time.monotonic()), 1)
        patch: Patch = ()
        with workspace_of(project, self.main, kept) as workspace:
            answer = agent.ask(
                settings, text, workspace.root, timeout=seconds, on_start=self.on_start
            )

            def judged(verdict: Verdict, detail: str, run: Run | None = None) -> Try:
                return Try(verdict, detail, answer.explanation, patch, run, answer.cost)

            if answer.timed_out:
                return judged("timeout", f"the agent {answer.error}")
            if answer.error and not answer.capped:
                return judged("agent_error", f"the agent failed: {answer.error}")
            try:
                patch = workspace.patch()
                if list(patch) == list(kept):
                    return judged("same_error", f"the agent {answer.error or 'changed nothing'}")
                run = self.trial(patch)
            except Refused as refusal:
                return judged("refused", str(refusal))
            except Unproven as doubt:
                return judged("unverified", str(doubt))
        now = None if run.ok else self.read(run)
        return judged(verdict_on(now, current), now.summary if now else "it passes", run)

    def _told(self, earlier: Try) -> dict[str, Any]:
        return {
            "verdict": earlier.verdict,
            "why": earlier.detail,
            "edits": diff(earlier.patch),
            "editsAreStillInTheFiles": _stays(earlier),
            "run": earlier.run and prompt.facts_of(earlier.run),
        }


def _stays(done: Try) -> bool:
    return done.verdict in ("success", "unverified", "different_error")
