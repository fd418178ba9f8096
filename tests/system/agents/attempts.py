"""One attempt, by the same calls as the heal stage makes."""

from dataclasses import dataclass, replace

from lazarus_tasks.healers import Applied, Ask, Fault, Healer, Job, Reading
from lazarus_tasks.model.remedy import HealingResult
from tests.support import job_for, settings_from


@dataclass
class Tried:
    healer: Healer
    job: Job
    reading: Reading
    result: Applied | Ask | None = None

    @property
    def outcome(self):
        if self.result is None:
            return "not_needed"
        return {Fault.GONE: "verified", Fault.PRESENT: "failed"}.get(
            self.reading.fault, "unverified"
        )

    def undo(self):
        return self.healer.rollback(replace(self.job, answer=None))

    def digest(self):
        return self.healer.digest(self.job)


class Declared:
    """An agent target named `agents`. Directives are answered with success."""

    def __init__(self, folder, **keys):
        self.settings = settings_from(folder, {"targets": {"agents": {"kind": "agent", **keys}}})
        self.healer = self.settings.targets["agents"]
        self.state_dir = job_for(self.settings, "agents", "TASK_RETRY").state_dir

    def attempt(self, action, error):
        healer = self.healer
        instance = error.detail("agentName") if healer.each else ""
        job = job_for(self.settings, "agents", action, error, instance=instance)
        if (reading := healer.check(job)).fault is Fault.GONE:
            return Tried(healer, job, reading)
        job = replace(job, snapshot=healer.snapshot(job))
        if isinstance(result := healer.apply(job), Ask):
            job = replace(job, answer=HealingResult(success=True))
        return Tried(healer, job, healer.prove(lambda: healer.verify(job)), result)
