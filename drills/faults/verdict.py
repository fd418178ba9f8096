"""What a drill found."""

import statistics
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class Verdict:
    # By the promise's number. 0 is the drill's own failure.
    breaches: list[tuple[int, str]] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)
    figures: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, list[float]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    def broken(self, promise: int, how: str) -> None:
        self.breaches.append((promise, how))
        print(f"Promise {promise}: {how}", file=sys.stderr, flush=True)

    def took(self, what: str, seconds: float) -> None:
        self.seconds.setdefault(what, []).append(seconds)

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        """A thread that fails unseen would leave its checks out, and the drill green."""
        try:
            yield
        except Exception:
            self.broken(0, traceback.format_exc(limit=8, chain=False))

    def __str__(self) -> str:
        lines = [f"{self.faults.total()} faults:"]
        lines += [f"{count:7,}  {kind}" for kind, count in self.faults.most_common()]
        lines += ["Counted:", *(f"{n:7,}  {what}" for what, n in sorted(self.figures.items()))]
        lines += ["Seconds, median and worst:"]
        for what, times in self.seconds.items():
            middle = statistics.median(times)
            lines.append(f"{middle:7.1f} {max(times):5.1f}  {what} ({len(times)} times)")
        lines += self.remarks
        for promise, how in self.breaches:
            lines.append(f"BROKEN, promise {promise}: {how}" if promise else f"FAILED: {how}")
        return "\n".join([*lines, *([] if self.breaches else ["All four promises held."])])
