"""Tell a process that is still starting from one that has failed. Every worker reads the notes."""

import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from lazarus_tasks.healers import figures, processes
from lazarus_tasks.healers.managers.base import ManagerError
from lazarus_tasks.healers.managers.memory import note, recall
from lazarus_tasks.healers.reading import Fault, Reading
from lazarus_tasks.model.base import spell

if TYPE_CHECKING:
    from lazarus_tasks.healers.restartable import Restartable

# For one that gives no answer yet, when `readyWithin` is not written. systemd allows the same.
SLOW_BOOT = timedelta(seconds=90)
# More starts than this, with no passed probe between them, are a crash loop.
_MOST_STARTS = 3


class Boots:
    def __init__(self, record: Path) -> None:
        self._well = record.with_suffix(".well")
        self._restarted = record.with_suffix(".restarted")
        self._starts = record.with_suffix(".starts")

    def note_well(self) -> None:
        with suppress(OSError):
            self._well.touch()

    def note_restart(self) -> None:
        with suppress(OSError):
            self._starts.unlink(missing_ok=True)
            self._restarted.touch()

    def has_run(self) -> bool:
        """It has passed a probe, or has been restarted."""
        return self._well.exists() or self._restarted.exists()

    def since_restart(self) -> float:
        return time.time() - _written(self._restarted)

    def is_booting(self, age: float, allowed: timedelta) -> bool:
        """It is young, and has not passed a probe since it started."""
        started, well = time.time() - age, _written(self._well)
        if age >= allowed.total_seconds() or well > started:
            return False
        starts = [at for at in recall(self._starts) or [] if at > well]
        if len(starts) <= _MOST_STARTS and all(abs(at - started) > 0.1 for at in starts):
            note(self._starts, starts := [*starts, started])
        return len(starts) <= _MOST_STARTS


def allow_for(target: "Restartable", reading: Reading, record: Path) -> Reading:
    """The reading as it is, or `leave_alone` if it is only the failure of a boot under way."""
    boots = Boots(record)
    if reading.fault is Fault.GONE:
        boots.note_well()
    slow = reading.silent and target.longest_boot() > target.ready_within
    # A manager's own verdict has already allowed for `readyWithin`.
    if reading.fault is not Fault.PRESENT or (target.manager and not slow):
        return reading
    if target.knows_its_process():
        age = _age(target, record.parent)
    else:
        age = boots.since_restart() if slow else None
    if age is None or (target.manager and age < nearly(target.ready_within)):
        return reading
    if not boots.is_booting(age, target.longest_boot() if slow else target.ready_within):
        return reading
    young = f"it started only {spell(timedelta(seconds=age))} ago"
    return Reading.leave_alone(f"{young}: {reading.evidence}", timedelta(seconds=2))


def nearly(period: timedelta) -> float:
    """In seconds. Managers count uptime in whole seconds, and a restart takes a moment."""
    return period.total_seconds() - 2


def _age(target: "Restartable", state_dir: Path) -> float | None:
    """None unless it runs. A process that is frozen is not starting."""
    with suppress(psutil.Error, ManagerError):
        state = target.manager.state(state_dir) if target.manager else None
        if pid := state.pid if state else target.main_pid(state_dir):
            main = psutil.Process(pid)
            return None if processes.frozen(main) else figures.age(main)
        if state and state.uptime:
            return state.uptime.total_seconds()
    return None


def _written(file: Path) -> float:
    try:
        return file.stat().st_mtime
    except OSError:
        return 0.0
