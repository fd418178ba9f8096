"""Services: restart them, or clear their caches."""

from typing import Any

from lazarus_tasks.healers.base import Applied, Ask, Declined, Job, Reading
from lazarus_tasks.healers.rungs import steps_after
from lazarus_tasks.healers.service.cache import Cache
from lazarus_tasks.healers.upkeep import Upkeep
from lazarus_tasks.model.enums import ActionType, ErrorType
from lazarus_tasks.settings.policy import Step


class Service(Upkeep):
    cache: Cache | None = None
    """The cache that `CLEAR_CACHE` may empty. A path alone is short for `{folders: PATH}`."""

    def actions(self) -> frozenset[str]:
        return super().actions() | ({ActionType.CLEAR_CACHE} if self.cache else set())

    def describe(self, step: Step) -> str:
        if self.cache and step.action == ActionType.CLEAR_CACHE:
            return self.cache.describe()
        return super().describe(step)

    def check(self, job: Job) -> Reading:
        if not (cache := self._cache_in(job)):
            return super().check(job)
        if job.event.type is ErrorType.DISK_FULL:
            return self.against_limits(job) or cache.space()
        if steps_after(self, job) and cache.is_empty():
            return Reading.gone("the cache is empty")
        return self.fault(job)

    def snapshot(self, job: Job) -> dict[str, Any] | None:
        if self._cache_in(job) and job.event.type is not ErrorType.DISK_FULL:
            return {"setAside": job.attempt_id}
        return None

    def apply(self, job: Job) -> Applied | Ask:
        if not (cache := self._cache_in(job)):
            return super().apply(job)
        if job.event.type is ErrorType.DISK_FULL:
            return Applied(cache.delete(job.state_dir))
        if cache.is_empty():
            raise Declined("the cache is already empty")
        return Applied(cache.set_aside(job.state_dir, job.attempt_id))

    def verify(self, job: Job) -> Reading:
        if not (cache := self._cache_in(job)):
            return super().verify(job)
        if later := steps_after(self, job):
            return Reading.gone(f"the cache was cleared; {later[-1]} has to prove the remedy")
        if job.event.type is ErrorType.DISK_FULL:
            return self.against_limits(job) or cache.space()
        return self.recovered(job)

    def rollback(self, job: Job) -> str | Ask:
        if (cache := self._cache_in(job)) and job.snapshot:
            return cache.put_back(job.state_dir, job.snapshot["setAside"])
        return super().rollback(job)

    def digest(self, job: Job) -> str | None:
        cache = self._cache_in(job)
        return cache.digest() if cache and job.snapshot else None

    def problems(self) -> list[str]:
        return super().problems() + (self.cache.problems() if self.cache else [])

    def _cache_in(self, job: Job) -> Cache | None:
        return self.cache if job.action == ActionType.CLEAR_CACHE else None
