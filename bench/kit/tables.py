"""Figures as Markdown tables."""

import statistics
from collections.abc import Iterable, Sequence


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def spread(values: Sequence[float]) -> str:
    """The median, then the least and the most."""
    middle = number(statistics.median(values))
    return f"{middle} ({number(min(values))}–{number(max(values))})" if values[1:] else middle


def show(head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)
