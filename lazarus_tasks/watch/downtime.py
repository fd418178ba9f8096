"""When a part of Lazarus has been down for long enough to tell a person."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from lazarus_tasks.model.base import spell

# Longer than a restart takes.
_PATIENCE = timedelta(seconds=10)
_WHILE_STARTING = timedelta(seconds=60)


class News(NamedTuple):
    part: str
    down: bool
    body: str

    @property
    def title(self) -> str:
        return f"Lazarus's {self.part} is {'down' if self.down else 'back'}"


@dataclass
class Downtime:
    started: datetime
    _seen_up: set[str] = field(default_factory=set)
    _down_since: dict[str, datetime] = field(default_factory=dict)
    _told: set[str] = field(default_factory=set)

    def inherit(self, told: set[str]) -> None:
        """Whoever has paged for these may be gone, and still owe the all-clear."""
        self._told |= told

    def see(self, problems: Mapping[str, str | None], now: datetime) -> list[News]:
        """A part that is well has None; one that is left out is unknown."""
        news = []
        for part in self._down_since.keys() - problems.keys() - self._told:
            del self._down_since[part]
        for part, problem in problems.items():
            if problem is None:
                self._seen_up.add(part)
                since = self._down_since.pop(part, None)
                if part in self._told:
                    self._told.remove(part)
                    body = f"Down for {spell(now - since)}." if since else "It is working again."
                    news.append(News(part, False, body))
                continue
            lasting = now - self._down_since.setdefault(part, now) >= _PATIENCE
            starting = part not in self._seen_up and now - self.started < _WHILE_STARTING
            if lasting and not starting and part not in self._told:
                self._told.add(part)
                news.append(News(part, True, problem))
        return news
