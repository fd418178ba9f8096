"""Tell a process that is still starting from one that has failed. Every worker reads the notes."""

import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from lazarus_tasks.healers.managers.memory import note, recall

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


def _written(file: Path) -> float:
    try:
        return file.stat().st_mtime
    except OSError:
        return 0.0
