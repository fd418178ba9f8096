"""Data and configuration files: put a good version in place of a broken one."""

import os
import shlex
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from lazarus_tasks import process
from lazarus_tasks.healers import undo
from lazarus_tasks.healers.base import (
    Applied,
    Declined,
    Fault,
    Healer,
    HealError,
    Job,
    Reading,
    preconditions,
)
from lazarus_tasks.healers.file import versions
from lazarus_tasks.healers.rungs import steps_after
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.enums import ActionType, ErrorType
from lazarus_tasks.repair.validity import FORMATS, Verdict, judge, problem_with, readers
from lazarus_tasks.settings.base import Argv, Interval, LocalPath, mistake
from lazarus_tasks.settings.policy import Step

# A shell's codes for a program that it cannot find or run.
_NOT_RUN = (126, 127)


class File(Healer):
    path: LocalPath
    """The file."""
    format: Literal["json", "jsonc", "yaml", "toml", "text"] | None = None
    """The file's format, by default told from its name. `jsonc` allows comments and trailing
    commas, and `text` needs a `validator` or a `probe`."""
    json_schema: dict[str, Any] | LocalPath | None = Field(default=None, alias="schema")
    """A JSON Schema that the file must fit, inline or in a file. `$ref` may name files beside it,
    but nothing is fetched."""
    validator: Argv | None = None
    """The owner's own check, such as `nginx -t`, which exits 0 if the file is good."""
    template: LocalPath | None = None
    """The replacement of last resort."""
    reload: Argv | None = None
    """A command that runs after a repair, so that the application reads the file. Any `probe` is
    made after it."""
    save_every: Interval = timedelta(seconds=10)
    """How often a healthy file is copied."""

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if self._format == "text" and not (self.validator or self.probe):
            raise mistake(
                "its name gives no format; add format: json, jsonc, yaml or toml, "
                "or a command that checks it, such as validator: [nginx, -t]",
                "path",
            )
        if self._format == "text" and self.json_schema is not None:
            raise mistake("needs format: json, jsonc, yaml or toml", "schema")
        if self.template == self.path:
            raise mistake("must be another file than path", "template")
        return self

    def actions(self) -> frozenset[str]:
        return frozenset({ActionType.CONFIG_REPAIR})

    def describe(self, step: Step) -> str:
        template = f", else {self.template}" if self.template else ""
        reload = f"; then run `{shlex.join(self.reload)}`" if self.reload else ""
        return (
            f"replace {self.path} with its last good copy, "
            f"else {versions.backup(self.path).name}{template}, "
            f"and keep the broken file{reload}"
        )

    def can_probe(self) -> bool:
        return True

    def outage_type(self) -> ErrorType:
        return ErrorType.CONFIG_ERROR

    def health(self, state_dir: Path) -> Reading:
        reading = self._read()
        if not self.probe or reading.fault is not Fault.GONE:
            return reading
        probed = super().health(state_dir)
        return Reading(probed.fault, f"{reading.evidence}; {probed.evidence}")

    def check(self, job: Job) -> Reading:
        reading = self.health_for(job)
        if reading.fault is Fault.GONE and (objection := self._objection(job)):
            return Reading.present(f"{self.path} {objection}")
        return reading

    def preview(self, job: Job) -> str:
        source, _, data = next(self._replacements(job, []))
        return undo.diff(self.path, source, data)

    def snapshot(self, job: Job) -> dict[str, Any]:
        return undo.snapshot(job, self.path)

    def apply(self, job: Job) -> Applied:
        if (reading := self.health_for(job)).fault is Fault.CANNOT_TELL:
            raise Declined(f"{self.path} is left alone: {reading.evidence}")
        with preconditions():
            next(self._replacements(job, []))
        source, kept = self._restore(job)
        said = [f"restored {self.path} from {source}"]
        said += [f"the broken file is kept as {kept}"] if kept else []
        try:
            said += [self.run(job, self.reload)] if self.reload else []
        except HealError as error:
            # A service that the broken file stopped cannot reload, and needs this one to start.
            if not self.validator:
                raise
            said.append(f"it was not reloaded: {error}")
        return Applied("; ".join(said), {"source": source, "kept": kept and str(kept)})

    def verify(self, job: Job) -> Reading:
        return self._read() if steps_after(self, job) else self.health_for(job)

    def rollback(self, job: Job) -> str:
        # No reload: that would hand a running application the broken file.
        return undo.rollback(job, self.path)

    def digest(self, job: Job) -> str:
        return undo.digest(self.path)

    def tend_every(self) -> timedelta:
        return self.save_every

    def tend(self, state_dir: Path) -> None:
        data = undo.contents(self.path)
        if data is None or not data.strip():
            return
        # It may have changed since it was found healthy, or while it is judged here.
        known = data == undo.contents(versions.last_good(self.path, state_dir))
        if not known:
            reading = self.health(state_dir) if self._format == "text" else self._read()
            if reading.fault is not Fault.GONE or undo.contents(self.path) != data:
                return
        versions.save(self.path, state_dir, data)

    def problems(self) -> list[str]:
        commands = [command for command in (self.validator, self.reload) if command]
        found = super().problems() + (self.missing_programs(*commands) if commands else [])
        folder = self.path.resolve().parent
        if not os.access(folder, os.W_OK):
            found.append(f"the folder {folder} is missing or not writable")
        if self.path.exists() and os.geteuid() not in (0, self.path.stat().st_uid):
            found.append(f"{self.path} is another user's, so a repair could not keep its owner")
        try:
            # Raises if the schema cannot be used.
            problem_with(b"{}", "json", self.json_schema)
            if self.template and (problem := self._problem(undo.contents(self.template))):
                found.append(f"the template {self.template} {problem}")
        except LazarusError as error:
            found.append(str(error))
        return found

    @property
    def _format(self) -> str:
        return self.format or FORMATS.get(self.path.suffix.lower(), "text")

    def _judge(self, data: bytes | None) -> Verdict:
        """By our own readers. A validator knows better, unless a schema needs the file parsed."""
        if data is None:
            return Verdict("is missing")
        if self.validator and self.json_schema is None:
            return Verdict()
        if self._format == "text":
            return Verdict(None if data.strip() else "is empty")
        return judge(data, self._format, self.json_schema)

    def _problem(self, data: bytes | None) -> str | None:
        problem = self._judge(data).problem
        if problem and data and self._reads_as_jsonc(data):
            return f"{problem} (if its reader allows comments and last commas, set format: jsonc)"
        return problem

    def _reads_as_jsonc(self, data: bytes) -> bool:
        return self._format == "json" and not problem_with(data, "jsonc", self.json_schema)

    def _is_validly_empty(self, data: bytes | None) -> bool:
        allowed = self._format in ("yaml", "toml") and self.json_schema is None
        return allowed and data is not None and not data.strip()

    def _read(self) -> Reading:
        try:
            data = undo.contents(self.path)
            problem = None if self._is_validly_empty(data) else self._problem(data)
        except LazarusError as error:
            return Reading.cannot_tell(str(error))
        if problem:
            return Reading.present(f"{self.path} {problem}")
        if self.validator:
            return self._validate(self.validator)
        fits = " and fits the schema" if self.json_schema else ""
        return Reading.gone(
            f"{self.path} {'is there' if self._format == 'text' else 'parses'}{fits}"
        )

    def _validate(self, validator: list[str]) -> Reading:
        env = process.child_environment(self.env)
        done = process.run(validator, timeout=self.timeout.total_seconds(), cwd=self.cwd, env=env)
        command = f"`{shlex.join(validator)}`"
        if done.ok:
            return Reading.gone(f"{command} accepts {self.path}")
        if done.code is None or done.code < 0 or done.code in _NOT_RUN:
            return Reading.cannot_tell(f"{command} gave no verdict: it {done.summary()}")
        return Reading.present(f"{self.path} fails {command}, which {done.summary()}")

    def _objection(self, job: Job) -> str | None:
        """Why only a person can judge the file: its owner complains, and readers disagree."""
        data = undo.contents(self.path)
        if data is None or self.validator:
            return None
        verdict = self._judge(data)
        if self._is_validly_empty(data):
            verdict = Verdict(objection="is empty, which is valid but may be a failed write")
        if verdict.problem:
            # A last comma is a slip, but a comment was meant, and many readers allow it.
            meant = not self.format and readers.has_comments(data) and self._reads_as_jsonc(data)
            return "has comments, so it is not strict JSON (see `format: jsonc`)" if meant else None
        # A report from before the last change is about another version. Its time is in whole ms.
        changed_since = self.path.stat().st_ctime - job.event.timestamp.timestamp() > 0.001
        return None if changed_since else verdict.objection

    def _restore(self, job: Job) -> tuple[str, Path | None]:
        """A validator reads the file where it stands, so each version is tried in place."""
        passed_over: list[str] = []
        kept = []
        for source, file, data in self._replacements(job, passed_over):
            access = versions.access(self.path, job.state_dir, file)
            kept.append(undo.write(job, self.path, data, access))
            if not self.validator or (reading := self._read()).fault is Fault.GONE:
                break
            passed_over.append(f"with {source}, {reading.evidence}")
        return source, kept[0]

    def _replacements(self, job: Job, passed_over: list[str]) -> Iterator[tuple[str, Path, bytes]]:
        """Raises HealError when none is left."""
        if (objection := self._objection(job)) and not self._fails_probe(job):
            raise HealError(
                f"{self.path} {objection}. Other readers accept it, so it is left to you. "
                "A `validator` on the target would settle this",
                final=True,
            )
        current = undo.contents(self.path)
        for name, file in versions.sources(self.path, job.state_dir, self.template).items():
            try:
                data = undo.contents(file)
                problem = self._problem(data)
            except LazarusError as error:
                data, problem = None, f"cannot be judged ({error})"
            if data is None or problem:
                passed_over.append(f"{name} {problem}")
            elif data == current:
                # Falling through would trade a sound file for an older one.
                raise HealError(
                    f"{self.path} is the same as {name}; the fault lies elsewhere", final=True
                )
            else:
                yield name, file, data
        raise HealError(f"there is no good version: {'; '.join(passed_over)}", final=True)

    def _fails_probe(self, job: Job) -> bool:
        return super().health(job.state_dir).fault is Fault.PRESENT
