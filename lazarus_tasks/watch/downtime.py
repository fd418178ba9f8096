"""When a part of Lazarus has been down for long enough to tell a person."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from lazarus_tasks.model.base import spell

# Longer than a restart takes.
_PATIENCE = timedelta(seconds=10)
_WHILE_STARTING = timedelta(seconds=60)


@dataclass
class Downtime:
    started: datetime
    _seen_up: set[str] = field(default_factory=set)
    _down_since: dict[str, datetime] = field(default_factory=dict)
    _told: set[str] = field(default_factory=set)

    def see(self, problems: Mapping[str, str | None], now: datetime) -> list[tuple[str, str]]:
        """Titles and bodies. A part that is well has None; one that is left out is unknown."""
        news = []
        for part in self._down_since.keys() - problems.keys() - self._told:
            del self._down_since[part]
        for part, problem in problems.items():
            if problem is None:
                self._seen_up.add(part)
                since = self._down_since.pop(part, now)
                if part in self._told:
                    self._told.remove(part)
                    news.append((f"Lazarus's {part} is back", f"Down for {spell(now - since)}."))
                continue
            lasting = now - self._down_since.setdefault(part, now) >= _PATIENCE
            starting = part not in self._seen_up and now - self.started < _WHILE_STARTING
            if lasting and not starting and part not in self._told:
                self._told.add(part)
                news.append((f"Lazarus's {part} is down", problem))
        return news
