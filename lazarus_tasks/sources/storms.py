"""Which faults are coming again and again, as one process sees it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from lazarus_tasks.model.base import ulid
from lazarus_tasks.model.enums import Priority

_CALM, _REMEMBERED = 3, 2048
# Under a second, so that a target watched every second is no storm.
_BREAK = timedelta(milliseconds=900)


@dataclass(slots=True)
class Streak:
    last: datetime
    length: int = 0
    # Redis keeps each id for minutes, so a storm's reports share one for a moment.
    id: str = ""
    shared_since: datetime | None = None
    # While they do: what their sample was made from, and the sample as it is stored.
    sample: tuple[object, bytes] | None = None

    @property
    def rages(self) -> bool:
        """Has it come several times, each hard upon the last?"""
        return self.length > _CALM


class Storms:
    def __init__(self) -> None:
        self._streaks: dict[tuple[str, Priority], Streak] = {}

    def see(self, fault: tuple[str, Priority], now: datetime) -> Streak:
        streak = self._streaks.get(fault)
        if streak is None or now - streak.last >= _BREAK:
            if len(self._streaks) >= _REMEMBERED:
                self._streaks.clear()
            streak = self._streaks[fault] = Streak(now)
        streak.last, streak.length = now, streak.length + 1
        if streak.shared_since is None or now - streak.shared_since >= _BREAK:
            streak.id, streak.sample = ulid(), None
            streak.shared_since = now if streak.rages else None
        return streak
