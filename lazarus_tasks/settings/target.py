"""What every kind of target declares. Each healer adds the keys of its own kind."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.model.event import Event
from lazarus_tasks.settings.base import (
    Argv,
    Interval,
    LocalPath,
    Names,
    Seconds,
    Section,
    Url,
    mistake,
)
from lazarus_tasks.settings.policy import Ladders, Step

Mode = Literal["act", "observe"]
Label = Annotated[str, Field(pattern=r"^[\w.\-]+$")]


def _host_and_port(address: str) -> str:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65_536:
        raise ValueError("must be host:port, such as 127.0.0.1:5432")
    return address


def _cron(schedule: str) -> str:
    from datetime import UTC, datetime

    from cronsim import CronSim, CronSimError

    try:
        CronSim(schedule, datetime.now(UTC))
    except CronSimError as error:
        raise ValueError(f"is not a cron schedule ({error}); write it like '0 3 * * *'") from None
    return schedule


def _time_zone(name: str) -> str:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("is not a time zone; write it like Europe/Berlin") from None
    return name


Cron = Annotated[str, AfterValidator(_cron)]


class Probe(Section):
    http: Url | None = None
    tcp: Annotated[str, AfterValidator(_host_and_port)] | None = None
    command: Argv | None = None
    timeout: Interval = timedelta(seconds=2)
    status: Annotated[int, Field(ge=100, le=599)] | None = None
    contains: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _names_its_way(cls, written: Any) -> Any:
        if isinstance(written, str | list):
            raise mistake("must name its way: {http: URL}, {tcp: HOST:PORT} or {command: [...]}")
        return written

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(way is not None for way in (self.http, self.tcp, self.command)) != 1:
            raise mistake("needs exactly one of http, tcp and command")
        if self.tcp and self.contains:
            raise mistake("a tcp probe reads no answer; use http or command", "contains")
        return self


class Selector(Section):
    """Each key lists names or `*` patterns. A key that is left out matches anything."""

    component: Names = Field(default_factory=list)
    instance: Names = Field(default_factory=list)
    environment: Names = Field(default_factory=list)
    type: Names = Field(default_factory=list)
    context: dict[str, Names] = Field(default_factory=dict)


class Proof(Section):
    stays_up: Seconds = timedelta(0)
    errors_stop: Seconds = timedelta(0)


class Budget(Section):
    max: PositiveInt
    per: Interval = timedelta(hours=1)


class Heartbeat(Section):
    every: Interval | None = None
    cron: Cron | None = None
    timezone: Annotated[str, AfterValidator(_time_zone)] = "UTC"
    grace: Seconds | None = None

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"every": value}

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.every is None) == (self.cron is None):
            raise mistake("needs exactly one of every and cron")
        return self


class Target(Section):
    kind: str
    # Filled in from the key that the target stands under.
    name: Label
    match: Selector = Field(default_factory=Selector)
    # `instance` or `context.KEY`: each value is a target of its own, with its own lease and budget.
    each: Annotated[str, Field(pattern=r"^(instance|context\.\w+)$")] | None = None
    host: Label | None = None
    group: str | None = None
    # Who looks after it. Channels can match on this.
    team: str | None = None
    depends_on: Names = Field(default_factory=list)
    mode: Mode | None = None
    probe: Probe | None = None
    ready_within: Interval = timedelta(seconds=30)
    proof: Proof = Field(default_factory=Proof)
    watch: Interval | None = None
    fail_after: PositiveInt = 3
    heartbeat: Heartbeat | None = None
    budget: Budget | None = None
    ladders: Ladders = Field(default_factory=dict)
    # For the commands that Lazarus runs on this target.
    timeout: Interval = timedelta(seconds=60)
    cwd: LocalPath = Field(default=Path(), validate_default=True)
    env: dict[str, str] = Field(default_factory=dict)

    def actions(self) -> frozenset[str]:
        """The actions that this declaration makes possible. Rungs that need others are skipped."""
        return frozenset()

    def describe(self, step: Step) -> str:
        """Exactly what the step will do, for the person who approves it."""
        return step.action

    def known_context(self) -> frozenset[str]:
        """Context keys that the declaration makes unnecessary, as a browser does `chromePid`."""
        return frozenset()

    def subject(self, event: Event) -> str:
        """What else keeps incidents apart on this target, such as the task that failed."""
        return ""

    def outage_type(self) -> ErrorType:
        """What `watch` and a missed heartbeat report."""
        return ErrorType.SERVICE_DOWN

    def can_probe(self) -> bool:
        return self.probe is not None

    def can_watch(self) -> bool:
        return self.can_probe()


def is_instance_name(name: str) -> bool:
    """It reaches the operator's commands in their environment, so it must be a plain name."""
    plain = name[:1].isalnum() and all(c.isalnum() or c in "._-:@ " for c in name[:101])
    return plain and len(name) <= 100


def worker_command(target: Target) -> str:
    return f"lazarus worker {target.kind}{f' --host {target.host}' if target.host else ''}"
