"""What the remedies share: which agent a job is about, and what Lazarus remembers of it."""

import hashlib
import re
from abc import ABC, abstractmethod
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from lazarus_tasks.healers.agent.declaration import Declaration
from lazarus_tasks.healers.agent.files import ConfigFile, Entry
from lazarus_tasks.healers.agent.opencode import Opencode
from lazarus_tasks.healers.agent.task import Task
from lazarus_tasks.healers.asking import with_answer
from lazarus_tasks.healers.base import Applied, Ask, HealError, Job, Reading
from lazarus_tasks.model.base import Record
from lazarus_tasks.settings.home import write_private

_NAME = re.compile(r"\w[\w.\- ]{0,99}")


class Bench(Record):
    """A fallback that is in force."""

    failed: list[str]
    model: str | None
    since: datetime
    # The agent's entry before the first fallback, and after the latest.
    origin: Entry
    written: Entry | None = None
    # By incident, the model that a directive gave its task to, until the agent confirms it.
    trials: dict[str, str | None] = Field(default_factory=dict)
    # The task whose failure led to this fallback.
    subject: str = ""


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
        return self.target.health_for(self.job)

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
        unknown = Reading.cannot_tell(f"{self.who} has not answered")
        return with_answer(
            self.job, self.probe() if self.target.probe and self.job.answer else unknown
        )

    def bench(self) -> Bench | None:
        """None, too, once someone else has changed the agent's entry: their choice stands."""
        try:
            bench = Bench.model_validate_json(self._bench_file.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        config = self.target.config
        if bench.written and config and ConfigFile(config).entry(self.agent) != bench.written:
            return None
        return bench

    def remember(self, bench: Bench | None) -> None:
        if bench:
            write_private(self._bench_file, bench.model_dump_json().encode())
        else:
            self._bench_file.unlink(missing_ok=True)

    @property
    def _bench_file(self) -> Path:
        name = hashlib.sha256(self.agent.encode()).hexdigest()[:24]
        return self.job.state_dir / f"fallback-{name}.json"
