"""Printing, such that users' text stays text in a terminal."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import cache
from textwrap import fill
from typing import TYPE_CHECKING, Any

from lazarus_tasks.model.text import plain as plain

if TYPE_CHECKING:
    from rich.console import Console

STYLES = {
    **dict.fromkeys(("RESOLVED", "COMPLETED", "verified", "healthy", "CLOSED", "ok"), "green"),
    **dict.fromkeys(("HEALING", "RUNNING", "PENDING"), "cyan"),
    **dict.fromkeys(("AWAITING_APPROVAL", "unverified", "degraded", "HALF_OPEN"), "yellow"),
    **dict.fromkeys(("ESCALATED", "FAILED", "failed", "unhealthy", "OPEN"), "red"),
}


@cache
def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    width = 200 if piped else None
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(text: object = "", style: str | None = None) -> None:
    console().print(plain(text), style=style, soft_wrap=True)


def say_hanging(head: str, text: str, style: str | None = None) -> None:
    """Long text wraps under itself, not under the head."""
    indent = " " * len(head)
    say(fill(plain(text), console().width, initial_indent=head, subsequent_indent=indent), style)


def complain(text: object) -> None:
    console(stderr=True).print(plain(text), style="red", soft_wrap=True)


def when(moment: str) -> str:
    """An ISO time as `5m ago` or `in 20s`."""
    from lazarus_tasks.model.base import spell, utcnow

    gap = timedelta(
        seconds=round((datetime.fromisoformat(moment).astimezone() - utcnow()).total_seconds())
    )
    return "now" if not gap else f"in {spell(gap)}" if gap > timedelta(0) else f"{spell(-gap)} ago"


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str))


def print_next(page: Any) -> None:
    if page["next"]:
        say(f"There are more: add --after {page['next']}")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Only the last column wraps, so that ids can always be copied whole."""
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, header_style="bold", pad_edge=False)
    for heading in headings[:-1]:
        table.add_column(heading, no_wrap=True)
    table.add_column(headings[-1], overflow="fold", min_width=10)
    for row in rows:
        cells = ("" if cell is None else plain(cell) for cell in row)
        table.add_row(*(Text(cell, style=STYLES.get(cell, "")) for cell in cells))
    with console().capture() as drawn:
        console().print(table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()))


def status_of(incident: Any) -> str:
    """A bare ACK would read as if a colleague had taken it."""
    reason = {"planned": "remedy planned"}.get(incident.get("reason"), incident.get("reason"))
    return f"ACK ({reason})" if incident["status"] == "ACK" and reason else str(incident["status"])


def outcome_of(attempt: Any) -> str | None:
    """Of an attempt or an action. The API calls a declined one `failed`."""
    return "declined" if attempt.get("declined") else attempt["outcome"]
