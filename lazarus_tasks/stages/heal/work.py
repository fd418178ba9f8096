"""One action in the hands of one worker."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from lazarus_tasks.healers import Healer, Job
from lazarus_tasks.healers.own_steps import OwnStep
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.outage import ladders, outcomes, planning
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.settings.policy import Step
from lazarus_tasks.stages.base import Services, Wakeup, change

T = TypeVar("T")


@dataclass
class Work:
    services: Services
    healer: Healer
    incident: Incident
    action: Action
    wakeups: list[Wakeup] = field(default_factory=list)
    # A check saw the fault, so its later absence means that the target has recovered.
    fault_seen: bool = False

    @property
    def target(self) -> str:
        assert self.incident.target
        return self.incident.target

    @property
    def planned(self) -> Action:
        """The action whose step this is: for a rollback, the one being undone."""
        undone = (a for a in self.incident.actions if a.attempt_id == self.action.undoes)
        return next(undone) if self.action.undoes else self.action

    def step(self) -> Step | None:
        """None if the configuration no longer says what was approved."""
        rungs = planning.rungs_of(self.incident, self.services.settings)
        rung = ladders.approved_rung(self.healer, rungs, self.planned)
        return rung.do[self.planned.step] if rung else None

    def executor(self, step: Step) -> Healer | OwnStep:
        if not step.is_own:
            return self.healer
        earlier = outcomes.applied_steps(self.incident, self.planned)
        follows = any(action.step < self.planned.step for action in earlier)
        return OwnStep(self.healer, follows, self.planned.step == len(self.planned.plan) - 1)

    def job(self, step: Step, attempt_id: str, **more: Any) -> Job:
        return Job(
            step=step,
            event=self.incident.event,
            settings=self.services.settings,
            incident_id=self.incident.id,
            action_id=self.planned.id,
            attempt_id=self.action.undoes or attempt_id,
            state_dir=self.services.home.target_dir(self.target),
            instance=self.target.partition("/")[2],
            parameters=self.planned.parameters,
            **more,
        )

    def change(self, edit: Callable[[Incident, Action, Inputs], object]) -> bool:
        """Change the incident, unless someone else has moved the action on. Says whether it did."""
        status, attempt_id, action_id = self.action.status, self.action.attempt_id, self.action.id

        def guarded(incident: Incident, inputs: Inputs) -> bool:
            action = incident.action(action_id)
            if (action.status, action.attempt_id) != (status, attempt_id):
                return False
            if self.fault_seen:
                incident.fault_seen_at = inputs.now
            return edit(incident, action, inputs) is not False

        changed = change(self.services, self.incident.model_copy(deep=True), guarded)
        self.wakeups += changed.wakeups
        if changed.result:
            self.incident, self.action = changed.incident, changed.incident.action(action_id)
        return changed.result
