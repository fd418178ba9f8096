"""The healer interface. A healer is a target's declaration, plus how to mend that kind of thing."""

import os
import shlex
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import psutil
from pydantic import BeforeValidator, Field

from lazarus_tasks import process
from lazarus_tasks.healers import limits, logs, probes
from lazarus_tasks.healers.evidence import LOG_TAIL, Collection
from lazarus_tasks.healers.reading import Fault, Reading
from lazarus_tasks.model.base import LazarusError, spell
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.model.event import Event
from lazarus_tasks.model.remedy import HealingResult
from lazarus_tasks.settings.base import Argv, LocalPath, listed
from lazarus_tasks.settings.policy import Step
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target

if TYPE_CHECKING:
    from lazarus_tasks.healers.managers.base import Usage

__all__ = ["Applied", "Ask", "Declined", "Fault", "HealError", "Healer", "Job", "Reading"]

_READ_RELEASE = 10
_MOST_LOGS = 5
# A target that fails half of its probes passes this many in a row once in 256 times.
_CONVINCING = 8


class HealError(LazarusError):
    """The remedy failed. With `final`, trying the same again cannot help."""

    def __init__(self, message: str, *, final: bool = False) -> None:
        super().__init__(message)
        self.final = final


class Declined(HealError):
    """The remedy was not run, and nothing has been touched. It costs the target no budget."""

    def __init__(self, message: str, *, final: bool = True) -> None:
        super().__init__(message, final=final)


@contextmanager
def preconditions() -> Iterator[None]:
    """For the part of `apply` that only looks."""
    try:
        yield
    except HealError as error:
        raise Declined(str(error), final=error.final) from None


@dataclass(frozen=True)
class Job:
    """One attempt. The event is untrusted: it may select and inform, never name what to act on."""

    step: Step
    event: Event
    settings: Settings
    incident_id: str
    attempt_id: str
    # Private to this declaration on this host, and kept between attempts.
    state_dir: Path
    # The same for each attempt of one action, and for its `prepare` and `preview`.
    action_id: str = ""
    # Which one, when the target is declared with `each`.
    instance: str = ""
    parameters: dict[str, str] = field(default_factory=dict)
    # What `snapshot` returned, from `apply` on.
    snapshot: dict[str, Any] | None = None
    # The application's successful answer to an `Ask`, when `verify` is called after one.
    answer: HealingResult | None = None
    # Told the pid of each command, so that the target stays held while an orphaned one runs.
    on_command: Callable[[int], None] | None = None
    # Told what each command wrote: at most its last 64 kB, and not yet redacted.
    on_output: Callable[[str], None] | None = None

    @property
    def action(self) -> str:
        return self.step.action

    @property
    def log(self) -> Path:
        """Where the target's commands and processes write."""
        return self.state_dir / "output.log"


@dataclass(frozen=True)
class Applied:
    message: str
    metadata: dict[str, Any] = field(default_factory=dict)
    # Roll back by itself after this long, as a model fallback does after its cool-down.
    undo_after: timedelta | None = None
    # It started a target that had never run, which says nothing against that target.
    first_start: bool = False


