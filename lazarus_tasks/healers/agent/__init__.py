"""Agents: opencode through its API and files, any other through directives or commands."""

import os
import shlex
from datetime import timedelta
from pathlib import Path
from typing import Any

from lazarus_tasks.healers.agent.declaration import ACTIONS, Declaration
from lazarus_tasks.healers.agent.fallback import AskedFallback, FileFallback
from lazarus_tasks.healers.agent.files import ConfigFile
from lazarus_tasks.healers.agent.lifecycle import (
    Directive,
    Reload,
    ReloadCommand,
    Restart,
    catch_up,
)
from lazarus_tasks.healers.agent.opencode import Opencode
from lazarus_tasks.healers.agent.remedy import Remedy
from lazarus_tasks.healers.agent.sessions import Compact, Retry
from lazarus_tasks.healers.base import Applied, Ask, Fault, HealError, Job, Reading
from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import ActionType, ErrorType
from lazarus_tasks.model.event import Event
from lazarus_tasks.settings.policy import Step

__all__ = ["Agent"]

_BY_API: dict[str, tuple[type[Remedy], str]] = {
    ActionType.COMPACT_SESSION: (Compact, "summarise the reported session, if it is too long"),
    ActionType.TASK_RETRY: (Retry, "send the failed task to the reported session again"),
    ActionType.AGENT_RELOAD: (Reload, "reload opencode, once no session is running"),
}
_BY_WAY: dict[str, type[Remedy]] = {
    "restart": Restart,
    "reload": ReloadCommand,
    "directive": Directive,
}
_HEALTH_TIMEOUT = 5.0


class Agent(Declaration):
    def actions(self) -> frozenset[str]:
        return frozenset(action for action in ACTIONS if self.way(action))

    def describe(self, step: Step) -> str:
        way = self.way(step.action)
        if way and step.action == ActionType.MODEL_FALLBACK:
            how = f"set the agent in {self.config}" if way == "file" else "ask the agent to move"
            chain = f" of {', '.join(self.models)}" if self.models else ""
            period = f", for {spell(self.cool_down)}" if self.cool_down else ""
            return f"{how} to the next model{chain}{period}"
        if way == "restart":
            return super().describe(step)
        if way == "reload":
            return f"run `{shlex.join(self.reload or ())}`"
        if way == "directive":
            return f"ask the agent to carry out {step.action}"
        return _BY_API[step.action][1] if way else step.action

    def known_context(self) -> frozenset[str]:
        return frozenset() if self.each else frozenset({"agentName"})

    def subject(self, event: Event) -> str:
        """Each failed task needs a retry of its own, whereas one restart mends every crash.

        The session goes first: a retry in it is a new task, whose failure is the same incident.
        """
        whole = event.type in (
            ErrorType.AGENT_CRASH,
            ErrorType.MEMORY_EXHAUSTED,
            ErrorType.CONFIG_ERROR,
        )
        return "" if whole else event.detail("sessionId") or event.detail("taskId")

    def outage_type(self) -> ErrorType:
        return ErrorType.AGENT_CRASH

    def can_probe(self) -> bool:
        return bool(self.opencode) or super().can_probe()

    def own_health(self, state_dir: Path) -> Reading | None:
        if self.opencode and not self.probe:
            return Opencode(self.opencode, state_dir, _HEALTH_TIMEOUT).health()
        return super().own_health(state_dir)

    def check(self, job: Job) -> Reading:
        try:
            return self.against_limits(job) or self._remedy(job).check()
        except HealError as error:
            return Reading.cannot_tell(str(error))

    def snapshot(self, job: Job) -> dict[str, Any] | None:
        return self._remedy(job).snapshot()

    def apply(self, job: Job) -> Applied | Ask:
        return self._remedy(job).apply()

    def verify(self, job: Job) -> Reading:
        try:
            return self.recovered(job, self._remedy(job).verify())
        except HealError as error:
            return Reading.present(str(error))

    def rollback(self, job: Job) -> str | Ask:
        return self._remedy(job).rollback()

    def digest(self, job: Job) -> str | None:
        return self._remedy(job).digest()

    def tend_every(self) -> timedelta | None:
        return timedelta(seconds=2) if self.opencode and self.config else None

    def tend(self, state_dir: Path) -> None:
        if self.opencode:
            catch_up(self, Opencode(self.opencode, state_dir, self.timeout.total_seconds()))

    def problems(self) -> list[str]:
        found = super().problems() + self.missing_programs(self.reload)
        try:
            return found + self._model_problems()
        except HealError as error:
            return [*found, str(error)]

    def _model_problems(self) -> list[str]:
        found, agents, models = [], [], list(self.models)
        if self.config:
            file = ConfigFile(self.config)
            agents = file.agents()
            chains = [file.entry(name).models for name in ([self.agent] if self.agent else agents)]
            models += [model for chain in chains for model in chain]
            if not models:
                found.append(f"{self.config} gives no chain of models; declare `models`")
            if not os.access(self.config_folder(), os.W_OK):
                found.append(f"{self.config_folder()} cannot be written")
            winner = self.config.with_suffix(".jsonc")
            if file.is_theseus and winner != self.config and winner.exists():
                found.append(f"{winner} is read instead of {self.config}; point `config` at it")
        if self.opencode:
            api = Opencode(self.opencode, Path(), self.timeout.total_seconds())
            if api.health().fault is Fault.PRESENT:
                return found  # an outage, which the probe reports
            agents, offered = list(api.agents()), api.windows()
            unknown = sorted(set(models) - set(offered))
            found += [f"opencode offers no model {model}" for model in unknown]
        if self.agent and (self.config or self.opencode) and self.agent not in agents:
            found.append(f"there is no agent {self.agent}, only {', '.join(agents) or 'none'}")
        return found

    def _remedy(self, job: Job) -> Remedy:
        way = self.way(job.action)
        if way is None:
            raise HealError(f"{self.name} declares no way to do {job.action}", final=True)
        if job.action == ActionType.MODEL_FALLBACK:
            return (FileFallback if way == "file" else AskedFallback)(self, job)
        if way == "opencode":
            return _BY_API[job.action][0](self, job)
        return _BY_WAY[way](self, job)
