"""The operator's own command or HTTP call as a step, on a target of any kind."""

from dataclasses import dataclass
from typing import Any

import orjson

from lazarus_tasks.healers import probes
from lazarus_tasks.healers.base import Applied, Healer, HealError, Job, Reading
from lazarus_tasks.settings.target import Probe


@dataclass(frozen=True)
class OwnStep:
    """Answers the same calls as a healer. Only the rung's last step is judged by the probe."""

    target: Healer
    follows_a_change: bool
    is_last: bool

    def check(self, job: Job) -> Reading:
        if job.step.check:
            return self._own_check(job, job.step.check)
        if self.follows_a_change:
            return Reading.cannot_tell("it follows the rung's earlier steps")
        if self.target.probe or self.target.limits:
            return self.target.fault(job)
        # A kind that looks at the thing itself, as at a file, sees every fault that it can have.
        return self.target.health_for(job)

    def snapshot(self, job: Job) -> dict[str, Any] | None:
        return {} if job.step.undo else None

    def apply(self, job: Job) -> Applied:
        if job.step.command:
            return Applied(self.target.run(job, job.step.command, _facts(job)))
        return Applied(self._call(job))

    def verify(self, job: Job) -> Reading:
        if job.step.check:
            return self._own_check(job, job.step.check)
        if not self.is_last:
            return Reading.cannot_tell("the rung's last step is the one that is verified")
        return self.target.recovered(job)

    def rollback(self, job: Job) -> str:
        if not job.step.undo:
            raise HealError("the step no longer declares an undo", final=True)
        return self.target.run(job, job.step.undo, _facts(job))

    def digest(self, job: Job) -> str | None:
        return None

    def _own_check(self, job: Job, command: list[str]) -> Reading:
        probe = Probe.model_validate(
            {"command": command, "timeout": job.step.timeout or self.target.timeout}
        )
        return probes.look(probe, self.target.cwd, self.target.environment(job))

    def _call(self, job: Job) -> str:
        import httpx

        call = job.step.http
        assert call
        headers = {"Content-Type": "application/json", "Idempotency-Key": job.attempt_id}
        try:
            with probes.http_client().stream(
                call.method,
                call.url,
                content=None if call.method == "GET" else _facts(job),
                headers=headers | call.headers,
                timeout=(job.step.timeout or self.target.timeout).total_seconds(),
            ) as answer:
                said = f"{call.method} {call.url} answered {answer.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise HealError(f"{call.method} {call.url} failed: {error or 'timed out'}") from None
        if not answer.is_success:
            raise HealError(said)
        return said


def _facts(job: Job) -> bytes:
    facts = {"incidentId": job.incident_id, "attemptId": job.attempt_id, "instance": job.instance}
    return orjson.dumps(facts | {"parameters": job.parameters, "event": job.event.as_json()})
