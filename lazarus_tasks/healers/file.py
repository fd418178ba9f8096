"""Data and configuration files: put a good version in place of a broken one."""

import hashlib
import json
import os
import shlex
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from lazarus_tasks.healers import undo
from lazarus_tasks.healers.base import Applied, Fault, Healer, HealError, Job, Reading
from lazarus_tasks.healers.rungs import steps_after
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.enums import ActionType, ErrorType
from lazarus_tasks.repair.files import Access
from lazarus_tasks.repair.validity import FORMATS, problem_with
from lazarus_tasks.settings.base import Argv, Interval, LocalPath, mistake
from lazarus_tasks.settings.home import write_private
from lazarus_tasks.settings.policy import Step


class File(Healer):
    path: LocalPath
    format: Literal["json", "jsonc", "yaml", "toml"] | None = None
    json_schema: dict[str, Any] | LocalPath | None = Field(default=None, alias="schema")
    template: LocalPath | None = None
    reload: Argv | None = None
    save_every: Interval = timedelta(seconds=10)

    @model_validator(mode="after")
    def _is_one_known_file(self) -> Self:
        if not self.format and self.path.suffix.lower() not in FORMATS:
            raise mistake("its name gives no format; add format: json, jsonc, yaml or toml", "path")
        if self.template == self.path:
            raise mistake("must be another file than path", "template")
        return self

    def actions(self) -> frozenset[str]:
        return frozenset({ActionType.CONFIG_REPAIR})

    def describe(self, step: Step) -> str:
        template = f", else {self.template}" if self.template else ""
        reload = f"; then run `{shlex.join(self.reload)}`" if self.reload else ""
        return (
            f"replace {self.path} with its last good copy, else {self._backup.name}{template}, "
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

    def preview(self, job: Job) -> str:
        source, data, _ = self._replacement(job.state_dir)
        return undo.diff(self.path, source, data)

    def snapshot(self, job: Job) -> dict[str, Any]:
        return undo.snapshot(job, self.path)

    def apply(self, job: Job) -> Applied:
        source, data, access = self._replacement(job.state_dir)
        kept = undo.write(job, self.path, data, access)
        said = [f"restored {self.path} from {source}"]
        said += [f"the broken file is kept as {kept}"] if kept else []
        said += [self.run(job, self.reload)] if self.reload else []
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
        data, copy = undo.contents(self.path), self._last_good(state_dir)
        # It may have broken since it was found healthy.
        if data is None or self._problem(data):
            return
        access = json.dumps(Access.of(self.path)).encode()
        for path, wanted in ((copy.with_suffix(".access"), access), (copy, data)):
            if undo.contents(path) != wanted:
                write_private(path, wanted)

    def problems(self) -> list[str]:
        found = super().problems() + (self.missing_programs(self.reload) if self.reload else [])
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
    def _backup(self) -> Path:
        return self.path.with_name(f"{self.path.name}.bak")

    def _last_good(self, state_dir: Path) -> Path:
        """Named after the path, so that a target pointed elsewhere does not get the old file."""
        return state_dir / f"last-good-{hashlib.sha256(bytes(self.path)).hexdigest()[:12]}"

    def _problem(self, data: bytes | None) -> str | None:
        if data is None:
            return "is missing"
        format = self.format or FORMATS[self.path.suffix.lower()]
        problem = problem_with(data, format, self.json_schema)
        if problem and format == "json" and not problem_with(data, "jsonc", self.json_schema):
            return f"{problem} (if its reader allows comments and last commas, set format: jsonc)"
        return problem

    def _read(self) -> Reading:
        try:
            problem = self._problem(undo.contents(self.path))
        except LazarusError as error:
            return Reading.cannot_tell(str(error))
        if problem:
            return Reading.present(f"{self.path} {problem}")
        fits = " and fits the schema" if self.json_schema else ""
        return Reading.gone(f"{self.path} parses{fits}")

    def _replacement(self, state_dir: Path) -> tuple[str, bytes, Access]:
        last_good, current = self._last_good(state_dir), undo.contents(self.path)
        known_access = undo.contents(last_good.with_suffix(".access"))
        sources = {"its last good copy": last_good, str(self._backup): self._backup}
        sources |= {f"the template {self.template}": self.template} if self.template else {}
        passed_over = []
        for name, file in sources.items():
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
                access = Access(*json.loads(known_access)) if known_access else self._new(file)
                return name, data, access
        raise HealError(f"there is no good version: {'; '.join(passed_over)}", final=True)

    def _new(self, source: Path) -> Access:
        """For a file never seen: the source's mode, and the owner of the folder if we may."""
        folder = next(parent for parent in self.path.resolve().parents if parent.exists())
        owner = Access.of(folder)[1:] if os.geteuid() == 0 else (-1, -1)
        return Access(Access.of(source).mode | 0o200, *owner)
