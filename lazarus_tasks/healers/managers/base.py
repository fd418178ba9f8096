"""The interface to a service manager: one declared program, unit, container or workload."""

from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from signal import Signals
from typing import Any, ClassVar

from lazarus_tasks.healers.base import HealError
from lazarus_tasks.settings.base import Interval, Section

# A crash loop is this many crashes within this time. It is over once a run has lasted.
CRASHES = 3
CRASHES_WITHIN = timedelta(minutes=5)
STABLE_AFTER = timedelta(minutes=1)
# A manager calls a program running the moment that it has started it.
SETTLED = timedelta(seconds=3)


class ManagerError(HealError):
    """The manager is down, slow or refuses. That says nothing about what runs under it."""


class Phase(StrEnum):
    RUNNING = "running"
    # It runs, and the manager's own health check has not answered yet.
    UNCHECKED = "unchecked"
    # The manager is starting, stopping, restarting or rolling it out.
    CHANGING = "changing"
    # On purpose, as far as can be told.
    STOPPED = "stopped"
    UNHEALTHY = "unhealthy"
    # It is down, and the manager will do nothing more about it.
    FAILED = "failed"
    CRASH_LOOP = "crash loop"


@dataclass(frozen=True)
class Exit:
    """How its last run ended."""

    code: int | None = None
    signal: str | None = None
    out_of_memory: bool = False

    @classmethod
    def by_signal(cls, number: int) -> "Exit":
        return cls(signal=next((s.name for s in Signals if s == number), f"signal {number}"))

    def __str__(self) -> str:
        if self.out_of_memory:
            return "was killed for running out of memory"
        return f"was killed by {self.signal}" if self.signal else f"exited {self.code}"


@dataclass(frozen=True)
class State:
    phase: Phase
    # A whole statement, such as "supervisord has given up starting web".
    detail: str
    # Of the present run.
    uptime: timedelta | None = None
    # Its main process, if that is one of this machine's and pid namespace's.
    pid: int | None = None
    exit: Exit | None = None
    # How often the manager has restarted it by itself, where the manager counts that.
    restarts: int | None = None
    # The manager has a health check for it, and that passes.
    checked: bool = False
    # Where the manager keeps earlier ones to go back to.
    release: str | None = None


@dataclass(frozen=True)
class Usage:
    """Of all its processes together. None is a figure that the manager does not keep."""

    memory: int | None = None
    memory_limit: int | None = None
    # A total since it started, so a rate takes two readings.
    cpu_seconds: float | None = None
    # A rate, where the manager gives no total: 1.0 is one whole core.
    cpu_cores: float | None = None


@dataclass(frozen=True)
class Found:
    """Something that a manager runs."""

    # As the manager's line of a declaration would name it. It outlasts being recreated.
    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    running: bool = True
    # As the manager sees it: see `local_pid`.
    pid: int | None = None
    started: float = 0
    # Where it can be reached from this machine, as host and port.
    ports: tuple[tuple[str, int], ...] = ()
    # The names of others under the same manager.
    needs: tuple[str, ...] = ()
    image: str = ""
    # The name of a whole that a declaration may stand for, such as a Compose service.
    part_of: str | None = None


class Connection(Section):
    """The way to a manager. Whatever asks it raises ManagerError if it cannot."""

    # The key of a declaration's long form that `Found.name` goes under.
    subject: ClassVar[str]
    timeout: Interval = timedelta(seconds=10)
    """How long each question to the manager may take."""

    @abstractmethod
    def inventory(self) -> list[Found]:
        """All that it has, stopped ones too, and never only some of them."""


class Manager(Connection):
    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {cls.subject: value}

    def identity(self, thing: str | None = None) -> tuple[object, ...]:
        """Equal for two declarations of one thing. `thing` is another under the same manager."""
        return self.subject, thing or getattr(self, self.subject)

    @abstractmethod
    def describe(self) -> str:
        """What `restart` does, for the person who approves it."""

    @abstractmethod
    def state(self, state_dir: Path) -> State: ...

    @abstractmethod
    def restart(self, within: timedelta, state_dir: Path) -> str:
        """Also starts one that has failed. Says what was done."""

    @abstractmethod
    def logs(self, lines: int = 20) -> str:
        """Its last output, not yet redacted."""

    def usage(self) -> Usage | None:
        """None if the manager measures nothing. `State.pid` is then the way to its figures."""
        return None

    @abstractmethod
    def missing_permissions(self, with_usage: bool) -> list[str]:
        """What `restart` or `usage` would be refused, each with the least grant that would do."""


def local_pid(pid: int, started: float) -> int | None:
    """The manager may be on another machine or outside our container, where pids differ."""
    import psutil

    with suppress(psutil.Error):
        if pid and abs(psutil.Process(pid).create_time() - started) < 3:
            return pid
    return None


def after_cut(text: str) -> str:
    """A first line that is cut in two could hold half a secret, which would not be recognised."""
    return text.partition("\n")[2]


def last_lines(text: str, lines: int) -> str:
    return "\n".join(text.splitlines()[-lines:])
