"""Scripts: the same ladder as `lazarus run`, started by the pipeline."""

import json
from datetime import timedelta
from pathlib import Path
from typing import Any

from pydantic import Field

from lazarus_tasks.healers import undo
from lazarus_tasks.healers.base import Applied, Declined, Healer, HealError, Job, Reading
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.enums import ActionType
from lazarus_tasks.repair import journal, runner
from lazarus_tasks.repair.run.options import Options
from lazarus_tasks.repair.run.script import Script as Runnable
from lazarus_tasks.settings.home import write_private
from lazarus_tasks.settings.policy import Step
from lazarus_tasks.settings.scripts import ScriptReference

_WELL = ("passed", "recovered")
_SETUP_SECONDS = 600


class Script(ScriptReference, Healer):
    args: list[str] = Field(default_factory=list)
    """The script's arguments."""

    def actions(self) -> frozenset[str]:
        return frozenset({ActionType.REPAIR_SCRIPT} if self.may_rerun else ())

    def describe(self, step: Step) -> str:
        return f"run {self.entry.path} again, side effects included, and repair it if it fails"

    def problems(self) -> list[str]:
        from lazarus_tasks.repair.prerequisites import problems

        unsafe = "a repair runs the script again; if that is safe, say `idempotent: true`"
        return super().problems() + problems(self._script()) + [unsafe] * (not self.may_rerun)

    def check(self, job: Job) -> Reading:
        """Running the script is the remedy, so only the journal is asked here."""
        run = self._run_since(job)
        if run.get("outcome") in _WELL:
            return Reading.gone(f"the script has since {run['outcome']} (run {run['id']})")
        return Reading.cannot_tell("only running the script can tell")

    def snapshot(self, job: Job) -> dict[str, Any]:
        return {"attempt": job.attempt_id}

    def apply(self, job: Job) -> Applied:
        from lazarus_tasks.repair.announce import raise_alarms
        from lazarus_tasks.repair.patch.memory import to_json

        if not self.may_rerun:
            raise Declined("the script is not declared `idempotent: true`")
        if job.event.context.get("repairTried") is True:
            raise Declined("`lazarus run` has already done what a repair can do")
        if (earlier := self._run_since(job)).get("by_pipeline") and earlier["outcome"] not in _WELL:
            raise Declined(f"a repair has run since this report: {earlier['message']}")
        options = Options(by_pipeline=True, env=self.env, on_start=job.on_command)
        try:
            report = runner.run(job.settings, self._script(), options)
        except LazarusError as error:
            raise HealError(str(error), final=True) from None
        raise_alarms(job.settings, report)
        if report.outcome not in (*_WELL, "partial"):
            raise HealError(report.message, final=True)
        record = {"outcome": report.outcome, "root": str(report.applied_in)}
        write_private(self._record(job), json.dumps(record | to_json(report.applied)).encode())
        metadata = {"runId": report.id, "strategy": report.strategy}
        said = f"{report.strategy}: {report.message}" if report.failure else "ran it again"
        return Applied(said, metadata)

    def verify(self, job: Job) -> Reading:
        if self._recorded(job).get("outcome") not in _WELL:
            return Reading.cannot_tell("no run of the script is known to have finished well")
        return self.health_for(job) if self.probe else Reading.gone("the run succeeded")

    def rollback(self, job: Job) -> str:
        """Takes back a patch. Mended data files stay, since the script has used them by now."""
        from lazarus_tasks.repair.changes import put_in_place
        from lazarus_tasks.repair.patch.memory import from_json

        record = self._recorded(job)
        if not (patch := from_json(record)):
            return "no code was changed"
        try:
            back = [change.reverse() for change in patch]
            put_in_place(back, Path(record["root"]), journal.folder(job.settings, "kept"))
        except LazarusError as error:
            raise HealError(str(error), final=True) from None
        return f"took back the patch to {', '.join(change.name for change in patch)}"

    def digest(self, job: Job) -> str | None:
        return undo.digest(self._script().path)

    def longest(self, job: Job) -> timedelta:
        """The setup commands and the first run come before the repair's own clock starts."""
        # A real run that begins as that clock ends is let finish, at up to twice its time.
        runs = len(self.entry.setup_commands) + 3
        before = timedelta(seconds=runs * max(self._script().timeout, _SETUP_SECONDS))
        return super().longest(job) + before + job.settings.healing.total_timeout

    def _script(self) -> Runnable:
        entry = self.entry
        cwd = (entry.working_dir or self.cwd).resolve()
        return Runnable(entry, entry.path.resolve(), tuple(self.args or entry.args), cwd)

    def _run_since(self, job: Job) -> journal.Entry:
        """The latest run, if it ended after the event; the event may even have come from it."""
        since = (job.event.occurred_at or job.event.timestamp).timestamp()
        runs = journal.recent(job.settings, 1, str(self._script().path))
        later = (run for run in runs if journal.time_of(run).timestamp() + run["duration"] > since)
        return next(later, {})

    def _record(self, job: Job) -> Path:
        attempt = (job.snapshot or {}).get("attempt", job.attempt_id)
        return job.state_dir / f"{attempt}.json"

    def _recorded(self, job: Job) -> dict[str, Any]:
        path = self._record(job)
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
