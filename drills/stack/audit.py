"""The fifth criterion: Lazarus's history and report, held against what the observer saw."""

from collections import Counter
from datetime import datetime
from statistics import fmean
from typing import Any

from drills.stack.case import Case, Due
from drills.stack.ledger import Line
from drills.stack.verdict import Criterion, auto_seconds, went_well

Json = dict[str, Any]
# Stored times are cut to the millisecond.
_ROUNDING = 0.002
# The actions that can cause an effect, besides the one of its own name.
_CAUSES = {
    "PAGE_LOAD": ("CDP_RECONNECT", "SESSION_RESTORE"),
    "CDP_RECONNECT": ("CHROME_RESPAWN", "SESSION_RESTORE"),
}
# These leave no line, one or several for each attempt, so their counts cannot be compared.
_UNCOUNTABLE = {"PAGE_LOAD", "CDP_RECONNECT", "SESSION_RESTORE", "REPAIR_SCRIPT"}


def audit(cases: list[Case], effects: list[Line], history: list[Json], report: Json) -> Criterion:
    unrecorded = [e for e in effects if not any(_caused(attempt, e) for attempt in history)]
    unseen = [
        attempt
        for attempt in history
        if attempt["outcome"] == "verified"
        and not any(_caused(attempt, effect) for effect in effects)
        and not any(_gave_cookies_back(attempt, case) for case in cases)
    ]
    differences = _differences(cases, effects, report)
    details = [
        *(f"{e.what} on {e.target} has no record" for e in unrecorded),
        *(f"{a['actionType']} on {a['target']} is recorded, but was not seen" for a in unseen),
        *differences,
    ]
    recorded = f"{len(effects) - len(unrecorded)} of {len(effects)}"
    return Criterion(
        "Effects that have a history record",
        "all; `report` agrees",
        f"{recorded}; `report` {'disagrees' if differences else 'agrees'}",
        not details,
        details,
    )


def _caused(attempt: Json, effect: Line) -> bool:
    causes = (effect.what, *_CAUSES.get(effect.what, ()))
    if attempt["target"] != effect.target or attempt["actionType"] not in causes:
        return False
    if not (attempt.get("appliedAt") and attempt.get("completedAt")):
        return False
    first, last = (datetime.fromisoformat(attempt[key]) for key in ("appliedAt", "completedAt"))
    return first.timestamp() - _ROUNDING <= effect.at <= last.timestamp() + _ROUNDING


def _gave_cookies_back(attempt: Json, case: Case) -> bool:
    """No tab is loaded for that, so it leaves no line. The observer sees the login work again."""
    if (attempt["actionType"], case.kind.name) != ("SESSION_RESTORE", "cookies-lost"):
        return False
    if case.healed_after is None or attempt["target"] not in case.targets:
        return False
    applied = datetime.fromisoformat(attempt["appliedAt"]).timestamp()
    return case.began <= applied <= case.began + case.healed_after


def _differences(cases: list[Case], effects: list[Line], report: Json) -> list[str]:
    value = {row["id"]: row["value"] for row in report["criteria"]}
    seen = Counter(effect.what for effect in effects)
    told = Counter({row["action"]: row["attempts"] for row in report["actions"]})
    insane = [went_well(case) for case in cases if case.kind.due is Due.INSANITY]
    pairs = {
        "faults healed with no person": (
            report["recovery"]["autoRecovered"],
            sum(case.healed_after is not None for case in cases),
        ),
        "the share of insanity escalated": (
            value["insanityEscalated"],
            round(fmean(insane), 4) if insane else None,
        ),
        **{action: (told[action], seen[action]) for action in {*seen, *told} - _UNCOUNTABLE},
    }
    # Its clock starts at the first report, which comes after the fault.
    mean, seconds = value["meanSecondsToHeal"], auto_seconds(cases)
    if mean and seconds and mean > fmean(seconds) + 1:
        pairs["the mean time to heal"] = (mean, round(fmean(seconds), 2))
    return [
        f"{what}: `report` says {theirs}, the observer {ours}"
        for what, (theirs, ours) in pairs.items()
        if theirs != ours
    ]