@dataclass(frozen=True)
class Ask:
    """Pending: the application must carry out this directive and answer within the time."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    within: timedelta = timedelta(seconds=30)
    undo_after: timedelta | None = None


class Healer(Target):
    """An attempt calls check, snapshot, apply and verify in turn, and rollback if it failed."""

    logs: Annotated[list[LocalPath], BeforeValidator(listed)] = Field(default_factory=list)
    """Log files or patterns that are read as evidence, and to learn why a start failed. They are
    never changed. `lazarus host` also follows them, and reports their errors."""
    stack_dump: Argv | None = None
    """A command that prints the stacks of the process in `LAZARUS_PID`, as evidence. By default
    `py-spy` or `jcmd` is used if it is installed."""

    def health(self, state_dir: Path) -> Reading:
        """Is the target well? `watch`, `dependsOn` and `lazarus test` ask this."""
        if self.probe is None:
            return Reading.cannot_tell("the target has no probe")
        env = process.child_environment(self.env) if self._probe_commands() else {}
        return probes.look(self.probe, self.cwd, env)

    def health_for(self, job: Job) -> Reading:
        """One passed probe does not clear a target that fails now and then."""
        one = self.as_instance(job.instance)
        reading = one.health(job.state_dir)
        for _ in range(_CONVINCING - 1 if job.event.context.get("intermittent") is True else 0):
            if reading.fault is Fault.GONE:
                time.sleep(0.1)
                reading = one.health(job.state_dir)
        return reading.as_probe()

    def as_instance(self, instance: str) -> Self:
        """A copy whose probes are told which one of `each` to look at."""
        changed: dict[str, Any] = {"env": self.env | {"LAZARUS_INSTANCE": instance}}
        if self.probe and instance:
            changed["probe"] = self.probe.for_instance(instance, self.instance_patterns())
        return self.model_copy(update=changed)

    def check(self, job: Job) -> Reading:
        """Is the fault there? If it is gone, nothing is touched."""
        return self.against_limits(job) or self.health_for(job)

    def fault(self, job: Job) -> Reading:
        """What the probes and limits say about the job's fault. They may be blind to it."""
        reading = self.health_for(job)
        if reading.wait and not reading.cause:
            return reading
        if measured := self.against_limits(job):
            return measured
        if reading.cause is job.event.type is ErrorType.CERTIFICATE_EXPIRED:
            return Reading.present(reading.evidence)
        if job.event.type is not self.outage_type():
            return reading.blind_to(job.event.type.value)
        silent = self.heartbeat and job.event.context.get("missedHeartbeat") is True
        if silent and job.settings.defaults >= 2:
            return reading.blind_to("its heartbeat")
        return reading

    def recovered(self, job: Job, probed: Reading | None = None) -> Reading:
        """After a remedy: the probes must pass, and so must a limit that sees the fault."""
        probed = probed or self.health_for(job)
        if probed.fault is Fault.PRESENT or (probed.wait and not probed.cause):
            return probed
        if (measured := self.against_limits(job)) is None:
            return probed
        both = measured.fault is probed.fault is Fault.GONE
        return (Reading.worst([probed, measured]) if both else measured).after(probed)

    def against_limits(self, job: Job) -> Reading | None:
        """None if no declared limit sees the job's fault."""
        return limits.judge(self, job.state_dir, job.event) if self.limits else None

    def processes(self, state_dir: Path) -> list[psutil.Process]:
        """Those that run on this machine, the main one first."""
        return []

    def usage(self) -> "Usage | None":
        """What its service manager measures."""
        return None

    def evidence(self, job: Job) -> dict[str, str]:
        """Named texts that a remedy would destroy, not yet redacted. Takes at most two seconds."""
        collection = Collection()
        collection.add("evidence", partial(self.as_instance(job.instance).collect, job, collection))
        return collection.finish()

    def collect(self, job: Job, collection: Collection) -> None:
        """Override to add evidence of your own kind."""
        for log in (job.log, *logs.matching(self.logs)[:_MOST_LOGS]):
            collection.add(f"log {log}", partial(logs.tail, log, LOG_TAIL))
        tree = self.processes(job.state_dir)
        collection.add_processes(tree, self.stack_dump, self.cwd, self.environment(job))

    def current_release(self, state_dir: Path) -> str | None:
        """The name of the release that is live. None if that cannot be told."""
        if self.release is None:
            return None
        env = process.child_environment(self.env)
        done = process.run(self.release.current, timeout=_READ_RELEASE, cwd=self.cwd, env=env)
        return (done.stdout.strip().partition("\n")[0][:300] or None) if done.ok else None

    def prepare(self, job: Job) -> None:
        """Slow work that `preview` needs, while the action waits. The target must not change."""

    def preview(self, job: Job) -> str | None:
        """A diff of what `apply` would change now, for the person who must approve it."""
        return None

    def snapshot(self, job: Job) -> dict[str, Any] | None:
        """What `rollback` will need, or None if the action cannot be undone.

        It is stored in MongoDB as it is, so keep contents and secrets in `job.state_dir`.
        """
        return None

    def apply(self, job: Job) -> Applied | Ask:
        """Make the change, or raise HealError. Raise Declined if nothing has been touched."""
        raise Declined(f"a {self.kind} target cannot do {job.action}")

    def verify(self, job: Job) -> Reading:
        """Did it work? It is asked again, until `readyWithin`, while the fault is present."""
        return self.check(job)

    def rollback(self, job: Job) -> str | Ask:
        """Restore `job.snapshot` and say what was done, or raise HealError."""
        raise HealError(f"{job.action} cannot be undone", final=True)

    def digest(self, job: Job) -> str | None:
        """The state of what the action changes. A later rollback is refused if it differs."""
        return None

    def longest(self, job: Job) -> timedelta:
        """An attempt that is still running well after this is taken to hang, and is ended."""
        return 2 * ((job.step.timeout or self.timeout) + self.longest_boot() + self.proof.stays_up)

    def longest_boot(self) -> timedelta:
        """For how long `verify` is asked again while it answers that the target is starting."""
        return self.ready_within

    def tend_every(self) -> timedelta | None:
        """How often `tend` is called, if at all."""
        return None

    def tend(self, state_dir: Path) -> None:
        """While the target is healthy: save what a remedy will need, or finish what one put off."""

    def problems(self) -> list[str]:
        """What would stop a remedy on this host: a missing program, a folder it cannot write."""
        found = self.missing_programs(*self._probe_commands(), self.stack_dump)
        if self.release:
            found += self.missing_programs(self.release.current, self.release.rollback)
        return found + (limits.problems(self) if self.limits else [])

    def _probe_commands(self) -> list[list[str]]:
        return [each.command for each in self.probe.all if each.command] if self.probe else []

    def missing_programs(self, *commands: Sequence[str] | None) -> list[str]:
        try:
            # With the dot, this also takes the permission to enter it.
            os.stat(f"{self.cwd}/.")  # noqa: PTH116
        except PermissionError:
            return [f"Lazarus's user may not enter its working directory {self.cwd}"]
        except OSError:
            return [f"its working directory {self.cwd} does not exist"]
        path = process.child_environment(self.env).get("PATH")
        programs = [command[0] for command in commands if command]
        return [
            f"{program} is not found or not executable"
            for program in programs
            if not shutil.which(self.cwd / program if os.sep in program else program, path=path)
        ]

    def environment(self, job: Job) -> dict[str, str]:
        """Event values reach a command only as data, in its environment."""
        facts = {
            "TARGET": self.name,
            "INSTANCE": job.instance,
            "ACTION": job.action,
            "INCIDENT": job.incident_id,
            "ATTEMPT": job.attempt_id,
            "ERROR_TYPE": job.event.type.value,
            "MESSAGE": job.event.message[:2000],
            **{f"PARAM_{name.upper()}": value for name, value in job.parameters.items()},
        }
        data = {f"LAZARUS_{name}": value.replace("\0", " ") for name, value in facts.items()}
        return process.child_environment(self.env | data)

    def run(self, job: Job, argv: Sequence[str], stdin: bytes = b"") -> str:
        """Run one of the operator's commands, and say so. What it leaves running outlives us."""
        done = process.run(
            argv,
            timeout=(job.step.timeout or self.timeout).total_seconds(),
            cwd=self.cwd,
            env=self.environment(job),
            stdin=stdin,
            log=job.log,
            on_start=job.on_command,
        )
        if job.on_output and done.stdout:
            kept = logs.whole_lines(done.stdout)
            cut = f"(What it printed earlier is in {job.log}.)\n" if kept != done.stdout else ""
            job.on_output(cut + kept)
        if not done.ok:
            raise HealError(f"`{shlex.join(argv)}` {done.summary(' | ')}")
        return f"ran `{shlex.join(argv)}`"

    def prove(self, look: Callable[[], Reading]) -> Reading:
        """Wait up to `readyWithin` for the fault to go, then see that it stays gone."""
        began, pause, allowed = time.monotonic(), 0.02, self.ready_within
        while (reading := look()).fault is Fault.PRESENT or reading.wait:
            if reading.final:
                return reading
            limit = self.longest_boot() if reading.wait else self.ready_within
            allowed = max(allowed, limit)
            if (left := began + limit.total_seconds() - time.monotonic()) <= 0:
                said = f"after {spell(allowed)}, {reading.evidence}"
                return reading if reading.wait else Reading.present(said)
            time.sleep(min(pause, left))
            pause = min(pause * 1.15, 1.0)
        if reading.fault is not Fault.GONE or not self.proof.stays_up:
            return reading
        deadline = time.monotonic() + self.proof.stays_up.total_seconds()
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(0.25, left))
            if (reading := look()).fault is Fault.PRESENT:
                return Reading.present(f"it came up but did not stay up: {reading.evidence}")
        return Reading(reading.fault, f"{reading.evidence} for {spell(self.proof.stays_up)}")
