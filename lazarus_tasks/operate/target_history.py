"""One target in full: what it needs, what needs it, and its checks over time."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from lazarus_tasks.operate import control, targets
from lazarus_tasks.stages.base import Services
from lazarus_tasks.store.checks import RINGS

Json = dict[str, Any]
# By name, the seconds that one bar of a chart stands for.
PERIODS = {"1h": 60, "24h": 1800}


def in_full(services: Services, name: str, period: str) -> Json:
    target, survey = control.declared(services.settings, name), targets.Survey(services)
    checks, step, now = services.store.presence.checks, PERIODS[period], survey.now
    start = now - timedelta(seconds=step * RINGS[step])
    needing = [n for n, other in survey.settings.targets.items() if target.name in other.depends_on]
    latest, history = survey.probes.get(name), []
    if latest and targets.probed_every(target):
        history = spans(checks.probe_changes(name), latest, targets.patience(target), start, now)

    def rows(names: list[str]) -> list[Json]:
        return [brief(row) for row in targets.gravest_first(map(survey.row, names))]

    return survey.row(name) | {
        "parent": target.name if name != target.name else None,
        "dependsOn": rows(target.depends_on),
        "dependents": rows(needing),
        "instances": rows([each for each in survey.names if each.startswith(f"{name}/")]),
        "lastProbe": latest and {key: latest[key] for key in ("at", "fault", "evidence")},
        "period": {"since": start, "until": now, "stepSeconds": step},
        "probeHistory": history,
        "limitHistory": [
            {"at": datetime.fromtimestamp(at, UTC), "peaks": peaks}
            for at, peaks in (checks.peaks(name, step, now) if target.limits else {}).items()
        ],
    }


def brief(row: Json) -> Json:
    return {key: row[key] for key in ("name", "kind", "host", "team", "state", "marks")}


def spans(
    changes: list[Json], latest: Json, patience: timedelta, start: datetime, now: datetime
) -> list[Json]:
    """The stretches in which the probe said one thing. Between them, it did not run."""
    said = {change["at"]: change["evidence"] for change in changes}
    found: list[Json] = []
    for fault, since, last, following in _stretches(changes, latest, now):
        begin, seen = datetime.fromisoformat(since), datetime.fromisoformat(last)
        end = following if following - seen <= patience else seen
        if found and (found[-1]["fault"], found[-1]["until"]) == (fault, begin):
            found[-1]["until"] = end
        elif end >= start:
            span = {"fault": fault, "since": max(begin, start), "until": end}
            found.append(span | {"evidence": said.get(since)})
    return found


def _stretches(
    changes: list[Json], latest: Json, now: datetime
) -> Iterator[tuple[str, str, str, datetime]]:
    """What the probe said, first and last when, and when it next ran."""
    for change in changes:
        if change["wasSince"]:
            following = datetime.fromisoformat(change["at"])
            yield change["was"], change["wasSince"], change["before"], following
    yield latest["fault"], latest.get("since") or latest["at"], latest["at"], now
