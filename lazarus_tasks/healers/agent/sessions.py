"""COMPACT_SESSION and TASK_RETRY, through opencode's API."""

import time
from collections.abc import Callable

from lazarus_tasks.healers.agent.files import ConfigFile
from lazarus_tasks.healers.agent.lifecycle import catch_up
from lazarus_tasks.healers.agent.opencode import model_parts, session_path
from lazarus_tasks.healers.agent.remedy import Remedy
from lazarus_tasks.healers.agent.task import State, Task
from lazarus_tasks.healers.base import Applied, Declined, HealError, Reading
from lazarus_tasks.healers.locks import locked
from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import ErrorType

_MODEL_FAULTS = (
    ErrorType.MODEL_CONTEXT_LENGTH,
    ErrorType.MODEL_TIMEOUT,
    ErrorType.MODEL_RATE_LIMIT,
)


class _OnSession(Remedy):
    def nothing_named(self) -> Reading | None:
        """A report about the model alone is answered in full by the fallback."""
        if not self.session_id and self.job.event.type in _MODEL_FAULTS and self.bench():
            return Reading.gone("the report names no session")
        return None

    def model_for(self, task: Task) -> str:
        bench = self.bench()
        if bench and bench.model and task.model in bench.failed:
            return bench.model
        if self.target.config and self.job.event.type in _MODEL_FAULTS:
            return ConfigFile(self.target.config).model_of(self.agent) or task.model
        return task.model


class Compact(_OnSession):
    def check(self) -> Reading:
        if reading := self.nothing_named():
            return reading
        task = self.task()
        if task.is_compacted:
            return Reading.gone(f"session {task.session} is compacted")
        if not task.overflowed:
            return Reading.gone(f"session {task.session} is not stopped by its length")
        # A summary loses detail, so a larger window gets its chance first.
        windows, model = self.api.windows(), self.model_for(task)
        if 0 < windows.get(task.model, 0) < windows.get(model, 0):
            return Reading.gone(f"{model} has a larger context window than {task.model}")
        return Reading.present(f"session {task.session} is too long for {task.model}")

    def apply(self) -> Applied:
        task = self.task()
        model = self.model_for(task)
        self.api.call("POST", f"{session_path(task.session)}/summarize", model_parts(model))
        # opencode answers `true` even when the model refused.
        if not (task := self.task()).is_compacted:
            raise HealError(
                f"{model} could not compact session {task.session}: {task.problem}",
                final=task.is_too_long,
            )
        return Applied(f"compacted session {task.session} with {model}", {"model": model})

    def verify(self) -> Reading:
        task = self.task()
        if task.is_compacted or task.has_answered:
            return Reading.gone(f"session {task.session} has a new summary")
        return Reading.present(f"session {task.session} is not compacted: {task.problem}")


class Retry(_OnSession):
    def check(self) -> Reading:
        return self.nothing_named() or self._read(self.task())

    def apply(self) -> Applied:
        task = self.task()
        model = self.model_for(task)
        if self.session.get("parentID") in self.api.at_work():
            raise Declined(
                f"session {task.session} is a subtask of one that is running, which will handle it"
            )
        if not self._is_stuck(task):
            return Applied(f"left session {task.session} alone: it has moved on")
        if task.status:
            self.api.call("POST", f"{session_path(task.session)}/abort")
        catch_up(self.target, self.api)
        after = self._send(task, model)
        if after.state is State.FAILED and after.is_compacted:
            # opencode spent that prompt on a compaction that had failed earlier.
            after = self._send(after, model)
        if not after.has_answered:
            # On a fallback, the next model is a better hope than this one again.
            hopeless = after.overflowed or after.state is State.CANCELLED or bool(self.bench())
            raise HealError(f"the task failed again on {model}: {after.problem}", final=hopeless)
        return Applied(f"ran the task of session {task.session} again on {model}", {"model": model})

    def verify(self) -> Reading:
        task = self.task()
        if task.has_answered and task.status:
            return Reading.gone(f"{task.model} has answered, and the task is running")
        return self._read(task)

    def _send(self, task: Task, model: str) -> Task:
        # Until the session shows as running, another agent's reload would not see it.
        with locked(self.job.state_dir):
            request = task.again() | {"model": model_parts(model)}
            self.api.call("POST", f"{session_path(task.session)}/prompt_async", request)
            self._wait(model, lambda now: now.id != task.id and bool(now.replies))
        return self._wait(model, lambda now: now.has_answered or now.is_refused or not now.status)

    def _read(self, task: Task) -> Reading:
        subject = f"the task of session {task.session}"
        if self._is_stuck(task):
            return Reading.present(f"{subject} failed on {task.model}: {task.problem}")
        if task.state is State.DONE:
            return Reading.gone(f"{subject} finished on {task.model}")
        stopped = task.state is State.CANCELLED
        return Reading.gone(f"{subject} {'was cancelled' if stopped else 'is running again'}")

    def _is_stuck(self, task: Task) -> bool:
        if task.state is not State.WAITING or task.status is None:
            return task.state is State.FAILED
        if task.status["type"] == "retry":
            return True
        # A call that began after the report, or opencode's own compaction, may yet succeed.
        event = self.job.event
        reported = (event.occurred_at or event.timestamp).timestamp()
        unanswered_retry = task.is_retry and not task.has_answered
        return not task.is_compacting and (unanswered_retry or task.last_call_at <= reported)

    def _wait(self, model: str, until: Callable[[Task], bool]) -> Task:
        deadline, pause = time.monotonic() + self.target.ready_within.total_seconds(), 0.05
        while not until(task := self.task()):
            if time.monotonic() > deadline:
                within = spell(self.target.ready_within)
                raise HealError(f"{model} did not answer within {within}: {task.problem}")
            time.sleep(pause)
            pause = min(pause * 1.2, 1.0)
        return task
