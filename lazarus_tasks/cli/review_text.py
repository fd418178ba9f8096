"""A replay as Markdown, to paste into a review."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from lazarus_tasks.model.text import short

Json = dict[str, Any]
_MOST_ROWS = 25
_ACTION = ("target", "type", "safety", "result")


def changes(before: Json, after: Json) -> list[Json]:
    old, new = _figures(before), _figures(after)
    return [
        {"what": what, "before": old.get(what, 0), "after": new.get(what, 0)}
        for what in {**old, **new}
        if old.get(what, 0) != new.get(what, 0)
    ]


def markdown(file: str, found: Json) -> str:
    parts = [f"# Replay of {_code(file)} under {_name(found)}", _headline(found)]
    if other := found.get("against"):
        parts.append(f"## What would change under {_name(other)}")
        rows = [(c["what"], f"{c['before']:,}", f"{c['after']:,}") for c in found["changes"]]
        parts.append(_table(("", _name(found), _name(other)), rows) if rows else "Nothing.")
    totals = [(*(t[key] for key in _ACTION), f"{t['count']:,}") for t in found["actionTotals"]]
    parts.append("## What Lazarus would have done")
    headings = ("Target", "Action", "Safety", "It", "Times")
    parts.append(
        _table(headings, totals) if totals else "Nothing: no error had a target with a remedy."
    )
    for title, headings_, rows_ in _sections(found):
        if listed := list(rows_):
            parts += [f"## {title}", _table(headings_, listed)]
    parts += ["## What this assumes", "\n".join(f"- {line}" for line in found["assumptions"])]
    return "\n\n".join(parts)


def _sections(found: Json) -> list[tuple[str, Sequence[str], Iterable[Sequence[object]]]]:
    needing = (a for a in found["actions"] if not a["result"].startswith(("runs", "is only")))
    return [
        (
            "When it would have needed a person",
            ("At", "Target", "Action", "Why"),
            (
                (_time(a["at"]), a["target"] or "", a["type"], _code(a["reasons"][-1]))
                for a in needing
            ),
        ),
        (
            "Surges",
            ("At", "Component", "Type", "A minute", "Usually"),
            (
                (_time(s["at"]), _code(s["component"]), s["type"], *_rates(s))
                for s in found["anomalies"]
            ),
        ),
        (
            "Insanity",
            ("At", "Component", "Finding"),
            ((_time(i["at"]), _code(i["component"]), _code(i["text"])) for i in found["insanity"]),
        ),
        (
            "Commonest faults",
            ("Events", "Incidents", "Component", "Type", "Message"),
            (
                (
                    f"{f['events']:,}",
                    f["incidents"],
                    _code(f["component"]),
                    f["type"],
                    _code(f["message"]),
                )
                for f in found["commonest"]
            ),
        ),
    ]


def _rates(surge: Json) -> tuple[str, str]:
    return f"{surge['currentRate']:,.1f}", f"{surge['baselineRate']:,.1f}"


def _figures(found: Json) -> dict[str, int]:
    figures = {
        "Incidents": found["incidents"],
        "Pages": found["pages"],
        "Ignored": found["ignored"],
    }
    figures |= {"Surges": len(found["anomalies"]), "Insanity findings": len(found["insanity"])}
    for total in found["actionTotals"]:
        on = f" on {total['target']}" if total["target"] else ""
        figures[f"{total['type']}{on} {total['result']}"] = total["count"]
    return figures


def _headline(found: Json) -> str:
    span = f", from {_time(found['from'])} to {_time(found['to'])} UTC" if found["from"] else ""
    text = f"Events: {found['events']:,}{span}. Incidents: {found['incidents']:,}."
    text += f" Pages: {found['pages']:,}."
    if found["untimed"]:
        text += f" With no time, and so given that of the one before: {found['untimed']:,}."
    for key in ("ignored", "unreadable"):
        text += f" {key.capitalize()}: {found[key]:,}." if found[key] else ""
    return text


def _name(found: Json) -> str:
    return _code(found["config"]) if found["config"] else "the defaults"


def _time(moment: Any) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"


def _code(text: str) -> str:
    """In a code span, where no mention, link or tag is one."""
    return "`" + re.sub(r"[`|]", lambda m: "'" if m[0] == "`" else "¦", short(text, 160)) + "`"


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [[str(cell) for cell in row] for row in (headings, *rows[:_MOST_ROWS])]
    widths = [min(40, max(3, *map(len, column))) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = [
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |"
        for row in cells
    ]
    more = len(rows) - _MOST_ROWS
    return "\n".join(lines + ([f"\nAnd {more:,} more; `--json` lists them."] if more > 0 else []))
