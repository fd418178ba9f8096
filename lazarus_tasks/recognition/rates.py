"""Is an error arriving much faster than it usually does?

Counts fall into ten-second slots. The last five minutes are kept slot by slot, and older slots fade
into a baseline. A likelihood-ratio test compares the two as Poisson counts: unlike a plain z-score,
it stays honest when counts are small or zero.
"""

import math
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from statistics import NormalDist
from typing import Any

from lazarus_tasks.model.enums import Severity
from lazarus_tasks.model.event import Surge
from lazarus_tasks.settings.pipeline import Detection

SLOT_SECONDS = 10
SLOTS_A_MINUTE = 60 // SLOT_SECONDS
RECENT_SLOTS = 5 * SLOTS_A_MINUTE
# A sharp surge shows soonest in the short span, a mild one only in the long.
SPANS = (SLOTS_A_MINUTE, RECENT_SLOTS)
# On a busy key, a few percent more is significant and of no interest.
ONSET_FACTOR = 2.0
ONGOING_FACTOR = 1.5


@dataclass(slots=True)
class _History:
    slot: int
    first_slot: int
    recent: list[int] = field(default_factory=lambda: [0])
    # The baseline: fading sums over the slots that have left `recent`.
    slots: float = 0.0
    events: float = 0.0
    jitter: float = 0.0
    last_folded: int = 0
    surging: bool = False

    def advance(self, slot: int, memory: float) -> None:
        gap = slot - self.slot
        if gap <= 0:
            return
        self.slot = slot
        # One empty slot is folded like any other, so that the step down to silence is seen.
        kept = min(gap, RECENT_SLOTS + 1)
        self.recent = self.recent + [0] * kept
        fade = math.exp(-1 / memory)
        for count in self.recent[:-RECENT_SLOTS]:
            self.slots = self.slots * fade + 1
            self.events = self.events * fade + count
            self.jitter = self.jitter * fade + (count - self.last_folded) ** 2 / 2
            self.last_folded = count
        self.recent = self.recent[-RECENT_SLOTS:]
        faded = fade ** (gap - kept)
        self.slots = self.slots * faded + (1 - faded) / (1 - fade)
        self.events *= faded
        self.jitter *= faded
        if gap >= RECENT_SLOTS:
            self.surging = False

    def z_score(self, count: int, span: int) -> float:
        # We look only when an event arrives, so that event is no evidence.
        count -= 1
        if count * self.slots <= self.events * span:
            return 0.0
        pooled = (count + self.events) / (span + self.slots)
        deviance = count * math.log(count / (pooled * span))
        if self.events > 1e-9:
            deviance += self.events * math.log(self.events / (pooled * self.slots))
        # Errors that come in clumps vary more than Poisson counts. Differences between
        # neighbouring slots measure that, and a change of level hardly moves them.
        clumping = max(1.0, self.jitter / (self.events + 1))
        return math.sqrt(max(0.0, 2 * deviance / clumping))


@lru_cache(maxsize=16)
def _threshold(sensitivity: float, looks: float) -> float:
    """The z-score for one look, so that a whole baseline window is as strict as `sensitivity`."""
    chance = math.erfc(sensitivity / math.sqrt(2)) / 2 / looks
    return -NormalDist().inv_cdf(chance) if chance else sensitivity


def observe(
    state: dict[str, Any] | None, count: int, now: datetime, detection: Detection
) -> tuple[dict[str, Any], Surge | None]:
    """Count a batch of one component and type. `state` is left as it was."""
    slot = int(now.timestamp() // SLOT_SECONDS)
    memory = max(1.0, detection.baseline_window.total_seconds() / SLOT_SECONDS)
    history = _History(**state) if state else _History(slot, first_slot=slot)
    history.advance(slot, memory)
    history.recent = [*history.recent[:-1], history.recent[-1] + count]
    surge = _surge(history, detection, _threshold(detection.sensitivity, memory * len(SPANS)))
    history.surging = surge is not None
    return {name: getattr(history, name) for name in _History.__slots__}, surge


def _surge(history: _History, detection: Detection, threshold: float) -> Surge | None:
    if not history.slots or history.slot - history.first_slot < (
        detection.min_samples * SLOTS_A_MINUTE
    ):
        return None
    usual = history.events / history.slots
    # It takes less to stay in a surge than to start one, so that it is announced once.
    factor, least, needed = (
        (ONGOING_FACTOR, 1, 0.0)
        if history.surging
        else (ONSET_FACTOR, detection.min_samples, threshold)
    )
    # While the baseline catches up with a lasting rise, a busy minute is not a new surge.
    earlier = sum(history.recent[:-SLOTS_A_MINUTE]) / (RECENT_SLOTS - SLOTS_A_MINUTE)
    level = dict.fromkeys(SPANS, usual)
    if not history.surging:
        level[SLOTS_A_MINUTE] = max(usual, earlier)
    z_score, rate = max(
        (
            (history.z_score(count, span), count / span)
            for span in SPANS
            if (count := sum(history.recent[-span:])) >= max(least, factor * level[span] * span)
        ),
        default=(0.0, 0.0),
    )
    if z_score <= needed:
        return None
    return Surge(
        z_score=round(z_score, 2),
        current_rate=round(rate * SLOTS_A_MINUTE, 2),
        baseline_rate=round(usual * SLOTS_A_MINUTE, 2),
        severity=_severity(z_score / threshold),
        onset=not history.surging,
    )


def _severity(times_threshold: float) -> Severity:
    if times_threshold >= 4:
        return Severity.CRITICAL
    return Severity.ERROR if times_threshold >= 2 else Severity.WARN
