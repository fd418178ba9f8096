"""AGENT_RESTART and AGENT_RELOAD, and the remedies that an agent carries out itself."""

import time
from datetime import timedelta

from lazarus_tasks.healers.agent.declaration import Declaration
from lazarus_tasks.healers.agent.files import ConfigFile
from lazarus_tasks.healers.agent.opencode import Opencode, Refused
from lazarus_tasks.healers.agent.remedy import Bench, Remedy
from lazarus_tasks.healers.base import Applied, Ask, Declined, Fault, HealError, Reading
from lazarus_tasks.model.base import spell, utcnow
from lazarus_tasks.model.enums import ActionType, ErrorType

_LONGEST_WAIT = 15 * 60


def catch_up(target: Declaration, api: Opencode) -> None:
    """Do the reload that a fallback, or its undoing, put off because a session was running."""
    if api.reload_is_due and target.config:
        ConfigFile(target.config)
        api.reload_if_idle()


class _Unseen(Remedy):
    """A probe shows whether a restart is needed. Of the others, nothing shows from outside."""

    def check(self) -> Reading:
        if self.job.action != ActionType.AGENT_RESTART:
            return Reading.cannot_tell(f"only {self.who} knows if it is needed")
        reading = self.probe()
        # An opencode that answers may be running other agents' tasks, so it is never restarted.
        bloated = self.job.event.type is ErrorType.MEMORY_EXHAUSTED and not self.target.opencode
        return reading.blind_to("its memory") if bloated else reading


class Restart(_Unseen):
    def apply(self) -> Applied:
        if self.target.opencode and (reading := self.probe()).fault is Fault.CANNOT_TELL:
            raise Declined(f"opencode may be at work: {reading.evidence}")
        return self.target.restart_now(self.job)

    def verify(self) -> Reading:
        if self.target.manager:
            return self.target.verify_managed(self.job)
        if exited := self.target.exited(self.job):
            return exited
        if self.target.opencode and not self.target.probe:
            # A request that reaches it while it starts may never be answered.
            return Opencode(self.target.opencode, self.job.state_dir, timeout=2).health()
        return self.probe()


class ReloadCommand(_Unseen):
    def apply(self) -> Applied:
        assert self.target.reload
        return Applied(self.target.run(self.job, self.target.reload))

    def verify(self) -> Reading:
        return self.probe()


class Directive(_Unseen):
    def check(self) -> Reading:
        # After a fallback the task goes to another model, which has asked for no wait.
        if self.job.action == ActionType.TASK_RETRY and (wait := self._retry_after()):
            return Reading.leave_alone("the model asked for a wait (Retry-After)", wait)
        return super().check()

    def _retry_after(self) -> timedelta | None:
        event, bench = self.job.event, self.bench()
        if self.target.wrapped or (bench and event.detail("model") != bench.model):
            return None
        try:
            asked = timedelta(seconds=min(float(event.detail("retryAfter")), _LONGEST_WAIT))
        except (ValueError, OverflowError):
            return None
        left = event.timestamp + asked - utcnow()
        return left if left > timedelta(0) else None

    def apply(self) -> Ask:
        bench = self._note_trial(is_open=True)
        return self.ask(self.job.action, model=bench.model if bench else None)

    def verify(self) -> Reading:
        if self.job.answer:
            self._note_trial(is_open=False)
        return self.answer()

    def _note_trial(self, is_open: bool) -> Bench | None:
        """No healer sees a failed answer, so a trial that is left open stands for one."""
        uses_model = self.job.action in (ActionType.COMPACT_SESSION, ActionType.TASK_RETRY)
        if bench := self.bench() if uses_model else None:
            bench.trials[self.job.incident_id] = bench.model
            if not is_open:
                del bench.trials[self.job.incident_id]
            self.remember(bench)
        return bench


class Reload(_Unseen):
    def apply(self) -> Applied:
        # A running opencode survives a broken file, but not loading one.
        if self.target.config:
            ConfigFile(self.target.config)
        deadline = time.monotonic() + self.target.ready_within.total_seconds()
        try:
            while not self.api.reload_if_idle():
                if time.monotonic() > deadline:
                    raise Declined(
                        f"sessions were still running after {spell(self.target.ready_within)}, "
                        "and a reload would abort them",
                        final=False,
                    )
                time.sleep(0.25)
        except Refused as error:
            raise HealError(
                f"{error}; once its configuration is right, restart opencode", final=True
            ) from None
        return Applied("reloaded opencode")

    def verify(self) -> Reading:
        agents = self.api.agents()
        if self.agent and self.agent not in agents:
            return Reading.present(f"opencode has no agent {self.agent} after the reload")
        return Reading.gone(f"opencode has loaded {len(agents)} agents")
