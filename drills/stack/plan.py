"""A seeded order of faults and decoys, and as many targets as the default policy needs for it."""

import random
from dataclasses import dataclass, field
from itertools import pairwise

from drills.stack.case import BUDGET, RELAPSE_WINDOW, Case, Due, Kind
from drills.stack.kinds import KINDS
from drills.stack.subject import Subject

# A target is left alone this long after a case: past a relapse window, and past a countdown.
REST = RELAPSE_WINDOW + 6
# Agents' crashes this far apart cannot add up to a cascade.
BETWEEN_CRASHES = 110
_PACE = 1.35


@dataclass
class Slot:
    family: type[Subject]
    number: int
    free_at: float = 0
    spent: int = 0
    had: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return f"{self.family.family}-{self.number}"

    def fits(self, kind: Kind, at: float) -> bool:
        unspoilt = not (kind.once and kind.name in self.had)
        affordable = self.spent + kind.cost <= BUDGET
        return self.family is kind.family and self.free_at <= at and affordable and unspoilt


def plan(faults: int, only: list[str], seed: int) -> tuple[list[Case], list[Slot]]:
    chance, slots, cases = random.Random(seed), list[Slot](), []
    kinds = _mix(faults, only, chance)
    timed = _timed([kind for kind in kinds if not kind.follows], chance)
    echoes = _echoes([kind for kind in kinds if kind.follows], timed, chance)
    for position, (at, kind) in enumerate(timed):
        chosen = [_take(slots, kind, at, chance) for _ in range(kind.targets)]
        cases.append(Case(kind, [slot.name for slot in chosen], at))
        if echo := echoes.get(position):
            cases.append(Case(echo, [chosen[0].name], at))
            chosen[0].free_at += echo.seconds
    return cases, slots


def _mix(faults: int, only: list[str], chance: random.Random) -> list[Kind]:
    """Each kind by its share, with one decoy for two faults; or `faults` of the named kinds."""
    if only:
        named = [KINDS[only[n % len(only)]] for n in range(faults)]
        return named + [KINDS[chance.choice(kind.follows)] for kind in named if kind.follows]
    mix = []
    for decoys, wanted in ((False, faults), (True, faults // 2)):
        shares = [k for k in KINDS.values() if (k.due is Due.NOTHING) == decoys]
        deck = [kind for kind in shares for _ in range(kind.share)]
        mix += deck * (wanted // len(deck)) + chance.sample(deck, wanted % len(deck))
    return mix


def _timed(kinds: list[Kind], chance: random.Random) -> list[tuple[float, Kind]]:
    """An order that keeps agents' crashes apart by itself, or else with pauses."""
    for _ in range(1000):
        chance.shuffle(kinds)
        crashes = [n * _PACE for n, kind in enumerate(kinds) if kind.crashes_agents]
        if all(later - earlier >= BETWEEN_CRASHES for earlier, later in pairwise(crashes)):
            break
    timed, at, next_crash = [], 0.0, 0.0
    for kind in kinds:
        if kind.crashes_agents:
            at = max(at, next_crash)
            next_crash = at + BETWEEN_CRASHES
        timed.append((at, kind))
        at += _PACE
    return timed


def _echoes(
    echoes: list[Kind], timed: list[tuple[float, Kind]], chance: random.Random
) -> dict[int, Kind]:
    found: dict[int, Kind] = {}
    for echo in echoes:
        free = [n for n, (_, k) in enumerate(timed) if k.name in echo.follows and n not in found]
        if free:
            found[chance.choice(free)] = echo
    return found


def _take(slots: list[Slot], kind: Kind, at: float, chance: random.Random) -> Slot:
    if fitting := [slot for slot in slots if slot.fits(kind, at)]:
        slot = chance.choice(fitting)
    else:
        slot = Slot(kind.family, 1 + sum(other.family is kind.family for other in slots))
        slots.append(slot)
    slot.free_at = float("inf") if kind.spoils_target else at + kind.seconds + REST
    slot.spent += kind.cost
    slot.had.add(kind.name)
    return slot
