"""Measure a target against its `limits`."""

import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import psutil

from lazarus_tasks import process
from lazarus_tasks.healers import figures, gauges
from lazarus_tasks.healers.gauges import Measure
from lazarus_tasks.healers.reading import Fault, Reading
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.enums import ActionType, ErrorType
from lazarus_tasks.model.event import Event

if TYPE_CHECKING:
    from lazarus_tasks.healers.base import Healer
    from lazarus_tasks.healers.managers.base import Usage

ON_PROCESSES = ("memory", "cpu", "openFiles")
# Below this share of its limit, a figure that grows may only be a cache that is warming.
LEAK_FROM = 0.8
_TYPES = {
    "memory": ErrorType.MEMORY_EXHAUSTED,
    "cpu": ErrorType.RESOURCE_EXHAUSTED,
    "openFiles": ErrorType.RESOURCE_EXHAUSTED,
    "disk": ErrorType.DISK_FULL,
    "certificate": ErrorType.CERTIFICATE_EXPIRED,
    "fileAge": ErrorType.SERVICE_HUNG,
    "queue": ErrorType.QUEUE_STALLED,
}
# These see all of their fault. A heap can be full, or threads run out, within the other limits.
_CONCLUSIVE = ("disk", "certificate")
_BETWEEN_SAMPLES = 1.0
_NO_PROCESS = "no process of the target runs on this host"
T = TypeVar("T")


def type_of(target: "Healer", name: str) -> ErrorType:
    if name == "fileAge" and ActionType.RESTART_SERVICE not in target.actions():
        return ErrorType.JOB_MISSED
    return _TYPES[name]


class Meter:
    """One look at a target. Given the look before, it need not wait to measure the CPU."""

    def __init__(self, target: "Healer", state_dir: Path, before: "Meter | None" = None) -> None:
        assert target.limits
        self._target, self._limits, self._state_dir = target, target.limits, state_dir
        self._earlier_cpu = before._cpu if before else None
        self._cpu: tuple[psutil.Process | None, float, float] | None = None
        # The process that was measured, if one was.
        self.root: psutil.Process | None = None

    @cached_property
    def _tree(self) -> list[psutil.Process]:
        tree = self._target.processes(self._state_dir)
        self.root = tree[0] if tree else None
        return tree

    def measure(self, name: str) -> Measure:
        limits = self._limits
        ways: dict[str, Callable[[], Measure]] = {
            "memory": self._memory,
            "cpu": self._cpu_use,
            "openFiles": self._open_files,
            "disk": lambda: gauges.worst_of(gauges.disk, limits.disk),
            "certificate": lambda: gauges.worst_of(gauges.certificate, limits.certificate),
            "fileAge": lambda: gauges.worst_of(gauges.file_age, limits.file_age),
            "queue": self._queue,
        }
        try:
            return ways[name]()
        except gauges.NotMeasuredYet as error:
            return Measure(Reading.leave_alone(str(error)))
        except psutil.AccessDenied as error:
            why = f"Lazarus's user may not inspect pid {error.pid}"
        except LazarusError as error:
            why = str(error)
        return Measure(Reading.cannot_tell(f"limits.{name} cannot be measured: {why}"))

    def _usage(self) -> "Usage":
        """The manager's figures, for a target whose processes are not this machine's."""
        if usage := self._target.usage():
            return usage
        raise gauges.Unmeasurable(_NO_PROCESS)

    def _memory(self) -> Measure:
        limit = _known(self._limits.memory)
        if self._tree:
            used, whole = figures.memory(self._tree), None
        else:
            used, whole = _known((usage := self._usage()).memory), usage.memory_limit
        if limit.is_percent and self._tree:
            own = self._target.usage()
            whole = (own and own.memory_limit) or psutil.virtual_memory().total
        level = used / limit.of(_known(whole) if limit.is_percent else 0)
        return _against(level, f"it uses {figures.megabytes(used)} of memory", limit)

    def _cpu_use(self) -> Measure:
        limit = _known(self._limits.cpu)
        cores = None if self._tree else self._usage().cpu_cores
        if cores is None:
            earlier = self._earlier_cpu
            if earlier is None or earlier[0] != self.root:
                earlier = self._sample_cpu()
                time.sleep(_BETWEEN_SAMPLES)
            self._cpu = _, at, seconds = self._sample_cpu()
            cores = max(0.0, (seconds - earlier[2]) / (at - earlier[1]))
        return _against(100 * cores / limit.number, f"it uses {cores:.0%} of a CPU core", limit)

    def _sample_cpu(self) -> tuple[psutil.Process | None, float, float]:
        used = figures.cpu_seconds(self._tree) if self._tree else self._usage().cpu_seconds
        return self.root, time.monotonic(), _known(used)

    def _open_files(self) -> Measure:
        limit = _known(self._limits.open_files)
        if not (counts := figures.open_files(self._tree)):
            raise gauges.Unmeasurable(_NO_PROCESS)
        if not limit.is_percent:
            total = sum(count for count, _ in counts)
            return _against(total / limit.number, f"it has {total:,} open files", limit)
        if not (
            shares := [(count / limit.of(most), count, most) for count, most in counts if most]
        ):
            raise gauges.Unmeasurable("its own limit is not known here; give a number")
        level, count, most = max(shares)
        return _against(level, f"one of its processes has {count:,} of {most:,} files open", limit)

    def _queue(self) -> Measure:
        limit = _known(self._limits.queue)
        env = process.child_environment(self._target.env)
        depth = gauges.queue_depth(limit, self._target.cwd, env)
        return _against(depth / (limit.max + 0.5), f"its queue holds {depth:,}", f"{limit.max:,}")


