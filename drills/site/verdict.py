"""The results as Markdown, and where Lazarus falls short of its mark."""

import re
from dataclasses import dataclass

from drills.site.cases import CASES, Case

_MAY_FAIL = 2


@dataclass
class Result:
    key: str
    began: float
    # Seconds until the site was well again, if it was without a person.
    well_after: float | None
    visits_lost: int
    pages: list[str]
    touched: dict[str, int]
    needless: list[str]


def in_words(case: Case, result: Result) -> str:
    if result.well_after is None:
        said = ["**not healed**"]
    else:
        said = [] if case.is_decoy else [f"{result.well_after:.0f} s"]
    if pages := len(result.pages):
        said.append("1 page" if pages == 1 else f"{pages} pages")
    touched = (
        f"{name} ×{count}" if count > 1 else name for name, count in sorted(result.touched.items())
    )
    said.append(", ".join(touched) or "nothing touched")
    if result.needless:
        said.append(f"**needless: {', '.join(result.needless)}**")
    return "; ".join(said)


def table(cases: list[Case], columns: dict[str, dict[str, Result]]) -> str:
    ordered = sorted(cases, key=lambda case: 99 if case.is_decoy else int(case.key))
    rows = [["#", "Case", *map(str.title, columns)]]
    for case in ordered:
        cells = [in_words(case, column[case.key]) for column in columns.values()]
        rows.append(["Decoy" if case.is_decoy else case.key, case.name, *cells])
    outages = [case.key for case in cases if not case.is_decoy]
    totals = {
        "Healed with no page": lambda c: f"{sum(healed(c[k]) for k in outages)} of {len(outages)}",
        "Pages": lambda c: sum(len(result.pages) for result in c.values()),
        "Needless touches": lambda c: sum(len(result.needless) for result in c.values()),
        "Visits lost in the outages": lambda c: sum(c[key].visits_lost for key in outages),
    }
    rows += [["", name, *(str(of(c)) for c in columns.values())] for name, of in totals.items()]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def healed(result: Result) -> bool:
    return result.well_after is not None and not result.pages


def shortcomings(cases: list[Case], results: dict[str, Result]) -> list[str]:
    found = []
    missed = [case for case in cases if not case.is_decoy and not healed(results[case.key])]
    if len(missed) > (_MAY_FAIL if cases == CASES else 0):
        found.append(f"{len(missed)} outages were not healed without a page")
    for case in cases:
        result = results[case.key]
        if result.needless:
            found.append(f"{case.name}: touched {', '.join(result.needless)}")
        if case in missed or (case.is_decoy and case.blame):
            if len(result.pages) != 1 or not re.search(rf"\b{case.culprit}\b", result.pages[0]):
                found.append(f"{case.name}: one page should name {case.culprit}: {result.pages}")
        elif result.pages or result.well_after is None:
            found.append(f"{case.name}: {in_words(case, result)}: {result.pages}")
    return found
