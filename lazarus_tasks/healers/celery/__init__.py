"""An application's Celery worker: restart it when its queue stalls, and send failed tasks again."""

import time
from collections import Counter
from dataclasses import asdict
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from lazarus_tasks.healers.base import Applied, Ask, Declined, Fault, Job, Reading
from lazarus_tasks.healers.celery import stalls
from lazarus_tasks.healers.celery.broker import BROKERS, Backlog, Broker, BrokerError, Redis
from lazarus_tasks.healers.celery.failed import FailedTasks, Span
from lazarus_tasks.healers.celery.stalls import Mark, Patience, tasks
from lazarus_tasks.healers.managers.memory import note, recall
from lazarus_tasks.healers.restartable import Restartable
from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import ActionType, ErrorType
from lazarus_tasks.settings.base import Interval, Names, mistake
from lazarus_tasks.settings.policy import Step

_MARKS, _AT_RESTART, _SOLO = "queues.json", "queues-at-restart.json", "solo.json"


def _known_broker(url: str) -> str:
    if urlsplit(url).scheme not in BROKERS:
        raise ValueError(
            "must start with redis:// or amqp://; with another broker, declare a "
            "`service` with `limits: {queue: {command: [...], max: N}}`"
        )
    return url


def _whole_names(names: list[str]) -> list[str]:
    if any("*" in name for name in names):
        raise ValueError("takes no patterns; name each task that is safe to run twice")
    return list(dict.fromkeys(names))


