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
from lazarus_tasks.repair.patch.sandbox import NoSandbox, Sandbox
from lazarus_tasks.repair.patch.scratch import Copy
from lazarus_tasks.repair.patch.trial import Isolation, judges_in, try_patch, verdict_on
from lazarus_tasks.repair.run import execution, failure, registry
from lazarus_tasks.repair.run.consent import Consent
from lazarus_tasks.repair.run.execution import Run
from lazarus_tasks.repair.run.failure import Failure
from lazarus_tasks.repair.run.options import Options
from lazarus_tasks.repair.run.project import Project
from lazarus_tasks.repair.run.report import Report
from lazarus_tasks.repair.run.script import Script
from lazarus_tasks.settings.schema import Settings


@dataclass
class Session:
    project: Project
    report: Report
    options: Options
    # As it is to be started now: a recovery may change its folder or its interpreter.
    script: Script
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
    # Set when the cause is known, and is nothing that a patch or a plain retry should mend.
    cause: str = ""
    # What recoveries have added to the environment.
    env: dict[str, str] = field(default_factory=dict)

    @classmethod
    def begin(cls, settings: Settings, report: Report, options: Options) -> Self:
        project = Project.of(settings, report.script)
        read = failure.reader(settings, report.script.name, project.root)
        report.outcome, report.failure = "failed", read(report.first)
        seconds = options.total_seconds or settings.healing.total_timeout.total_seconds()
        deadline = time.monotonic() + seconds
        return cls(project, report, options, report.script, read, deadline, [report.failure])

    @property
    def settings(self) -> Settings:
        return self.project.settings

    @property
    def failure(self) -> Failure:
        return self.chain[-1]

    @property
    def keep_in(self) -> Path:
        return journal.folder(self.settings, "kept")

    @property
    def environment(self) -> dict[str, str]:
        return execution.environment(repairing=True) | self.options.env | self.env

    @cached_property
    def bounds(self) -> Bounds:
        entry, healing = self.script.entry, self.settings.healing
        schemas = [entry.input_schema, entry.success_criteria.json_schema]
        schemas += [file.json_schema for file in entry.files]
        judges = [schema.resolve() for schema in schemas if isinstance(schema, Path)]
        judges += judges_in(entry.verify or (), self.script.cwd, self.script.path)
        forbidden = [*entry.forbidden_files, *healing.forbidden_files]
        inputs = judges_in(self.script.args, self.script.cwd, self.script.path)
        inputs += [file.path.resolve() for file in entry.files]
        allowed = entry.allowed_files or healing.allowed_files
        return Bounds(self.project, allowed, forbidden, judges, inputs)

    @cached_property
    def stdin(self) -> bytes | None:
        given = self.options.replay()
        self.report.stdin = (given or b"")[:256_000]
        return given

    @cached_property
    def consent(self) -> Consent:
        return Consent(self.settings, self.script, self.options, replayable=self.stdin is not None)

    @property
    def applies_in_place(self) -> bool:
        return self.options.apply or self.script.entry.apply or not self.project.in_git

    def check(
        self, copy: Copy | None = None, timeout: float | None = None, *, whole: bool = True
    ) -> Run:
        """Run the script, then the verify command; in the copy or for real.

        Without `whole`, only the verify command.
        """
        script, command = self.script, self.script.entry.verify
        env = self.environment
        if copy:
            script, env = copy.script(script), copy.environment(env)
        run = self.execute(script, env, timeout, copy) if whole else None
        if copy is None:
            self.report.last = run
        if command and (run is None or run.ok):
            limit = self.settings.healing.timeout_per_attempt.total_seconds()
            checked = execution.run_verify(
                copy.command(command) if copy else command,
                cwd=script.cwd,
                env=env,
                timeout=self._within(limit, copy),
                prefix=copy.prefix if copy else (),
                on_start=self.options.on_start,
            )
            run = run if run and checked.ok else checked
        assert run
        return run

    def execute(
        self, script: Script, env: dict[str, str], timeout: float | None, copy: Copy | None = None
    ) -> Run:
        return execution.execute(
            script,
            env=env,
            stdin=self.stdin or b"",
            timeout=self._within(timeout or script.timeout, copy),
            prefix=copy.prefix if copy else (),
            on_start=self.options.on_start,
            on_output=None if copy else self.options.on_output,
        )

    def rerun(self, strategy: str, detail: str, timeout: float | None = None) -> None:
        """Run the script again for real, and end the report if it passes."""
        if self.record(strategy, detail, self.check(timeout=timeout)):
            self.report.end("recovered", self.passed(), self.strategies(strategy))

    def record(self, strategy: str, detail: str, run: Run) -> bool:
        """Whether the run after a recovery passed. If not, its failure is the one to mend now."""
        halt_if_damaged(self.project)
        now = None if run.ok else self.read(run)
        verdict = verdict_on(now, self.failure)
        self.report.tried(strategy, verdict, f"{detail}; {now.summary}" if now else detail)
        if now and now.fault == self.failure.fault:
            self.chain[-1] = now
        elif now:
            self.chain.append(now)
        return run.ok

    def passed(self, *, whole: bool = True) -> str:
        if not whole:
            return "the verify command passed"
        return f"the script{' and the verify command' * bool(self.script.entry.verify)} passed"

    @cached_property
    def sandbox(self) -> Sandbox | str:
        """Or why there is none."""
        try:
            return Sandbox.find(self.settings)
        except NoSandbox as error:
            return str(error)

    @cached_property
    def unpatched(self) -> Run | None:
        """How it fares now, as it is, where it can do no harm. None if there is no such place."""
        if isinstance(self.sandbox, str) or not self.consent.tries_script:
            return None
        seconds = min(self.script.timeout, 2 * self.report.first.done.seconds + 10)
        isolation = Isolation(self.sandbox, network=False)
        return try_patch(self.bounds, (), isolation, lambda copy: self.check(copy, seconds))

    def strategies(self, last: str) -> str:
        return "+".join(dict.fromkeys([*self.steps, *last.split("+")]))

    def mark(self, status: registry.Status) -> None:
        if self.script.entry.role == "agent":
            try:
                registry.mark(self.settings, self.script.name, status)
                self.report.note(f"the agent is marked {status}")
            except LazarusError as error:
                self.report.note(str(error))

    def _within(self, seconds: float, copy: Copy | None) -> float:
        """A real run that has begun is not cut short for the repair's sake, unless `-t` says so."""
        if copy is None and self.options.total_seconds is None:
            return seconds
        return max(min(seconds, round(self.deadline - time.monotonic(), 1)), 0.1)
