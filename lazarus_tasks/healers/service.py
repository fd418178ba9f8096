"""Services: restart them by the operator's command."""

import shlex

from lazarus_tasks.healers.base import Applied, Healer, Job
from lazarus_tasks.model.words import ActionType
from lazarus_tasks.settings.base import Argv
from lazarus_tasks.settings.policy import Step


class Service(Healer):
    restart: Argv | None = None

    def actions(self) -> frozenset[str]:
        return frozenset({ActionType.RESTART_SERVICE} if self.restart else ())

    def describe(self, step: Step) -> str:
        return f"run `{shlex.join(self.restart or ())}`"

    def apply(self, job: Job) -> Applied:
        assert self.restart
        return Applied(self.run(job, self.restart))

    def problems(self) -> list[str]:
        return super().problems() + self.missing_programs(self.restart)
