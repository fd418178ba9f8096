"""Restarting, through a service manager, by the operator's command, or as a plain process."""

import hashlib
import shlex
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Self

import psutil
from pydantic import BeforeValidator, Field, model_validator

from lazarus_tasks.healers import figures, processes
from lazarus_tasks.healers.base import (
    Applied,
    Ask,
    Declined,
    Fault,
    HealError,
    Job,
    Reading,
    preconditions,
)
from lazarus_tasks.healers.evidence import Collection
from lazarus_tasks.healers.managers import ManagerError, verdict
from lazarus_tasks.healers.managers.base import Phase, Usage
from lazarus_tasks.healers.managers.managed import Managed
from lazarus_tasks.healers.starts import boots, orphans, reasons
from lazarus_tasks.healers.starts.boots import SLOW_BOOT, Boots
from lazarus_tasks.healers.starts.leftovers import Leftovers
from lazarus_tasks.model.enums import ActionType, ErrorType
from lazarus_tasks.settings.base import Argv, LocalPath, Seconds, has_new_defaults, listed, mistake
from lazarus_tasks.settings.policy import Step


class Restartable(Managed):
    """A target that runs under a manager, has a `restart` command, or is a plain process."""

    restart: Argv | None = None
    """A command that restarts the target. It replaces the restart of a service manager."""
    start: Argv | None = None
    """The command of a plain process that Lazarus starts itself, in place of `restart` or a
    manager. The process outlives Lazarus."""
    pid_file: LocalPath | None = None
    """The pid file that the program writes. It is needed if someone else first started the program,
    or if it daemonises."""
    stop_within: Seconds = timedelta(seconds=10)
    """The time between SIGTERM and SIGKILL for a plain process."""
    stale_files: Annotated[list[LocalPath], BeforeValidator(listed)] = Field(default_factory=list)
    """Pid, lock and socket files that a dead run may leave behind. They are moved aside before a
    start, unless they are in use."""

    _new_defaults: bool = False

    def model_post_init(self, context: Any) -> None:
        self._new_defaults = has_new_defaults(context)

    @model_validator(mode="after")
    def _one_way_to_restart(self) -> Self:
        if self.restart and self.start:
            raise mistake("use either restart (a service manager) or start, not both", "start")
        if self.manager and self.start:
            raise mistake("cannot be used for a target that its manager starts", "start")
        if self.pid_file and self.manager:
            raise mistake("is not needed: its manager knows the process; see staleFiles", "pidFile")
        if self.pid_file and self.each:
            raise mistake("names one process, so it cannot be used with `each`", "pidFile")
        if self.stale_files and (self.each or not self.can_restart):
            raise mistake("needs a way to restart the target, and no `each`", "staleFiles")
        return self

    @property
    def can_restart(self) -> bool:
        return bool(self.restart or self.start or self.manager)

    @property
    def ends_orphans(self) -> bool:
        """systemd and container engines end all of a run's processes themselves."""
        return self._new_defaults and bool(self.start or self.supervisor)

    def knows_its_process(self) -> bool:
        return bool(self.start or self.pid_file or self.manager)

    def actions(self) -> frozenset[str]:
        return super().actions() | ({ActionType.RESTART_SERVICE} if self.can_restart else set())

    def describe(self, step: Step) -> str:
        if self.deployment and step.action == ActionType.ROLL_BACK_RELEASE:
            return f"roll {self.deployment.workload} back to the last good release"
        if self.restart:
            said = f"run `{shlex.join(self.restart)}`"
        elif self.manager:
            said = self.manager.describe()
        else:
            old = f"the process in {self.pid_file}" if self.pid_file else "the old process"
            said = f"stop {old}, then start `{shlex.join(self.start or ())}`"
        first = ["ending any orphan of it on its port"] if self.ends_orphans else []
        if self.stale_files:
            first.append(f"setting aside {', '.join(map(str, self.stale_files))} if stale")
        return f"{said}, first {' and '.join(first)}" if first else said

    def health(self, state_dir: Path) -> Reading:
        reading = super().health(state_dir)
        return boots.allow_for(self, reading, self._record(state_dir))

    def longest_boot(self) -> timedelta:
        return self.ready_within if "ready_within" in self.model_fields_set else SLOW_BOOT

    def check(self, job: Job) -> Reading:
        # A target that answers has started, so a refused start was some second copy's.
        if job.event.type is ErrorType.PORT_IN_USE:
            return self.health_for(job)
        return self.fault(job)

    def apply(self, job: Job) -> Applied | Ask:
        if self.deployment and job.action == ActionType.ROLL_BACK_RELEASE:
            return Applied(self.deployment.roll_back(job.parameters["release"]))
        return self.restart_now(job)

    def restart_now(self, job: Job) -> Applied:
        one = self.as_instance(job.instance)
        cleared: list[str] = []
        if pid := one.main_pid(job.state_dir):
            one.remember(job.state_dir, pid)
        try:
            if self.start:
                done = one._relaunch(job, cleared)
            elif self.restart:
                done = one._run_restart(job, cleared)
            else:
                done = one._ask_manager(job, cleared)
        except Declined as error:
            if not cleared:
                raise
            raise HealError("; ".join([*cleared, str(error)]), final=error.final) from None
        Boots(one._record(job.state_dir)).note_restart()
        return replace(done, message="; ".join([*cleared, done.message]))

    def _relaunch(self, job: Job, cleared: list[str]) -> Applied:
        assert self.start
        record = self._record(job.state_dir)
        old = processes.launched(record)
        with preconditions():
            if self.pid_file and (named := processes.named_in(self.pid_file)):
                old.insert(0, named)
            processes.stoppable(old)
        has_run = (
            record.exists() or Boots(record).has_run() or (self.pid_file and self.pid_file.exists())
        )
        processes.stop(old, self.stop_within.total_seconds())
        if self.pid_file:
            # Many programs refuse to start while it is there.
            with suppress(OSError):
                self.pid_file.unlink()
        cleared += self._leftovers(job).clear(running=False)
        env = self.environment(job)
        pid = processes.launch(self.start, cwd=self.cwd, env=env, log=job.log, record=record)
        stopped = f"stopped pid {old[0].pid} and " if old else ""
        said = f"{stopped}started `{shlex.join(self.start)}` as pid {pid}"
        return Applied(said, {"pid": pid}, first_start=self._new_defaults and not has_run)

    def _run_restart(self, job: Job, cleared: list[str]) -> Applied:
        assert self.restart
        # A lock file need not name its owner. While that may live, only a failed start tells.
        if self.knows_its_process() and not self.main_pid(job.state_dir):
            cleared += self._leftovers(job).clear(running=False)
        try:
            return Applied(self.run(job, self.restart))
        except HealError as error:
            leftovers = self._leftovers(job, str(error))
            if more := leftovers.clear(running=bool(self.main_pid(job.state_dir))):
                cleared += more
                return Applied(self.run(job, self.restart))
            final = self._new_defaults and reasons.port_is_taken(leftovers.output)
            raise HealError(leftovers.explain(str(error)), final=final) from None

    def _ask_manager(self, job: Job, cleared: list[str]) -> Applied:
        assert self.manager
        state = self.managed_state(job.state_dir)
        if state.phase not in (Phase.STOPPED, Phase.CHANGING):
            down = state.phase in (Phase.FAILED, Phase.CRASH_LOOP)
            cleared += self._leftovers(job).clear(running=not down)
        if cleared:
            return Applied(self.manager.restart(job.step.timeout or self.timeout, job.state_dir))
        try:
            return self.restart_managed(job)
        except HealError as error:
            if isinstance(error, ManagerError) or not error.final:
                raise
            kind = Declined if isinstance(error, Declined) else HealError
            raise kind(self._leftovers(job).explain(str(error)), final=True) from None

    def verify(self, job: Job) -> Reading:
        one = self.as_instance(job.instance)
        reading = one._has_started(job)
        if job.action == ActionType.RESTART_SERVICE and reading.final:
            leftovers = one._leftovers(job, reading.evidence)
            said = leftovers.explain(reading.evidence)
            if leftovers.can_be_cleared():
                raise HealError(f"{said}; what the old run left behind can now be cleared")
            return Reading.present(said, final=True)
        if reading.fault is Fault.GONE and self.ends_orphans and one._leftovers(job).orphans():
            raise HealError("an orphan of the old run answers the probe, and not the new process")
        return self.recovered(job, reading)

    def _has_started(self, job: Job) -> Reading:
        if self.manager:
            reading = self.verify_managed(job)
            if reading.fault is Fault.GONE and job.event.context.get("intermittent"):
                reading = self.health_for(job)
            return boots.allow_for(self, reading, self._record(job.state_dir))
        reading = self.health_for(job)
        # Until `readyWithin` is up, a target that is starting simply has the fault still.
        early = Boots(self._record(job.state_dir)).since_restart() < boots.nearly(self.ready_within)
        if early and reading.wait and not reading.cause:
            reading = Reading.present(reading.evidence)
        # After a restart, a green probe may be the answer of an older process that holds the port.
        if job.action == ActionType.RESTART_SERVICE or reading.fault is Fault.PRESENT:
            return self.exited(job) or reading
        return reading

    def exited(self, job: Job) -> Reading | None:
        """What is to be said if nothing that `start` began is running."""
        if not self.start:
            return None
        record = self.as_instance(job.instance)._record(job.state_dir)
        if processes.launched(record) or (self.pid_file and processes.named_in(self.pid_file)):
            return None
        if (end := processes.ending(record, job.attempt_id)) is None:
            return Reading.present(f"no process of `{shlex.join(self.start)}` runs (see {job.log})")
        said = f"the new process {reasons.ending(end)} (see {job.log})"
        # A launcher exits 0, and its daemon may be slow to write the pid file.
        if end.ok and self.pid_file:
            return Reading.present(f"{said}, and {self.pid_file} names no running process")
        if end.ok and processes.any_marked(job.attempt_id):
            return Reading.present(f"{said}, and left a daemon; declare its pidFile")
        return Reading.present(said, final=True)

    def _leftovers(self, job: Job, said: str = "") -> Leftovers:
        return Leftovers(self, job, self._record(job.state_dir), said)

    def main_pid(self, state_dir: Path) -> int | None:
        """Of the process that runs now, if it is on this machine."""
        if self.manager:
            with suppress(ManagerError):
                return self.manager.state(state_dir).pid
        with suppress(HealError):
            if self.pid_file and (named := processes.named_in(self.pid_file)):
                return named.pid
        launched = processes.launched(self._record(state_dir)) if self.start else []
        return min((member.pid for member in launched), default=None)

    def processes(self, state_dir: Path) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            if pid := self.main_pid(state_dir):
                others = processes.launched(self._record(state_dir)) if self.start else []
                return figures.with_descendants([psutil.Process(pid), *others])
        return []

    def remember(self, state_dir: Path, pid: int) -> None:
        if self.ends_orphans or self.stale_files:
            orphans.remember(self._record(state_dir), pid)

    def usage(self) -> Usage | None:
        return self.manager.usage() if self.manager else None

    def collect(self, job: Job, collection: Collection) -> None:
        if manager := self.manager:
            collection.add("manager's log", lambda: manager.logs(50))
            collection.add("manager's state", lambda: verdict.said(manager.state(job.state_dir)))
            collection.add("manager's figures", lambda: figures.of_usage(manager.usage()))
        super().collect(job, collection)

    def problems(self) -> list[str]:
        return super().problems() + self.missing_programs(self.restart, self.start)

    def _record(self, state_dir: Path) -> Path:
        instance = self.env.get("LAZARUS_INSTANCE") or None
        digest = hashlib.sha256((instance or "").encode()).hexdigest()[:16]
        return state_dir / (f"process-{digest}.json" if instance else "process.json")