def problems(target: "Healer") -> list[str]:
    """Why a limit cannot be measured. A process may rightly be absent now, so those are spared."""
    assert target.limits
    meter = Meter(target, Path())
    found = (meter.measure(n).reading for n in target.limits.names if n not in ON_PROCESSES)
    return [reading.evidence for reading in found if reading.fault is Fault.CANNOT_TELL]


def readings(target: "Healer", state_dir: Path) -> list[Reading]:
    if not target.limits:
        return []
    meter = Meter(target, state_dir)
    return [meter.measure(name).reading for name in target.limits.names]


def judge(target: "Healer", state_dir: Path, event: Event) -> Reading | None:
    """What the limits say about this fault, or None if they cannot see it."""
    assert target.limits
    names = [name for name in target.limits.names if type_of(target, name) is event.type]
    if own := event.detail("limit") in names:
        names = [event.detail("limit")]
    meter = Meter(target, state_dir)
    found = [_now(meter, name, event) for name in names]
    if not found:
        return None
    reading = Reading.worst(found)
    sees = own or names[0] in _CONCLUSIVE
    return reading if reading.fault is Fault.PRESENT or sees else None


def _now(meter: Meter, name: str, event: Event) -> Reading:
    found = meter.measure(name)
    said = found.reading.evidence
    if name == "queue" and found.reading.fault is Fault.PRESENT:
        time.sleep(_BETWEEN_SAMPLES)
        later = meter.measure(name)
        if 0 < later.level < found.level:
            return Reading.gone(f"{later.reading.evidence}, and it is draining")
        return later.reading
    leak = event.context.get("leakLevel")
    if isinstance(leak, float) and max(leak, LEAK_FROM) < found.level <= 1:
        return Reading.present(f"{said}, and it is still growing")
    return found.reading


def _known(figure: T | None) -> T:
    if figure is None:
        raise gauges.Unmeasurable("its manager does not keep that figure")
    return figure


def _against(level: float, said: str, limit: object) -> Measure:
    return gauges.at_level(level, f"{said} (the limit is {limit})")
