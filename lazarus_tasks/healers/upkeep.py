"""Remedies that need no restart: trimming logs on a full disk, and renewing a certificate."""

import shlex
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from lazarus_tasks.healers import gauges, logs
from lazarus_tasks.healers.base import Applied, Ask, Fault, HealError, Job, Reading
from lazarus_tasks.healers.figures import megabytes
from lazarus_tasks.healers.restartable import Restartable
from lazarus_tasks.model.enums import ActionType, ErrorType
from lazarus_tasks.settings.base import Argv, LocalPath, Section, listed, mistake
from lazarus_tasks.settings.limits import Disk, Size
from lazarus_tasks.settings.policy import Step

_OWN = (ActionType.TRIM_LOGS, ActionType.RENEW_CERTIFICATE)


class TrimLogs(Section):
    files: Annotated[list[LocalPath], BeforeValidator(listed), Field(min_length=1)]
    """The files, as paths or patterns."""
    keep: Size = Field(default="1MB", validate_default=True)
    """How much of the end of each file is kept."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"files": value}


class Upkeep(Restartable):
    trim_logs: TrimLogs | None = None
    """The log files that `TRIM_LOGS` may cut down when their disk is full. A list alone is short
    for `{files: LIST}`."""
    renew: Argv | None = None
    """A command that renews the certificate of `limits.certificate`, and makes the server load
    it."""

    @model_validator(mode="after")
    def _knows_when_to_renew(self) -> Self:
        if self.renew and not (self.limits and self.limits.certificate):
            raise mistake("needs `limits: {certificate: FILE}`, which says when it is due", "renew")
        return self

    def actions(self) -> frozenset[str]:
        declared = zip(_OWN, (self.trim_logs, self.renew), strict=True)
        return super().actions() | {action for action, key in declared if key}

    def describe(self, step: Step) -> str:
        if self.trim_logs and step.action == ActionType.TRIM_LOGS:
            files = ", ".join(map(str, self.trim_logs.files))
            return f"cut {files} down to the last {self.trim_logs.keep} of each"
        if self.renew and step.action == ActionType.RENEW_CERTIFICATE:
            return f"run `{shlex.join(self.renew)}`"
        return super().describe(step)

    def check(self, job: Job) -> Reading:
        return self._measure(job) if job.action in _OWN else super().check(job)

    def verify(self, job: Job) -> Reading:
        return self._measure(job) if job.action in _OWN else super().verify(job)

    def apply(self, job: Job) -> Applied | Ask:
        if self.renew and job.action == ActionType.RENEW_CERTIFICATE:
            return Applied(self.run(job, self.renew))
        if not self.trim_logs or job.action != ActionType.TRIM_LOGS:
            return super().apply(job)
        full = {d.path.stat().st_dev for d in self._disks() if _is_full(d)}
        files = [f for f in logs.matching(self.trim_logs.files) if f.lstat().st_dev in full]
        freed = {file: logs.trim(file, int(self.trim_logs.keep.number)) for file in files}
        if not any(freed.values()):
            raise HealError("no log of `trimLogs` on the full disk has more to give", final=True)
        names = ", ".join(str(file) for file, size in freed.items() if size)
        return Applied(f"trimmed {names}, which freed {megabytes(sum(freed.values()))}")

    def problems(self) -> list[str]:
        patterns = self.trim_logs.files if self.trim_logs else []
        unmatched = [f"trimLogs: no file matches {p}" for p in patterns if not logs.matching([p])]
        return super().problems() + self.missing_programs(self.renew) + unmatched

    def _measure(self, job: Job) -> Reading:
        if job.action == ActionType.TRIM_LOGS:
            if not (disks := self._disks()):
                return Reading.cannot_tell("no file matches `trimLogs`")
            return gauges.worst_of(gauges.disk, disks).reading
        assert self.limits
        # A new file helps nobody until the server has loaded it.
        if (probed := self.health_for(job)).cause is ErrorType.CERTIFICATE_EXPIRED:
            return Reading.present(probed.evidence)
        return gauges.worst_of(gauges.certificate, self.limits.certificate).reading

    def _disks(self) -> list[Disk]:
        if self.limits and self.limits.disk:
            return self.limits.disk
        files: list[Path] = logs.matching(self.trim_logs.files) if self.trim_logs else []
        folders = sorted({file.parent for file in files})
        return [Disk.model_validate({"path": folder, "free": "5%"}) for folder in folders]


def _is_full(disk: Disk) -> bool:
    return gauges.worst_of(gauges.disk, [disk]).reading.fault is Fault.PRESENT
