"""AGENT_RESTART and AGENT_RELOAD, and the remedies that an agent carries out itself."""

import time

from lazarus_tasks.healers.agent.declaration import Declaration
from lazarus_tasks.healers.agent.files import ConfigFile
from lazarus_tasks.healers.agent.opencode import Opencode, Refused
from lazarus_tasks.healers.agent.remedy import Remedy
from lazarus_tasks.healers.base import Applied, Ask, Fault, HealError, Reading
from lazarus_tasks.model.base import spell
from lazarus_tasks.model.words import ActionType


def catch_up(target: Declaration, api: Opencode) -> None:
    """Do the reload that a fallback, or its undoing, put off because a session was running."""
    if api.reload_is_due and target.config:
        ConfigFile(target.config)
        api.reload_if_idle()


class _Unseen(Remedy):
    """A probe shows whether a restart is needed. Of the others, nothing shows from outside."""

    def check(self) -> Reading:
        if self.job.action == ActionType.AGENT_RESTART:
            reading = self.probe()
            if reading.fault is not Fault.CANNOT_TELL:
                return reading
            return self.already_done() or reading
        return self.already_done() or Reading.cannot_tell(f"only {self.who} knows if it is needed")

    def proven(self, reading: Reading) -> Reading:
        if reading.fault is not Fault.PRESENT:
            self.mark_done()
        return reading


class Command(_Unseen):
    def apply(self) -> Applied:
        command = self.target.command_for(self.job.action)
        assert command
        if self.target.opencode and self.probe().fault is Fault.CANNOT_TELL:
            raise HealError(f"opencode may be at work: {self.probe().evidence}", final=True)
        return Applied(self.target.run(self.job, command))

    def verify(self) -> Reading:
        return self.proven(self.probe())


class Directive(_Unseen):
    def apply(self) -> Ask:
        bench = self.bench()
        return self.ask(self.job.action, model=bench.model if bench else None)

    def verify(self) -> Reading:
        return self.proven(self.answer()) if self.job.answer else self.answer()


class Reload(_Unseen):
    def apply(self) -> Applied:
        # A running opencode survives a broken file, but not loading one.
        if self.target.config:
            ConfigFile(self.target.config)
        deadline = time.monotonic() + self.target.ready_within.total_seconds()
        try:
            while not self.api.reload_if_idle():
                if time.monotonic() > deadline:
                    raise HealError(
                        f"sessions were still running after {spell(self.target.ready_within)}, "
                        "and a reload would abort them"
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
        return self.proven(Reading.gone(f"opencode has loaded {len(agents)} agents"))