class CeleryWorker(Restartable):
    broker: Annotated[str, AfterValidator(_known_broker)]
    """The application's broker, as in its `broker_url`. It may be RabbitMQ, or Redis without
    Sentinel."""
    key_prefix: str = ""
    """The application's `global_keyprefix`, if it has one."""
    queues: Annotated[Names, Field(min_length=1)] = Field(default_factory=lambda: ["celery"])
    """The queues that this worker consumes. They are looked at every `watch`, or every five
    seconds."""
    stalled_after: Interval = timedelta(minutes=2)
    """How long a task may stay at the front of its queue while no worker is busy."""
    longest_task: Interval = timedelta(hours=1)
    """How long it may stay there while a worker is busy."""
    retry_tasks: Annotated[Names, AfterValidator(_whole_names)] = Field(default_factory=list)
    """The names of the tasks that are safe to run twice, and may be sent again after a dependency's
    outage. This needs `dependsOn`, and Redis as the broker."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.retry_tasks and not self.depends_on:
            raise mistake("needs `dependsOn`, to know whose outage failed them", "retryTasks")
        if self.retry_tasks and not isinstance(self._broker, Redis):
            raise mistake("needs Redis as the broker, where failed tasks are kept", "retryTasks")
        if self.each:
            raise mistake("cannot be used here; declare each worker by its own name", "each")
        return self

    @property
    def _broker(self) -> Broker:
        return BROKERS[urlsplit(self.broker).scheme](self.broker, self.key_prefix)

    @property
    def failed_tasks(self) -> FailedTasks:
        return FailedTasks(Redis(self.broker, self.key_prefix), self.queues, self.retry_tasks)

    def actions(self) -> frozenset[str]:
        return super().actions() | ({ActionType.TASK_RETRY} if self.retry_tasks else set())

    def describe(self, step: Step) -> str:
        if step.action != ActionType.TASK_RETRY:
            return super().describe(step)
        names, needs = " or ".join(self.retry_tasks), " or ".join(self.depends_on)
        where = self._broker.address
        return f"queue once more, at {where}, each {names} task that failed while {needs} was down"

    def can_watch(self) -> bool:
        return True

    def flow(self, state_dir: Path, *, mark: bool = False) -> Reading:
        """Are the queues being consumed? The watcher's looks leave the marks that tell."""
        now, workers = time.time(), cache(self._broker.workers)
        solo = bool(recall(state_dir / _SOLO))
        patience = Patience(self.stalled_after, self.longest_task, solo)
        marks = {queue: Mark(**was) for queue, was in (recall(state_dir / _MARKS) or {}).items()}
        try:
            backlogs = {queue: self._broker.backlog(queue) for queue in self.queues}
            moved = {q: stalls.remark(marks.get(q), backlogs[q], now) for q in self.queues}
            if mark and moved != marks:
                note(state_dir / _MARKS, {queue: asdict(it) for queue, it in moved.items()})
            readings = [
                stalls.judge(queue, backlog, marks.get(queue), workers, patience, now)
                for queue, backlog in backlogs.items()
            ]
        except BrokerError as error:
            return Reading.leave_alone(str(error))
        return Reading.worst(readings)

    def forget_marks(self, state_dir: Path) -> None:
        """Time in which the worker could not consume does not count against it."""
        (state_dir / _MARKS).unlink(missing_ok=True)

    def learn_pool(self, state_dir: Path) -> None:
        """A solo worker can only say that it is one between two tasks. Raises BrokerError."""
        if ours := [w for w in self._broker.workers() if set(w.queues) & set(self.queues)]:
            note(state_dir / _SOLO, any(worker.is_solo for worker in ours))

    def check(self, job: Job) -> Reading:
        if job.action == ActionType.TASK_RETRY:
            return self._check_failed(job)
        if not self._is_about_a_stall(job):
            return super().check(job)
        if self.can_probe():
            process = self.health_for(job)
            if process.wait or process.fault is Fault.PRESENT:
                return process
        return self.flow(job.state_dir)

    def apply(self, job: Job) -> Applied | Ask:
        if job.action == ActionType.TASK_RETRY:
            sent = self.failed_tasks.send(_span_of(job), job.incident_id)
            if not sent:
                raise Declined("no task waits for its second run, and none gets a third")
            return Applied(f"queued {by_name(sent)} again", {"sent": dict(sent)})
        done = super().apply(job)
        if self._is_about_a_stall(job):
            # After the restart, since a worker that stops puts back the tasks that it held.
            backlogs = {queue: asdict(self._broker.backlog(queue)) for queue in self.queues}
            note(job.state_dir / _AT_RESTART, backlogs)
        return done

    def verify(self, job: Job) -> Reading:
        if job.action == ActionType.TASK_RETRY:
            return self._verify_sent(job)
        if not self._is_about_a_stall(job):
            return super().verify(job)
        if self.can_probe() and (process := super().verify(job)).fault is not Fault.GONE:
            return process
        if gone := self.exited(job):
            return gone
        before = {
            q: Backlog(**was) for q, was in (recall(job.state_dir / _AT_RESTART) or {}).items()
        }
        workers = cache(self._broker.workers)
        try:
            return Reading.worst(
                [
                    stalls.drains(q, before.get(q), self._broker.backlog(q), workers)
                    for q in self.queues
                ]
            )
        except BrokerError as error:
            return Reading.leave_alone(str(error))

    def problems(self) -> list[str]:
        try:
            for queue in self.queues:
                self._broker.backlog(queue)
        except BrokerError as error:
            return [*super().problems(), str(error)]
        return super().problems()

    def _is_about_a_stall(self, job: Job) -> bool:
        return job.event.type is ErrorType.QUEUE_STALLED and not job.event.detail("limit")

    def _check_failed(self, job: Job) -> Reading:
        span = _span_of(job)
        try:
            if waiting := self.failed_tasks.count(span):
                return Reading.present(f"{by_name(waiting)} failed meanwhile")
            if again := self.failed_tasks.states(job.incident_id)["FAILURE"]:
                return Reading.present(f"{tasks(again)} failed again", final=True)
        except BrokerError as error:
            return Reading.leave_alone(str(error))
        return Reading.gone("no failed task waits to be sent again")

    def _verify_sent(self, job: Job) -> Reading:
        try:
            states = self.failed_tasks.states(job.incident_id)
            waited = self.failed_tasks.seconds_since(job.incident_id)
        except BrokerError as error:
            return Reading.leave_alone(str(error))
        total, failed = states.total(), states["FAILURE"]
        if unfinished := states["PENDING"] + states["RETRY"]:
            said = f"{unfinished:,} of {tasks(total)} have not finished"
            if waited < self.ready_within.total_seconds() - 2:
                return Reading.present(said)
            # Behind a long queue, that is no failure.
            if not failed:
                return Reading.cannot_tell(f"{said} within {spell(self.ready_within)}")
        if failed:
            return Reading.present(f"{failed:,} of {tasks(total)} failed again", final=True)
        return Reading.gone(f"{tasks(total)} ran, and none failed")


def by_name(counts: Counter[str]) -> str:
    each = ", ".join(f"{count:,} of {name}" for name, count in counts.most_common())
    return f"{tasks(counts.total())} ({each})"


def _span_of(job: Job) -> Span:
    """The time of the outage only selects among the kept tasks that the operator has listed."""
    try:
        start, end = (job.event.detail(key) or "" for key in ("downFrom", "downUntil"))
        return datetime.fromisoformat(start), datetime.fromisoformat(end)
    except ValueError:
        why = "only tasks that failed while a `dependsOn` target was down are sent again"
        raise Declined(why) from None
