"""Decision files in git: report a bug in one, go back a version, or patch it."""

import hashlib
import os
import shlex
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from lazarus_tasks import process
from lazarus_tasks.healers import undo
from lazarus_tasks.healers.base import Applied, Healer, HealError, Job, Reading, preconditions
from lazarus_tasks.healers.decision import report, versions
from lazarus_tasks.healers.decision.draft import Draft
from lazarus_tasks.healers.locks import locked
from lazarus_tasks.model.enums import ActionType
from lazarus_tasks.settings.base import Argv, Interval, LocalPath
from lazarus_tasks.settings.home import write_private
from lazarus_tasks.settings.policy import Step


class Decision(Healer):
    path: LocalPath
    """The folder of decision files, including its subfolders."""
    bugfixes: LocalPath | None = None
    """The folder for bug reports. The default is `bugfixes` inside `path`."""
    test: Argv | None = None
    """A command that exits 0 if a decision is sound. It runs in the repository's root, with the
    file as its last argument."""
    ready_within: Interval = timedelta(seconds=1)
    """This is shorter than for other kinds, because a file has no start-up to wait for."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        # Fingerprints mask numbers, so two decisions would otherwise share one incident.
        if isinstance(value, dict) and "watch" not in value:
            return {"each": "context.decisionId"} | value
        return value

    def actions(self) -> frozenset[str]:
        patch = [ActionType.PATCH_DECISION] if self.test else []
        return frozenset({ActionType.REPORT_TO_FORGEWRIGHT, ActionType.DECISION_ROLLBACK, *patch})

    def describe(self, step: Step) -> str:
        if step.action == ActionType.REPORT_TO_FORGEWRIGHT:
            return f"write a bug-fix file into {self._reports}"
        if step.action == ActionType.DECISION_ROLLBACK:
            return f"put the decision's previous version from git into {self.path}, uncommitted"
        return (
            f"have the coding agent edit the decision's file in {self.path} "
            f"until `{shlex.join(self.test or ())}` passes, uncommitted"
        )

    def check(self, job: Job) -> Reading:
        if job.action == ActionType.REPORT_TO_FORGEWRIGHT:
            if written := report.existing(self._reports, job):
                return Reading.gone(f"the bug is reported in {written}")
            return Reading.present("the bug has not been reported")
        file = self._file(job)
        if not self.test:
            return self.health_for(job)
        done = process.run(
            [*self.test, str(file)],
            timeout=self.timeout.total_seconds(),
            cwd=versions.repository(self.path),
            env=self.environment(job),
        )
        said = f"`{shlex.join([*self.test, file.name])}` {done.summary()}"
        if done.code is None and not done.timed_out:
            raise HealError(said, final=True)
        return Reading.gone(said) if done.ok else Reading.present(said)

    def prepare(self, job: Job) -> None:
        if job.action == ActionType.PATCH_DECISION:
            # One at a time on a host: nobody has approved these, and each takes a worker for long.
            with suppress(BlockingIOError), locked(job.state_dir.parent, wait=False):
                Draft(job, self._file(job)).make(self.test or ())

    def preview(self, job: Job) -> str | None:
        if job.action == ActionType.REPORT_TO_FORGEWRIGHT:
            return None
        file = self._file(job)
        if job.action == ActionType.DECISION_ROLLBACK:
            commit, version = self._previous(job, file)
            return undo.diff(file, commit[:10], version)
        if not (draft := Draft(job, file)).is_made:
            return "The patch is not drafted yet. If you approve now, it is written unseen."
        return undo.diff(file, "the coding agent's patch", draft.patched())

    def snapshot(self, job: Job) -> dict[str, Any] | None:
        if job.action == ActionType.REPORT_TO_FORGEWRIGHT:
            return None
        return undo.snapshot(job, self._file(job))

    def apply(self, job: Job) -> Applied:
        file = self._file(job)
        if job.action == ActionType.REPORT_TO_FORGEWRIGHT:
            return self._report(job, file.stem[: len(_decision_id(job))])
        if job.action == ActionType.DECISION_ROLLBACK:
            return self._go_back(job, file)
        return self._patch(job, file)

    def rollback(self, job: Job) -> str:
        if job.action == ActionType.PATCH_DECISION and not self._wrote(job).exists():
            return "no patch had been written"
        return undo.rollback(job, self._file(job))

    def digest(self, job: Job) -> str | None:
        return undo.digest(self._file(job)) if job.snapshot else None

    def longest(self, job: Job) -> timedelta:
        patching = job.action == ActionType.PATCH_DECISION
        return super().longest(job) + job.settings.healing.total_timeout * patching

    def problems(self) -> list[str]:
        if not self.path.is_dir():
            return [f"the folder {self.path} does not exist"]
        reports = next(f for f in (self._reports, *self._reports.parents) if f.exists())
        found = [f"{f} is not writable" for f in {self.path, reports} if not os.access(f, os.W_OK)]
        try:
            in_repository = self.model_copy(update={"cwd": versions.repository(self.path)})
        except HealError as error:
            return [*found, str(error)]
        return super().problems() + found + in_repository.missing_programs(self.test)

    @property
    def _reports(self) -> Path:
        return (self.bugfixes or self.path / "bugfixes").resolve()

    def _file(self, job: Job) -> Path:
        return versions.select(self.path.resolve(), self._reports, _decision_id(job))

    def _wrote(self, job: Job) -> Path:
        """Holds the digest of what this action last wrote to this decision."""
        key = hashlib.sha256(bytes(self._file(job))).hexdigest()[:16]
        return job.state_dir / "written" / f"{job.action}-{key}"

    def _write(self, job: Job, file: Path, data: bytes) -> None:
        write_private(self._wrote(job), hashlib.sha256(data).hexdigest().encode())
        undo.write(job, file, data)

    def _report(self, job: Job, decision: str) -> Applied:
        if not (path := report.existing(self._reports, job)):
            path = report.free_name(self._reports, decision)
            undo.write(job, path, report.render(path.stem, decision, job))
        return Applied(f"reported as {path.stem}", {"ticketId": path.stem, "path": str(path)})

    def _previous(self, job: Job, file: Path) -> tuple[str, bytes]:
        # Left uncommitted, the version "before" this one is the faulty one.
        if undo.contents(self._wrote(job)) == undo.digest(file).encode():
            raise HealError(f"{file.name} has been rolled back already", final=True)
        return versions.previous(file)

    def _go_back(self, job: Job, file: Path) -> Applied:
        with preconditions():
            commit, version = self._previous(job, file)
        self._write(job, file, version)
        return Applied(f"put back {file.name} as of {commit[:10]}", {"commit": commit})

    def _patch(self, job: Job, file: Path) -> Applied:
        self._wrote(job).unlink(missing_ok=True)
        draft = Draft(job, file)
        draft.make(self.test or ())
        self._write(job, file, draft.patched())
        return Applied(f"patched {file.name}; review it with `git diff` and commit it")


def _decision_id(job: Job) -> str:
    return job.event.detail("decisionId") or job.instance
