"""The result, as Markdown."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from drills.stack.case import Case, Due
from drills.stack.kinds import KINDS
from drills.stack.ledger import Line
from drills.stack.verdict import Criterion, needless, went_well


def by_kind(cases: list[Case], effects: list[Line]) -> str:
    touched = Counter(case.kind.name for _, case in needless(cases, effects) if case)
    rows = []
    for kind in sorted(KINDS.values(), key=lambda kind: list(Due).index(kind.due)):
        if not (own := [case for case in cases if case.kind is kind]):
            continue
        cured = kind.due in (Due.AUTO, Due.GUARDED)
        seconds = [s for c in own if (s := c.healed_after if cured else c.paged_after) is not None]
        times = [f"{fmean(seconds):.1f}", f"{max(seconds):.1f}"] if seconds else ["", ""]
        well = f"{sum(map(went_well, own))} {'healed' if cured else 'paged'}"
        outcome = "" if kind.due is Due.NOTHING else well
        rows.append([kind.name, kind.due, len(own), outcome, *times, touched[kind.name]])
    return _table(
        ["Kind", "Due", "Cases", "Outcome", "Mean s", "Worst s", "Needless effects"], rows
    )


def by_criterion(criteria: list[Criterion]) -> str:
    rows = [[c.name, c.goal, c.result, "met" if c.met else "MISSED"] for c in criteria]
    details = "".join(f"\n- {detail}" for c in criteria for detail in c.details)
    return f"{_table(['Criterion', 'Target', 'Result', ''], rows)}\n{details}".strip()


def _table(head: list[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])
