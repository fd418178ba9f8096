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
    mistake,
)
from lazarus_tasks.settings.limits import Limits
from lazarus_tasks.settings.policy import Ladders, Step
from lazarus_tasks.settings.probe import Probe as Probe

Mode = Literal["act", "observe"]
Label = Annotated[str, Field(pattern=r"^[\w.\-]+$")]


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
TimeZone = Annotated[str, AfterValidator(_time_zone)]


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
    timezone: TimeZone = "UTC"
    grace: Seconds | None = None

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"every": value}

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.every is None) == (self.cron is None):
            raise mistake("needs exactly one of every and cron")
        return self


class ReleaseCommands(Section):
    current: Argv
    rollback: Argv | None = None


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
    limits: Limits | None = None
    ready_within: Interval = timedelta(seconds=30)
    proof: Proof = Field(default_factory=Proof)
    watch: Interval | None = None
    fail_after: PositiveInt = 3
    heartbeat: Heartbeat | None = None
    release: ReleaseCommands | None = None
    budget: Budget | None = None
    ladders: Ladders = Field(default_factory=dict)
    # For the commands that Lazarus runs on this target.
    timeout: Interval = timedelta(seconds=60)
    cwd: LocalPath = Field(default=Path(), validate_default=True)
    env: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _can_be_measured(self) -> Self:
        if self.limits and self.each:
            raise mistake("cannot be used with `each`; declare a target for each one", "limits")
        if self.limits and self.limits.are_on_processes and not self.knows_its_process():
            ways = "name its service manager, or give it `start` or `pidFile`"
            raise mistake(f"memory, cpu and openFiles need the target's process: {ways}", "limits")
        for probe in self.probe.all if self.probe else ():
            if probe.lacks_instance and not self.each:
                raise mistake("can hold {instance} only if the target has `each`", "probe")
            if probe.instance_picks_server and not set(self.instance_patterns()) - {"*"}:
                problem = "lets a report choose the server, so list the instances under `match`"
                raise mistake(f"{problem}, as in {{instance: [web-*]}}", "probe")
        return self

    def instance_patterns(self) -> list[str]:
        key = (self.each or "").removeprefix("context.")
        return self.match.instance if self.each == "instance" else self.match.context.get(key, [])

    def knows_its_process(self) -> bool:
        return False

    def addresses(self) -> list[tuple[str, int]]:
        """The hosts and ports at which it is probed."""
        return [address for p in (self.probe.all if self.probe else ()) if (address := p.address)]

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

    def has_releases(self) -> bool:
        return self.release is not None

    def can_probe(self) -> bool:
        return self.probe is not None

    def can_watch(self) -> bool:
        return self.can_probe() or self.limits is not None


def is_instance_name(name: str) -> bool:
    """It reaches the operator's commands in their environment, so it must be a plain name."""
    plain = name[:1].isalnum() and all(c.isalnum() or c in "._-:@ " for c in name[:101])
    return plain and len(name) <= 100


def worker_command(target: Target) -> str:
    return f"lazarus worker {target.kind}{f' --host {target.host}' if target.host else ''}"
