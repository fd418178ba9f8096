"""The interface to a service manager: one declared program, unit, container or workload."""

from abc import abstractmethod
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from pathlib import Path

from lazarus_tasks.healers.base import HealError
from lazarus_tasks.settings.base import Interval, Section

# A crash loop is this many crashes within this time. It is over once a run has lasted.
CRASHES = 3
CRASHES_WITHIN = timedelta(minutes=5)
STABLE_AFTER = timedelta(minutes=1)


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


@dataclass(frozen=True)
class Usage:
    """Of all its processes together. None is a figure that the manager does not keep."""

    memory: int | None = None
    memory_limit: int | None = None
    # A total since it started, so a rate takes two readings.
    cpu_seconds: float | None = None
    # A rate, where the manager gives no total: 1.0 is one whole core.
    cpu_cores: float | None = None


class Manager(Section):
    """Every method but `describe` asks the manager, and raises ManagerError if it cannot."""

    # For each question to the manager.
    timeout: Interval = timedelta(seconds=10)

    @abstractmethod
    def describe(self) -> str:
        """What `restart` does, for the person who approves it."""

    @abstractmethod
    def state(self, state_dir: Path) -> State: ...

    @abstractmethod
    def restart(self, within: timedelta) -> str:
        """Also starts one that has failed. Says what was done."""

    @abstractmethod
    def logs(self, lines: int = 20) -> str:
        """Its last output, not yet redacted."""

    def usage(self) -> Usage | None:
        """None if the manager measures nothing. `State.pid` is then the way to its figures."""
        return None

    @abstractmethod
    def missing_permissions(self) -> list[str]:
        """What `restart` would be refused, each with the least grant that would do."""


def last_lines(text: str, lines: int) -> str:
    return "\n".join(text.splitlines()[-lines:])
