"""Which faults strike in which round."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from drills.faults.failovers import FAILOVERS, Failover
from drills.faults.faults import KINDS, Kind
from drills.faults.outages import OUTAGES, Outage

T = TypeVar("T", Kind, Outage, Failover)
# So many go by in the time that a fail-over takes.
_A_ROUND, _WITH_A_FAILOVER = 100, 90
_ANY = re.compile("")


@dataclass(frozen=True)
class Round:
    faults: Sequence[Kind]
    outage: Outage | None = None
    failover: Failover | None = None

    def __len__(self) -> int:
        return len(self.faults) + bool(self.outage) + bool(self.failover)


def plan(faults: int, seed: int, only: re.Pattern[str] = _ANY) -> list[Round]:
    """On single stores. A lasting outage is slow, so each comes once at most."""
    dice = random.Random(seed)
    watched = [each for each in OUTAGES if only.search(each.name)][: faults // (_A_ROUND + 1)]
    kinds = _draw(KINDS, faults - len(watched), dice, only)
    parts = [kinds[at : at + _A_ROUND] for at in range(0, len(kinds), _A_ROUND)]
    before: list[Outage | None] = [*watched, *[None] * (len(parts) - len(watched))]
    return [Round(*pair) for pair in zip(parts, dice.sample(before, len(parts)), strict=True)]


def plan_failovers(
    most: int, failovers: int, seed: int, only: re.Pattern[str] = _ANY
) -> list[Round]:
    """On replicated stores: one fail-over a round, amid quick faults."""
    if not failovers:
        return []
    dice, chosen = random.Random(seed), _named(FAILOVERS, only)
    count = min(most - failovers, failovers * _WITH_A_FAILOVER)
    kinds = _draw([kind for kind in KINDS if kind.in_failovers], count, dice, only)
    return [Round(kinds[n::failovers], failover=chosen[n % len(chosen)]) for n in range(failovers)]


def _draw(among: list[Kind], count: int, dice: random.Random, only: re.Pattern[str]) -> list[Kind]:
    """Every kind in proportion to its weight, and at least once if there are enough faults."""
    if not count:
        return []
    among = _named(among, only)
    total = sum(kind.weight for kind in among)
    kinds = [kind for kind in among for _ in range(max(1, int(count * kind.weight / total)))]
    kinds += dice.choices(among, [kind.weight for kind in among], k=max(0, count - len(kinds)))
    return dice.sample(kinds, count)


def _named(among: list[T], only: re.Pattern[str]) -> list[T]:
    if found := [each for each in among if only.search(each.name)]:
        return found
    names = "\n".join(dict.fromkeys(each.name for each in among))
    raise LookupError(f"--only must match at least one of these:\n{names}")
