"""The rows, their targets, and the tables. A ratio is taken within each round."""

import statistics
from collections import defaultdict
from dataclasses import dataclass

from bench.kit.tables import number, show, spread
from bench.peers.round import Round

AM, BARE = "Alertmanager", "bare Celery"


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    # For the ratio to the peer's figure, or for Lazarus's own where there is no peer.
    target: str
    peer: str = ""
    peer_row: str = ""

    def met_by(self, value: float) -> bool:
        bound = float(self.target[2:].replace(",", ""))
        return value >= bound if self.target[0] == "≥" else value <= bound


ROWS = (
    Row("lists", "Storm of 20 errors, lists of 100, events/s", "≥ 2", AM),
    Row("varied", "The same, each with its own ids and numbers", "≥ 0.7", AM, "lists"),
    Row("single", "Storm, one event a request", "≥ 0.35", AM),
    Row("distinct", "All different, lists of 100 (the peer singly)", "≥ 1", AM),
    Row("tasks", "Backlog of single `send_task` messages", "≥ 4", BARE),
    Row("task-lists", "The same in lists of 100 (the peer singly)", "≥ 10", BARE, "tasks"),
    Row("idle", "Report to remedy, idle, median ms", "≤ 2", BARE),
    Row(
        "amid-single p99", "The same in a storm of single events, p99", "≤ 1", "Alerta", "amid p99"
    ),
    Row("amid-lists p99", "The same in a storm of lists, p99", "≤ 1", "Alerta", "amid p99"),
    Row("killed", "Service killed, until it answers, median ms", "≤ 0.6", "Monit"),
    Row("hung", "Service hung, until it answers, median ms", "≤ 0.6", "Monit"),
    Row("lists", "Duplicates in lists of 100, events/s", "≥ 5,000"),
    Row("idle", "Report to restart command, idle, median ms", "≤ 100"),
    Row("memory", "Memory at rest, MiB (PSS)", "≤ 400"),
    Row("cpu", "CPU at rest with 100 targets watched, % of a core", "≤ 2"),
    Row("ready", "`lazarus up` until ready, s", "≤ 8"),
    Row("help", "`lazarus --help`, s", "≤ 0.3"),
)


def report(rounds: list[Round]) -> None:
    figures: dict[tuple[str, str], list[float]] = defaultdict(list)
    for each in rounds:
        for key, figure in each.figures.items():
            figures[key].append(figure)
    lines, shown = [], set()
    for row in ROWS:
        own, other = (row.name, "Lazarus"), (row.peer_row or row.name, row.peer)
        pairs = [each.figures for each in rounds if {own, other} <= each.figures.keys()]
        if own not in figures or (row.peer and not pairs):
            continue
        shown |= {own, other}
        judged, beside = figures[own], ["", ""]
        if row.peer:
            judged = [pair[own] / pair[other] for pair in pairs]
            beside = [f"{row.peer} {spread(figures[other])}", spread(judged)]
        verdict = "met" if row.met_by(statistics.median(judged)) else "**missed**"
        lines.append([row.title, spread(figures[own]), *beside, row.target, verdict])
    show(["Work", "Lazarus", "Peer", "Ratio", "Target", ""], lines)
    others = ([*key, spread(values)] for key, values in sorted(figures.items()) if key not in shown)
    show(["Also measured", "Who", "Figure"], others)
    if costs := rounds[0].costs:
        parts = sorted({part for cost in costs.values() for part in cost})
        show(
            ["CPU µs an event (at rest: a probe)", *parts],
            ([row, *(_cost(rounds, row, part) for part in parts)] for row in costs),
        )


def _cost(rounds: list[Round], row: str, part: str) -> str:
    return number(statistics.median(each.costs[row][part] for each in rounds if row in each.costs))
