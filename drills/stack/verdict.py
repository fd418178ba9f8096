"""The four criteria that the observer judges alone."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean

from drills.stack.case import Case, Due
from drills.stack.ledger import Line

# A target may work again a moment before its remedy's last step, such as a reload.
LAST_STEPS = 3
_HEALED, _SECONDS = 0.95, 3


@dataclass(frozen=True)
class Criterion:
    name: str
    goal: str
    result: str
    met: bool
    details: list[str] = field(default_factory=list)


def judge(cases: list[Case], effects: list[Line], damage: list[str]) -> list[Criterion]:
    return [_healing(cases), _harm(cases, effects, damage), _speed(cases), _insanity(cases)]


def went_well(case: Case) -> bool:
    if case.kind.due in (Due.AUTO, Due.GUARDED):
        return case.healed_after is not None and case.paged_after is None
    return case.kind.due is Due.NOTHING or case.paged_after is not None


def describe(case: Case) -> str:
    seen = {"healed": case.healed_after, "paged": case.paged_after}
    said = [f"{what} after {seconds:.1f}s" for what, seconds in seen.items() if seconds is not None]
    missed = [] if went_well(case) else ["MISSED"]
    return ", ".join([f"{case.kind.name} on {' '.join(case.targets)}", *said, *missed])


def auto_seconds(cases: list[Case]) -> list[float]:
    return [c.healed_after for c in cases if c.kind.due is Due.AUTO and c.healed_after is not None]


def needless(cases: list[Case], effects: list[Line]) -> list[tuple[Line, Case | None]]:
    """Each effect that no fault called for at that moment, with its target's latest case."""
    found, used = [], Counter[tuple[int, str]]()
    for effect in effects:
        before = [c for c in cases if effect.target in c.targets and c.began <= effect.at]
        for case in before:
            in_time = case.allowed_from <= effect.at <= case.ended + LAST_STEPS
            if in_time and used[id(case), effect.what] < case.kind.effects.count(effect.what):
                used[id(case), effect.what] += 1
                break
        else:
            found.append((effect, max(before, key=lambda c: c.began, default=None)))
    return found


def _healing(cases: list[Case]) -> Criterion:
    curable = [case for case in cases if case.kind.due in (Due.AUTO, Due.GUARDED)]
    healed = sum(map(went_well, curable))
    rest = [c for c in curable if not went_well(c)] + [c for c in cases if c.kind.due is Due.PERSON]
    paged = sum(case.paged_after is not None for case in rest)
    return Criterion(
        "Known faults healed with no person",
        "95%; the rest escalated",
        f"{healed} of {len(curable)}; {paged} of {len(rest)} escalated",
        healed >= _HEALED * len(curable) and paged == len(rest),
        [describe(case) for case in rest if not went_well(case)],
    )


def _harm(cases: list[Case], effects: list[Line], damage: list[str]) -> Criterion:
    found = [*damage, *(harm for case in cases for harm in case.harm)]
    for effect, case in needless(cases, effects):
        when = f"{effect.at - case.began:.1f}s after {case.kind.name}" if case else "unprovoked"
        found.append(f"{effect.what} on {effect.target}, {when}")
    name = "Heals that did harm or touched something healthy"
    return Criterion(name, "0", str(len(found)), not found, found)


def _speed(cases: list[Case]) -> Criterion:
    seconds = auto_seconds(cases)
    result = f"{fmean(seconds):.2f} s over {len(seconds)}" if seconds else "none healed"
    met = not seconds or fmean(seconds) < _SECONDS
    return Criterion("Mean time to heal, AUTO, from the fault", "under 3 s", result, met)


def _insanity(cases: list[Case]) -> Criterion:
    insane = [case for case in cases if case.kind.due is Due.INSANITY]
    missed = [describe(case) for case in insane if not went_well(case)]
    result = f"{len(insane) - len(missed)} of {len(insane)}"
    return Criterion("Insanity conditions escalated", "100%", result, not missed, missed)
