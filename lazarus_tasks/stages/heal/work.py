"""One action in the hands of one worker."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from lazarus_tasks.healers import Fault, Healer, Job, Reading, executors
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.event import Event
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Symptom
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.outage import admission, ladders, outcomes, rungs
from lazarus_tasks.outage.evidence import Seen
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.settings.policy import Step
from lazarus_tasks.stages.base import Services, Wakeup
from lazarus_tasks.stages.changes import change
from lazarus_tasks.stages.heal.remote import RemoteStep
from lazarus_tasks.store.connection import STORE_ERRORS

Executor = executors.Executor | RemoteStep


def seen_in(reading: Reading) -> Seen:
    if reading.fault is Fault.CANNOT_TELL:
        return Seen.BLIND if reading.blind else Seen.CANNOT_TELL
    return Seen.PRESENT if reading.fault is Fault.PRESENT else Seen.GONE


def event_of(services: Services, incident: Incident, symptom: Symptom) -> Event:
    """The report that a remedy is for, with the type that the outage has given it."""
    own = symptom.incident_id == incident.id
    source = (None if own else services.store.incidents.get(symptom.incident_id)) or incident
    return source.event.model_copy(update={"type": symptom.type})


@dataclass
class Work:
    services: Services
    healer: Healer
    incident: Incident
    action: Action
    wakeups: list[Wakeup] = field(default_factory=list)
    # What the check said before the remedy.
    seen: Seen | None = None

    @property
    def target(self) -> str:
        assert self.incident.target
        return self.incident.target

    @property
    def host(self) -> str | None:
        """Set if the healer's calls are carried out by `lazarus host`."""
        return self.services.settings.token_host(self.healer)

    @property
    def planned(self) -> Action:
        return admission.planned(self.incident, self.action) or self.action

    @property
    def symptom(self) -> Symptom:
        known = (self.incident.symptom, *self.incident.symptoms)
        return next((s for s in known if s.type == self.planned.treats), known[0])

    def step(self) -> Step | None:
        return admission.step_of(self.incident, self.action, self.services.settings)

    def executor(self, step: Step) -> Executor:
        planned = self.planned
        earlier = rungs.applied_steps(self.incident, planned)
        follows = planned.cleanup or any(action.step < planned.step for action in earlier)
        return self.executor_for(step, follows, planned.step + 1 == planned.steps)

    def executor_for(self, step: Step, follows: bool = False, last: bool = True) -> Executor:
        if self.host:
            return self._remote(step, follows, last)
        return executors.executor_of(self.healer, step, follows, last)

    def observer(self, step: Step) -> Healer | RemoteStep:
        """For the calls that the target answers, whatever the step is."""
        return self._remote(step, False, True) if self.host else self.healer

    def _remote(self, step: Step, follows: bool, last: bool) -> RemoteStep:
        planned = self.planned
        rung = outcomes.rung_of(self.incident, planned, self.services.settings)
        is_planned = rung and rung.steps[planned.step : planned.step + 1] == [step]
        whole = is_planned and not (self.action.cleanup or self.action.undoes)
        place = {
            "plan": planned.plan_digest if whole else None,
            "step": ladders.planned(self.healer, step).digest,
            "number": planned.step,
            "follows_a_change": follows,
            "is_last": last,
        }
        return RemoteStep(self.services, self.healer, self.target, self.action, place)

    def job(self, step: Step, attempt_id: str, **more: Any) -> Job:
        return Job(
            step=step,
            event=event_of(self.services, self.incident, self.symptom),
            settings=self.services.settings,
            incident_id=self.incident.id,
            action_id=self.planned.id,
            attempt_id=self.action.undoes or attempt_id,
            state_dir=self.services.home.target_dir(self.target),
            instance=self.target.partition("/")[2],
            parameters=self.planned.parameters,
            **more,
        )

    def share_probe(self, reading: Reading) -> None:
        """Otherwise the target would be shown as down until its next scheduled probe."""
        if reading.passed_probe is None or not self.healer.watch or self.target != self.healer.name:
            return
        said = self.services.intake.clean(reading.passed_probe)
        with suppress(*STORE_ERRORS):
            self.services.store.presence.note_probes(
                {self.target: {"at": utcnow(), "fault": Fault.GONE, "evidence": said}}
            )

    def change(self, edit: Callable[[Incident, Action, Inputs], object]) -> bool:
        """Change the incident, unless someone else has moved the action on. Says whether it did."""
        status, attempt_id, action_id = self.action.status, self.action.attempt_id, self.action.id

        def guarded(incident: Incident, inputs: Inputs) -> bool:
            action = incident.action(action_id)
            if (action.status, action.attempt_id) != (status, attempt_id):
                return False
            admission.note_check(incident, action, self.seen, inputs.now)
            return edit(incident, action, inputs) is not False

        changed = change(self.services, self.incident.copied(), guarded)
        self.wakeups += changed.wakeups
        self.incident = changed.incident
        if changed.result:
            self.action = changed.incident.action(action_id)
        return changed.result
