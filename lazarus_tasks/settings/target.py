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
Label = Annotated[str, Field(pattern=r"^[\w.\-]+\Z")]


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
    """The components whose events it takes. The default is the target's own name."""
    instance: Names = Field(default_factory=list)
    """The instances whose events it takes."""
    environment: Names = Field(default_factory=list)
    """The environments whose events it takes. The default is all of them."""
    type: Names = Field(default_factory=list)
    """The error types that it takes. With `defaults: 2` and no `component`, it takes them from any
    component."""
    context: dict[str, Names] = Field(default_factory=dict)
    """For keys of the event's context, the values that it takes."""


class Proof(Section):
    stays_up: Seconds = timedelta(0)
    """The target must keep passing its check for this long."""
    errors_stop: Seconds = timedelta(0)
    """Its errors must stop for this long, which also proves a target that has no probe."""


class Budget(Section):
    max: PositiveInt
    """The most remedies in one period, whether or not they worked."""
    per: Interval = timedelta(hours=1)
    """The length of the period."""


class Heartbeat(Section):
    every: Interval | None = None
    """The interval at which heartbeats are expected."""
    cron: Cron | None = None
    """The schedule on which they are expected, in place of `every`."""
    timezone: TimeZone = "UTC"
    """The time zone of `cron`."""
    grace: Seconds | None = None
    """How late one may be. The default is half of `every`, or five minutes with `cron`."""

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
    """A command that prints the name of the live release on its first line."""
    rollback: Argv | None = None
    """A command that goes back to the release named in `LAZARUS_RELEASE`. Without it, the page only
    names the bad release."""


class Target(Section):
    kind: str
    """The kind of target, which decides what other keys it takes."""
    # Filled in from the key that the target stands under.
    name: Label
    match: Selector = Field(default_factory=Selector)
    """Which events select the target. Each key takes names or `*` patterns, in any letter case."""
    each: Annotated[str, Field(pattern=r"^(instance|context\.\w+)\Z")] | None = None
    """`instance` or `context.KEY`. Each value becomes a target `NAME/VALUE`, with its own lease,
    budget and circuit breakers."""
    host: Label | None = None
    """The machine whose `lazarus host` or `lazarus worker --host` probes and heals the target."""
    group: str | None = None
    """The group whose `maxAtOnce` limits how many targets are healed at the same time."""
    team: str | None = None
    """Who looks after the target. Channels and silences can match on this."""
    depends_on: Names = Field(default_factory=list)
    """The targets that it needs. While one of them is down, this target's errors belong to that
    outage."""
    mode: Mode | None = None
    """Replaces the global `mode` for this target."""
    probe: Probe | None = None
    """How to tell that the target is healthy. It may be a list of probes, which must all pass."""
    limits: Limits | None = None
    """Limits on what the target uses, which reveal faults that a probe cannot see."""
    ready_within: Interval = timedelta(seconds=30)
    """How long it may take to pass its check after a start or a remedy. Unless you write this key,
    a started process that gives no answer at all gets 90 seconds."""
    proof: Proof = Field(default_factory=Proof)
    """What must also hold before a remedy counts as verified."""
    watch: Interval | None = None
    """Probe the target this often, and report an outage and its end."""
    fail_after: PositiveInt = 3
    """This many failed probes in a row make an outage."""
    heartbeat: Heartbeat | None = None
    """Report the target when its heartbeats stop. A duration alone is short for `{every:
    DURATION}`."""
    release: ReleaseCommands | None = None
    """How to see which release is live, and how to roll a bad one back."""
    budget: Budget | None = None
    """Replaces `healing.budget` for this target."""
    ladders: Ladders = Field(default_factory=dict)
    """Replaces the global ladders of these error types for this target."""
    timeout: Interval = timedelta(seconds=60)
    """How long a command may run before its whole process group is killed."""
    cwd: LocalPath = Field(default=Path(), validate_default=True)
    """The folder in which its commands run. The default is the configuration's folder."""
    env: dict[str, str] = Field(default_factory=dict)
    """Variables for its commands, which inherit Lazarus's environment without Lazarus's own
    variables, such as its tokens and `PORT`."""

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
