"""What the rungs of one repair share: the latest failure, and the ways to run the script again."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair import journal
from lazarus_tasks.repair.patch.guard import Bounds, halt_if_damaged
from lazarus_tasks.repair.patch.scratch import Copy
from lazarus_tasks.repair.patch.trial import judges_in, verdict_on
from lazarus_tasks.repair.run import execution, failure, registry
from lazarus_tasks.repair.run.execution import Run
from lazarus_tasks.repair.run.failure import Failure
from lazarus_tasks.repair.run.options import Options
from lazarus_tasks.repair.run.project import Project
from lazarus_tasks.repair.run.report import Report
from lazarus_tasks.repair.run.script import Script
from lazarus_tasks.settings.schema import Settings


def project_of(settings: Settings, script: Script) -> Project:
    likely = [settings.folder] if settings.file else []
    return Project.around(settings, script.path, *likely, script.cwd)


@dataclass
class Session:
    project: Project
    report: Report
    options: Options
    read: Callable[[Run], Failure]
    # On the monotonic clock.
    deadline: float
    # Each different failure so far; the last is the one to mend.
    chain: list[Failure]
    # The recoveries that have changed something in place.
    steps: list[str] = field(default_factory=list)
    # Why rungs could not help.
    obstacles: list[str] = field(default_factory=list)
    # The faults about which GitHub was asked, and whether a pull request has one of them.
    looked_up: set[str] = field(default_factory=set)
    waiting: bool = False
    # Set when the caller is at fault, not the script.
    bad_input: str = ""

    @classmethod
    def begin(cls, settings: Settings, report: Report, options: Options) -> Self:
        project = project_of(settings, report.script)
        read = failure.reader(settings, report.script.name, project.root)
        report.outcome, report.failure = "failed", read(report.first)
        seconds = options.total_seconds or settings.healing.total_timeout.total_seconds()
        return cls(project, report, options, read, time.monotonic() + seconds, [report.failure])

    @property
    def settings(self) -> Settings:
        return self.project.settings

    @property
    def script(self) -> Script:
        return self.report.script

    @property
    def failure(self) -> Failure:
        return self.chain[-1]

    @property
    def keep_in(self) -> Path:
        return journal.folder(self.settings, "kept")

    @property
    def environment(self) -> dict[str, str]:
        return execution.environment(repairing=True) | self.options.env

    @cached_property
    def bounds(self) -> Bounds:
        entry, healing = self.script.entry, self.settings.healing
        schemas = [entry.input_schema, entry.success_criteria.json_schema]
        schemas += [file.json_schema for file in entry.files]
        judges = [schema.resolve() for schema in schemas if isinstance(schema, Path)]
        judges += judges_in(entry.verify or (), self.script.cwd, self.script.path)
        forbidden = [*entry.forbidden_files, *healing.forbidden_files]
        return Bounds(self.project, entry.allowed_files or healing.allowed_files, forbidden, judges)

    @cached_property
    def stdin(self) -> bytes | None:
        given = self.options.replay()
        self.report.stdin = (given or b"")[:256_000]
        return given

    @property
    def why_no_rerun(self) -> str | None:
        if not self.options.rerun:
            return "--no-rerun was given"
        if self.script.entry.idempotent is False:
            return "it is not idempotent"
        return "its input cannot be sent again" if self.stdin is None else None

    @property
    def proof(self) -> str:
        """What passing means here."""
        command = self.script.entry.verify
        if self.why_no_rerun:
            return "the verify command passed; the script was not run again"
        return f"the script{' and the verify command' * bool(command)} passed"

    def require_proof(self) -> None:
        if self.why_no_rerun and not self.script.entry.verify:
            raise LazarusError(
                f"{self.why_no_rerun}, so a repair could only be proved by a `verify` command; "
                "give it one"
            )

    def check(self, copy: Copy | None = None, timeout: float | None = None) -> Run:
        """Run the script if that is allowed, then the verify command; in the copy or in place."""
        self.require_proof()
        script, command = self.script, self.script.entry.verify
        env = self.environment
        if copy:
            script, env = copy.script(script), copy.environment(env)
        run = None
        if not self.why_no_rerun:
            run = self.execute(script, env, timeout, shown=copy is None)
        if command and (run is None or run.ok):
            checked = execution.run_verify(
                copy.command(command) if copy else command,
                cwd=script.cwd,
                env=env,
                timeout=self._within(self.settings.healing.timeout_per_attempt.total_seconds()),
                on_start=self.options.on_start,
            )
            run = run if run and checked.ok else checked
        assert run
        return run

    def execute(
        self, script: Script, env: dict[str, str], timeout: float | None, *, shown: bool
    ) -> Run:
        return execution.execute(
            script,
            env=env,
            stdin=self.stdin or b"",
            timeout=self._within(timeout or script.timeout),
            on_start=self.options.on_start,
            on_output=self.options.on_output if shown else None,
        )

    def prove(self, strategy: str, detail: str, timeout: float | None = None) -> str:
        """Check in place after a recovery, end the report if it passes, and give the verdict."""
        run = self.check(timeout=timeout)
        halt_if_damaged(self.project)
        now = None if run.ok else self.read(run)
        verdict = verdict_on(now, self.failure)
        self.report.tried(strategy, verdict, f"{detail}; {now.summary}" if now else detail)
        if now is None:
            self.report.last = run
            self.report.end("recovered", self.proof, self.strategies(strategy))
        elif now.fault == self.failure.fault:
            self.chain[-1] = now
        else:
            self.chain.append(now)
        return verdict

    def strategies(self, last: str) -> str:
        return "+".join(dict.fromkeys([*self.steps, *last.split("+")]))

    def mark(self, status: registry.Status) -> None:
        if self.script.entry.role == "agent":
            try:
                registry.mark(self.settings, self.script.name, status)
                self.report.note(f"the agent is marked {status}")
            except LazarusError as error:
                self.report.note(str(error))

    def _within(self, seconds: float) -> float:
        return max(min(seconds, round(self.deadline - time.monotonic(), 1)), 0.1)
