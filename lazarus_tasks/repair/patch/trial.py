"""Try a patch in a scratch copy, whatever made it, and say how that went."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair.changes import Patch, content_of
from lazarus_tasks.repair.patch import scratch
from lazarus_tasks.repair.patch.guard import Bounds, Refused
from lazarus_tasks.repair.run.execution import Run
from lazarus_tasks.repair.run.failure import Failure

Verdict = Literal["success", "same_error", "different_error", "timeout", "refused", "agent_error"]
Trial = Callable[[scratch.Copy], Run]


@dataclass(frozen=True)
class Fix:
    patch: Patch
    # The run that proves it.
    run: Run
    explanation: str


def verdict_on(now: Failure | None, before: Failure) -> Verdict:
    if now is None:
        return "success"
    if now.run.done.timed_out:
        return "timeout"
    return "same_error" if now.fault == before.fault else "different_error"


def require_time(deadline: float) -> None:
    if time.monotonic() >= deadline:
        raise LazarusError("the time for repair is used up; raise healing.totalTimeout")


def try_patch(bounds: Bounds, patch: Patch, trial: Trial) -> Run:
    """Raises Refused for a patch that breaks a rule, by its text or by what it does when run."""
    bounds.check(patch)
    project = bounds.project
    guarded = [
        path
        for path in project.files()
        if path in bounds.judges or project.matches(path, project.settings.repair.protected)
    ]
    with scratch.copy_of(project, patch) as copy:
        run = copy.as_if_in_place(trial(copy))
        for path in guarded:
            if content_of(copy.root / project.name_of(path)) != content_of(path):
                raise Refused(f"running it changes {project.name_of(path)}, which is protected")
    return run


def judges_in(command: Sequence[str], cwd: Path, subject: Path) -> list[Path]:
    """The files that a verify command names, other than the one that it judges."""
    paths = ((cwd / word.partition("::")[0]).resolve() for word in command if len(word) < 255)
    return [path for path in paths if path != subject and path.is_file()]
