"""What one round is asked for, and what it found."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path

from bench.kit.lazarus import Worked


@dataclass
class Round:
    folder: Path
    rows: set[str]
    seconds: int
    # By row and contestant.
    figures: dict[tuple[str, str], float] = field(default_factory=dict)
    costs: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def trials(self) -> int:
        return 8 * self.seconds

    def wants(self, *rows: str) -> bool:
        return not self.rows.isdisjoint(rows)

    def faults(self, row: str) -> list[str]:
        return [f"new-{row}-{n}" for n in range(self.trials)]

    def note(self, row: str, who: str, figure: float) -> None:
        self.figures[row, who] = figure

    def note_work(self, row: str, worked: Worked) -> None:
        self.figures[row, "Lazarus"], self.costs[row] = worked.rate, worked.cost

    def note_delays(self, row: str, who: str, delays: list[float]) -> None:
        """Of fewer than a hundred trials, the 99th percentile is the slowest."""
        self.note(row, who, statistics.median(delays))
        self.note(f"{row} p99", who, sorted(delays)[len(delays) * 99 // 100])
