"""Restarting, through a service manager, by the operator's command, or as a plain process."""

import hashlib
import shlex
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Self

from pydantic import model_validator

from lazarus_tasks.healers.base import Applied, Ask, Fault, HealError, Job, Reading
from lazarus_tasks.healers.managers import ManagerError
from lazarus_tasks.healers.managers.managed import Managed
from lazarus_tasks.model.enums import ActionType, ErrorType
from lazarus_tasks.settings.base import Argv, LocalPath, Seconds, mistake
from lazarus_tasks.settings.policy import Step

_RECORD = "process.json"


class Restartable(Managed):
    """A target that runs under a manager, has a `restart` command, or is a plain process."""

    restart: Argv | None = None
    start: Argv | None = None
    pid_file: LocalPath | None = None
    stop_within: Seconds = timedelta(seconds=10)

    @model_validator(mode="after")
    def _one_way_to_restart(self) -> Self:
        if self.restart and self.start:
            raise mistake("use either restart (a service manager) or start, not both", "start")
        if self.manager and self.start:
            raise mistake("cannot be used for a target that its manager starts", "start")
        if self.pid_file and not self.start:
            raise mistake("is only read when the target has `start`", "pidFile")
        if self.pid_file and self.each:
            raise mistake("names one process, so it cannot be used with `each`", "pidFile")
        return self

    @property
    def can_restart(self) -> bool:
        return bool(self.restart or self.start or self.manager)

    def actions(self) -> frozenset[str]:
        return frozenset({ActionType.RESTART_SERVICE} if self.can_restart else ())

    def describe(self, step: Step) -> str:
        if self.restart:
            return f"run `{shlex.join(self.restart)}`"
        if self.manager:
            return self.manager.describe()
        old = f"the process in {self.pid_file}" if self.pid_file else "the old process"
        return f"stop {old}, then start `{shlex.join(self.start or ())}`"

    def check(self, job: Job) -> Reading:
        reading = self.health_for(job)
        if job.event.type is ErrorType.MEMORY_EXHAUSTED:
            return reading.blind_to("its memory")
        return reading

    def apply(self, job: Job) -> Applied | Ask:
        return self.restart_now(job)

    def restart_now(self, job: Job) -> Applied:
        if self.restart:
            return Applied(self.run(job, self.restart))
        if self.manager:
            return self.restart_managed(job)
        from lazarus_tasks.healers import processes

        assert self.start
        old = processes.launched(_record(job))
        if self.pid_file and (named := processes.named_in(self.pid_file)):
            old.insert(0, named)
        processes.stop(old, self.stop_within.total_seconds())
        if self.pid_file:
            # Many programs refuse to start while it is there.
            with suppress(OSError):
                self.pid_file.unlink()
        pid = processes.launch(
            self.start,
            cwd=self.cwd,
            env=self.environment(job),
            log=job.log,
            record=_record(job),
        )
        stopped = f"stopped pid {old[0].pid} and " if old else ""
        return Applied(f"{stopped}started `{shlex.join(self.start)}` as pid {pid}", {"pid": pid})

    def verify(self, job: Job) -> Reading:
        if self.manager:
            return self.verify_managed(job)
        reading = self.health_for(job)
        # After a restart, a green probe may be the answer of an older process that holds the port.
        if job.action == ActionType.RESTART_SERVICE or reading.fault is Fault.PRESENT:
            return self.exited(job) or reading
        return reading

    def exited(self, job: Job) -> Reading | None:
        """What is to be said if nothing that `start` began is running."""
        if not self.start:
            return None
        from lazarus_tasks.healers import processes

        record = _record(job)
        if processes.launched(record) or (self.pid_file and processes.named_in(self.pid_file)):
            return None
        if (end := processes.ending(record, job.attempt_id)) is None:
            return Reading.present(f"no process of `{shlex.join(self.start)}` runs (see {job.log})")
        said = f"the new process {end.summary()} (see {job.log})"
        # A launcher exits 0, and its daemon may be slow to write the pid file.
        if end.ok and self.pid_file:
            return Reading.present(f"{said}, and {self.pid_file} names no running process")
        if end.ok and processes.any_marked(job.attempt_id):
            return Reading.present(f"{said}, and left a daemon; declare its pidFile")
        return Reading.present(said, final=True)

    def main_pid(self, state_dir: Path) -> int | None:
        """Of the process that runs now, if it is on this machine."""
        if self.manager:
            with suppress(ManagerError):
                return self.manager.state(state_dir).pid
        if not self.start:
            return None
        from lazarus_tasks.healers import processes

        with suppress(HealError):
            if self.pid_file and (named := processes.named_in(self.pid_file)):
                return named.pid
        return min((member.pid for member in processes.launched(state_dir / _RECORD)), default=None)

    def problems(self) -> list[str]:
        return super().problems() + self.missing_programs(self.restart, self.start)


def _record(job: Job) -> Path:
    instance = hashlib.sha256(job.instance.encode()).hexdigest()[:16]
    return job.state_dir / (f"process-{instance}.json" if job.instance else _RECORD)
