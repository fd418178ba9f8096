"""What the remedies share: which agent a job is about, and what Lazarus remembers of it."""

import hashlib
import re
from abc import ABC, abstractmethod
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from lazarus_tasks import process
from lazarus_tasks.healers import probes
from lazarus_tasks.healers.agent.declaration import Declaration
from lazarus_tasks.healers.agent.files import ConfigFile, Entry, replace
from lazarus_tasks.healers.agent.opencode import Opencode
from lazarus_tasks.healers.agent.task import Task
from lazarus_tasks.healers.base import Applied, Ask, Fault, HealError, Job, Reading
from lazarus_tasks.model.base import Record

_NAME = re.compile(r"\w[\w.\- ]{0,99}")
_REPORTS_KEPT = 100


class Bench(Record):
    """A fallback that is in force."""

    failed: list[str]
    model: str | None
    since: datetime
    # The agent's entry before the first fallback, and after the latest.
    origin: Entry
    written: Entry | None = None


class Memory(Record):
    bench: Bench | None = None
    # "ACTION report-id" of remedies whose effect cannot be seen, so that none is done twice.
    done: list[str] = Field(default_factory=list)


class Remedy(ABC):
    """One action, by one way, for one job. The methods are those of a healer."""

    def __init__(self, target: Declaration, job: Job) -> None:
        self.target, self.job = target, job
        self.agent = target.agent or job.instance
        if target.each and not _NAME.fullmatch(self.agent):
            raise HealError(
                f"the report's {target.each} must be an agent's name: "
                "up to 100 letters, digits, spaces and . _ -",
                final=True,
            )
        self.who = self.agent or target.name

    @abstractmethod
    def check(self) -> Reading: ...

    @abstractmethod
    def apply(self) -> Applied | Ask: ...

    @abstractmethod
    def verify(self) -> Reading: ...

    def snapshot(self) -> dict[str, Any] | None:
        return None

    def rollback(self) -> str | Ask:
        raise HealError(f"{self.job.action} cannot be undone", final=True)

    def digest(self) -> str | None:
        return None

    @cached_property
    def api(self) -> Opencode:
        assert self.target.opencode
        timeout = self.job.step.timeout or self.target.timeout
        return Opencode(self.target.opencode, self.job.state_dir, timeout.total_seconds())

    @cached_property
    def session(self) -> dict[str, Any]:
        if not self.session_id:
            raise HealError("the report names no session; send context.sessionId", final=True)
        return self.api.session(self.session_id)

    @property
    def session_id(self) -> str:
        task = self.job.event.detail("taskId")
        return self.job.event.detail("sessionId") or (task if task.startswith("ses_") else "")

    def task(self) -> Task:
        task = Task.read(self.api, self.session["id"])
        if self.agent and task.agent != self.agent:
            raise HealError(
                f"session {task.session} is {task.agent}'s, not {self.agent}'s", final=True
            )
        return task

    def probe(self) -> Reading:
        """Unlike `health`, a command is told which agent to look at."""
        if self.target.probe is None:
            return self.target.health(self.job.state_dir)
        env = self.target.env | {"LAZARUS_INSTANCE": self.job.instance}
        return probes.look(self.target.probe, self.target.cwd, process.child_environment(env))

    def ask(self, name: str, **arguments: Any) -> Ask:
        event = self.job.event
        facts = {
            "agentName": self.agent or event.detail("agentName"),
            "sessionId": event.detail("sessionId"),
            "taskId": event.detail("taskId"),
            "errorId": event.id,
            **self.job.parameters,
            **arguments,
        }
        known = {key: value for key, value in facts.items() if value}
        return Ask(name, known, self.job.step.timeout or self.target.answer_within)

    def answer(self) -> Reading:
        """The agent's word, unless its probe says otherwise."""
        if self.job.answer is None:
            return Reading.cannot_tell(f"{self.who} has not answered")
        if self.target.probe and (reading := self.probe()).fault is Fault.PRESENT:
            return reading
        return Reading.gone(f"{self.who} answered: {self.job.answer.message or 'done'}")

    def recall(self) -> Memory:
        try:
            return Memory.model_validate_json(self._memory_file.read_bytes())
        except (FileNotFoundError, ValidationError):
            return Memory()

    def remember(self, **changes: Any) -> None:
        memory = self.recall().model_copy(update=changes)
        replace(self._memory_file, memory.model_dump_json().encode())

    def bench(self) -> Bench | None:
        """None, too, once someone else has changed the agent's entry: their choice stands."""
        bench = self.recall().bench
        if bench and bench.written and self.target.config:
            return (
                bench if ConfigFile(self.target.config).entry(self.agent) == bench.written else None
            )
        return bench

    def already_done(self) -> Reading | None:
        if self._deed in self.recall().done:
            return Reading.gone(f"{self.job.action} was already done for this report")
        return None

    def mark_done(self) -> None:
        others = [deed for deed in self.recall().done if deed != self._deed]
        self.remember(done=[*others[-_REPORTS_KEPT:], self._deed])

    @property
    def _deed(self) -> str:
        return f"{self.job.action} {self.job.event.id}"

    @property
    def _memory_file(self) -> Path:
        name = hashlib.sha256(self.agent.encode()).hexdigest()[:24]
        return self.job.state_dir / f"agent-{name}.json"
