"""Try a patch in a scratch copy, whatever made it, and say how that went."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from lazarus_tasks.model.base import LazarusError, ulid
from lazarus_tasks.repair import journal
from lazarus_tasks.repair.changes import Patch, content_of
from lazarus_tasks.repair.patch import scratch, written
from lazarus_tasks.repair.patch.guard import Bounds, Refused
from lazarus_tasks.repair.patch.sandbox import Box, Sandbox
from lazarus_tasks.repair.run.execution import Run
from lazarus_tasks.repair.run.failure import Failure
from lazarus_tasks.repair.run.project import Project

Verdict = Literal[
    "success", "unverified", "same_error", "different_error", "timeout", "refused", "agent_error"
]
# Raises Refused or Unproven.
Trial = Callable[[Patch], Run]


class Unproven(LazarusError):
    """No trial that is allowed can judge it. The message says what would."""


@dataclass(frozen=True)
class Isolation:
    sandbox: Sandbox | None
    network: bool
    on_note: Callable[[str], None] = lambda _: None

    @property
    def is_complete(self) -> bool:
        return self.sandbox is not None and not self.network


@dataclass(frozen=True)
class Fix:
    patch: Patch
    # The run that proves it, or why there is none.
    run: Run | None
    explanation: str
    unproven: str = ""


def verdict_on(now: Failure | None, before: Failure) -> Verdict:
    if now is None:
        return "success"
    if now.run.done.timed_out:
        return "timeout"
    return "same_error" if now.fault == before.fault else "different_error"


def require_time(deadline: float) -> None:
    if time.monotonic() >= deadline:
        raise LazarusError("the time for repair is used up; raise healing.totalTimeout")


def try_patch(
    bounds: Bounds, patch: Patch, isolation: Isolation, job: Callable[[scratch.Copy], Run]
) -> Run:
    """Raises Refused for a patch that breaks a rule, by its text or by what it does when run."""
    bounds.check(patch)
    project = bounds.project
    guarded = {
        path: why for path in (project.files() if patch else ()) if (why := bounds.must_stay(path))
    }
    with isolated_copy(project, patch, isolation) as (copy, box):
        places = {copy.root / project.name_of(path): path for path in guarded}
        before = {place: content_of(place) for place in places}
        run = copy.as_if_in_place(job(copy))
        for place, path in places.items():
            if content_of(place) != before[place]:
                raise Refused(f"running it changes {project.name_of(path)}, {guarded[path]}")
        return replace(run, denied=box.obstacle(run.done)) if box and not run.ok else run


@contextmanager
def isolated_copy(
    project: Project, patch: Patch, isolation: Isolation
) -> Iterator[tuple[scratch.Copy, Box | None]]:
    with scratch.copy_of(project, patch) as copy, ExitStack() as stack:
        top, box = copy.root.parent, None
        if isolation.sandbox:
            box = stack.enter_context(isolation.sandbox.opened(top, network=isolation.network))
        if not isolation.is_complete:
            before, layers = written.listing(top), box.layers if box else {}
            stack.callback(lambda: _keep(project, [*written.since(before, top, layers)], isolation))
        yield replace(copy, prefix=box.prefix if box else ()), box


def _keep(project: Project, files: list[tuple[Path, Path]], isolation: Isolation) -> None:
    if files:
        folder = journal.folder(project.settings, "kept") / f"{ulid()}-trial"
        written.keep(files, folder)
        names = sorted(str(name) for _, name in files)
        more = f", and {len(names) - 10} more" if len(names) > 10 else ""
        isolation.on_note(
            f"what the trial wrote is kept in {folder}: {', '.join(names[:10])}{more}"
        )


def judges_in(command: Sequence[str], cwd: Path, subject: Path) -> list[Path]:
    """The files that a verify command names, other than the one that it judges."""
    paths = ((cwd / word.partition("::")[0]).resolve() for word in command if len(word) < 255)
    return [path for path in paths if path != subject and path.is_file()]
