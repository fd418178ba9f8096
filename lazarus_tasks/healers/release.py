"""Going back one release, on a target of any kind."""

from dataclasses import dataclass
from typing import Any

from lazarus_tasks.healers.base import Applied, Ask, Fault, Healer, HealError, Job, Reading


@dataclass(frozen=True)
class ReleaseRollback:
    """Answers the same calls as a healer. The job's parameters name both releases."""

    target: Healer

    def check(self, job: Job) -> Reading:
        live = self.target.current_release(job.state_dir)
        if live is None:
            return Reading.leave_alone("the release that is live cannot be read")
        if live != job.parameters.get("from"):
            return Reading.gone(f"the release {live} is live, and not the one that was at fault")
        reading = self.target.health_for(job)
        if reading.fault is Fault.CANNOT_TELL and not reading.wait:
            reading = Reading.gone(f"the release {live} is live")
        return reading.blind_to("its errors")

    def snapshot(self, job: Job) -> dict[str, Any] | None:
        return None

    def apply(self, job: Job) -> Applied | Ask:
        release = self.target.release
        if release is None or release.rollback is None:
            return self.target.apply(job)
        told = self.target.env | {"LAZARUS_RELEASE": job.parameters["release"]}
        return Applied(self.target.model_copy(update={"env": told}).run(job, release.rollback))

    def verify(self, job: Job) -> Reading:
        if self.target.release is None:
            return self.target.verify(job)
        live, wanted = self.target.current_release(job.state_dir), job.parameters["release"]
        if live != wanted:
            return Reading.present(f"the release that is live is {live}, and not {wanted}")
        return self.target.health_for(job)

    def rollback(self, job: Job) -> str:
        raise HealError("a release is brought forward again by deploying it", final=True)

    def digest(self, job: Job) -> str | None:
        return None
