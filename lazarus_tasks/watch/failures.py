"""When failed probes make an outage."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby

_TOGETHER = timedelta(seconds=10)
# One long outage is one run of failures, and a restart adds another.
_RUNS = 3


@dataclass
class Failures:
    in_a_row: int = 0
    # The first failed probe of the present trouble.
    since: datetime | None = None
    # It passes now and then, but fails at least half of its probes.
    intermittent: bool = False
    _recent: deque[bool] = field(default_factory=deque)

    def see(self, failed: bool, at: datetime, fail_after: int, count_scattered: bool) -> None:
        self.in_a_row = self.in_a_row + 1 if failed else 0
        window, calm = max(12, 4 * fail_after), max(6, 2 * fail_after)
        self._recent = deque([*self._recent, failed], window)
        recent = list(self._recent)
        if not count_scattered or not any(recent[-calm:]):
            self.intermittent = False
            self._recent.clear()
        elif 2 * sum(recent) >= window and sum(bad for bad, _ in groupby(recent)) >= _RUNS:
            self.intermittent = True
        self.since = (self.since or at) if failed or self.intermittent else None

    def is_outage(self, fail_after: int) -> bool:
        return self.in_a_row >= (1 if self.intermittent else fail_after)

    def share(self) -> str:
        return f"{sum(self._recent)} of its last {len(self._recent)} probes failed"


def together(since: datetime, everyone: Iterable[datetime]) -> int:
    """How many began to fail at about that time, which hints at one cause behind them all."""
    return sum(abs(other - since) <= _TOGETHER for other in everyone)
