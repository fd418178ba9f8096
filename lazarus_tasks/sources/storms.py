"""Which faults are coming again and again, as one process sees it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from lazarus_tasks.model.base import ulid
from lazarus_tasks.model.words import Priority

Fault = tuple[str, Priority]
_CALM, _REMEMBERED = 3, 10_000
# Under a second, so that a target watched every second is no storm.
_BREAK = timedelta(milliseconds=900)


@dataclass(slots=True)
class _Streak:
    last: datetime
    length: int = 0
    id: str = ""
    named_at: datetime | None = None


class Storms:
    def __init__(self) -> None:
        self._streaks: dict[Fault, _Streak] = {}

    def see(self, fault: Fault, now: datetime) -> str:
        """An id for these reports. Redis keeps each id for minutes, so a storm's are shared."""
        streak = self._streaks.get(fault)
        if streak is None or now - streak.last >= _BREAK:
            if len(self._streaks) >= _REMEMBERED:
                self._streaks.clear()
            streak = self._streaks[fault] = _Streak(now)
        streak.last, streak.length = now, streak.length + 1
        if streak.length <= _CALM:
            return ulid()
        if streak.named_at is None or now - streak.named_at >= _BREAK:
            streak.id, streak.named_at = ulid(), now
        return streak.id

    def rages(self, fault: Fault) -> bool:
        """Has it come several times, each hard upon the last?"""
        streak = self._streaks.get(fault)
        return streak is not None and streak.length > _CALM
