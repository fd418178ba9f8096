"""When the course of a figure is a fault. A level of 1 is the limit."""

from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise

from lazarus_tasks.healers.limits import LEAK_FROM

_SHORTEST_LEAK = 30.0
_PARTS = 4
_MOST_SAMPLES = 2000


@dataclass
class Course:
    # Seconds and levels. Older ones are thinned, so that a slow leak is seen too.
    _samples: deque[tuple[float, float]] = field(default_factory=deque)
    _over_since: float | None = None

    def add(self, at: float, level: float) -> None:
        self._samples.append((at, level))
        if len(self._samples) > _MOST_SAMPLES:
            samples, half = list(self._samples), _MOST_SAMPLES // 2
            self._samples = deque(samples[:half:2] + samples[half:])
        if level <= 1:
            self._over_since = None
        elif self._over_since is None:
            self._over_since = at

    def stays_over(self, seconds: float) -> bool:
        return self._over_since is not None and self._samples[-1][0] - self._over_since >= seconds

    def is_falling(self, seconds: float) -> bool:
        """Lower than it was that long ago, or at the sample before."""
        now, level = self._samples[-1]
        earlier = (was for at, was in reversed(self._samples) if at < now and at <= now - seconds)
        return level < next(earlier, level)

    def leak(self, lasting: float) -> tuple[float, float] | None:
        """For how many seconds it has grown steadily, and in how many it will reach the limit."""
        now, level = self._samples[-1]
        span = max(_SHORTEST_LEAK, 2 * lasting)
        while level >= LEAK_FROM and span <= now - self._samples[0][0]:
            rate = self._steady_rate(now - span, span / _PARTS)
            # It is never projected further than it was seen.
            if rate and (left := (1 - level) / rate) <= span:
                return span, max(left, 0)
            span *= 2
        return None

    def _steady_rate(self, start: float, part: float) -> float | None:
        """By the lowest level of each part, which garbage and bursts of work do not raise."""
        parts: list[list[tuple[float, float]]] = [[] for _ in range(_PARTS)]
        for at, level in self._samples:
            if at >= start:
                parts[min(int((at - start) / part), _PARTS - 1)].append((at, level))
        if not all(parts):
            return None
        floors = [min(level for _, level in samples) for samples in parts]
        starts = [samples[0][0] for samples in parts]
        points = pairwise(zip(starts, floors, strict=True))
        rates = [(after - before) / (end - begin) for (begin, before), (end, after) in points]
        mean = (floors[-1] - floors[0]) / (starts[-1] - starts[0])
        # The last part's floor is its start, so growth may have ended since.
        goes_on = self._samples[-1][1] - floors[-1] >= mean * part / 2
        # What levels off below the limit has slowed by more than this when it comes so near.
        slows = rates[-1] < 0.7 * rates[0]
        return mean if mean > 0 and min(rates) >= mean / 2 and goes_on and not slows else None
