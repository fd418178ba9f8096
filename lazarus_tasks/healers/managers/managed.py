"""A target that runs under a service manager, which one line of its declaration names."""

import time
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Self

from pydantic import model_validator

from lazarus_tasks.healers.base import Applied, Declined, Healer, Job, Reading
from lazarus_tasks.healers.managers import verdict
from lazarus_tasks.healers.managers.base import Manager, ManagerError, Phase, State
from lazarus_tasks.healers.managers.docker import Container
from lazarus_tasks.healers.managers.kubernetes import Workload
from lazarus_tasks.healers.managers.memory import with_crash_loop
from lazarus_tasks.healers.managers.supervisor import Supervisor
from lazarus_tasks.healers.managers.systemd import Unit
from lazarus_tasks.healers.rungs import steps_before
from lazarus_tasks.model.enums import ActionType
from lazarus_tasks.settings.base import mistake
from lazarus_tasks.settings.discovery import MANAGERS


class Managed(Healer):
    systemd: Unit | None = None
    """The systemd unit that runs it. A name alone is short for `{unit: NAME}`."""
    docker: Container | None = None
    """The container that runs it. A name alone is short for `{container: NAME}`."""
    supervisor: Supervisor | None = None
    """The supervisord program that runs it. A name alone is short for `{program: NAME}`."""
    kubernetes: Workload | None = None
    """The Kubernetes workload that runs it. A name alone is short for `{workload: NAME}`."""

    @model_validator(mode="after")
    def _one_manager(self) -> Self:
        named = [key for key in MANAGERS if getattr(self, key)]
        if len(named) > 1:
            raise mistake(f"cannot be used with `{named[0]}`; keep one manager", named[1])
        if named and self.each:
            raise mistake("names one thing to restart, so it cannot be used with `each`", named[0])
        return self

    @property
    def manager(self) -> Manager | None:
        return self.systemd or self.docker or self.supervisor or self.kubernetes

    def can_probe(self) -> bool:
        return super().can_probe() or self.manager is not None

    @property
    def deployment(self) -> Workload | None:
        """Kubernetes keeps its earlier releases, unless the target has commands for that."""
        is_one = self.kubernetes and self.kubernetes.kind == "deployment"
        return self.kubernetes if is_one and not self.release else None

    def actions(self) -> frozenset[str]:
        return frozenset({ActionType.ROLL_BACK_RELEASE} if self.deployment else ())

    def has_releases(self) -> bool:
        return super().has_releases() or self.deployment is not None

    def current_release(self, state_dir: Path) -> str | None:
        if not self.deployment:
            return super().current_release(state_dir)
        with suppress(ManagerError):
            return self.deployment.state(state_dir).release
        return None

    def own_health(self, state_dir: Path) -> Reading | None:
        """What the target itself answers, or None if it has no probe."""
        return super().health(state_dir) if self.probe else None

    def health(self, state_dir: Path) -> Reading:
        if not self.manager:
            return self.own_health(state_dir) or super().health(state_dir)
        try:
            state = self.managed_state(state_dir)
        except ManagerError as error:
            return Reading.cannot_judge(str(error), tell_after=timedelta(minutes=1))
        return verdict.health(state, partial(self.own_health, state_dir), self.ready_within)

    def managed_state(self, state_dir: Path) -> State:
        """Raises ManagerError."""
        assert self.manager
        return with_crash_loop(self.manager.state(state_dir), state_dir, time.time())

    def restart_managed(self, job: Job) -> Applied:
        assert self.manager
        state = self.managed_state(job.state_dir)
        if state.phase is Phase.CRASH_LOOP and not steps_before(self, job):
            said = verdict.said(state)
            raise Declined(f"one more restart would change nothing: {said}")
        if state.phase in (Phase.STOPPED, Phase.CHANGING) and not steps_before(self, job):
            raise Declined(f"it was not restarted, because {state.detail}", final=False)
        return Applied(self.manager.restart(job.step.timeout or self.timeout, job.state_dir))

    def verify_managed(self, job: Job) -> Reading:
        try:
            state = self.managed_state(job.state_dir)
        except ManagerError as error:
            return Reading.leave_alone(str(error))
        return verdict.after_restart(state, partial(self.own_health, job.state_dir)).as_probe()

    def problems(self) -> list[str]:
        measured = bool(self.limits and (self.limits.memory or self.limits.cpu))
        try:
            missing = self.manager.missing_permissions(measured) if self.manager else []
        except ManagerError as error:
            missing = [str(error)]
        return super().problems() + missing
