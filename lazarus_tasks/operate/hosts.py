"""The machines that probe and heal targets of their own."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from lazarus_tasks.operate import targets
from lazarus_tasks.stages.base import Services

Json = dict[str, Any]
_ORDER = ("down", "never seen", "up")


def listing(services: Services) -> list[Json]:
    """Those that are declared or alive, the absent ones first."""
    presence, survey = services.store.presence, targets.Survey(services)
    alive: dict[str, list[Json]] = defaultdict(list)
    for member in presence.members():
        if member.get("host"):
            alive[member["host"]].append(member)
    rows: dict[str, list[Json]] = defaultdict(list)
    for name in survey.names:
        if (target := survey.settings.target(name)) and target.host:
            rows[target.host].append(survey.row(name))
    seen = presence.hosts_last_seen()
    names = {*alive, *rows, *survey.settings.hosts}
    hosts = [
        _host(name, alive[name], rows[name], seen.get(name))
        | {"via": "token" if name in survey.settings.hosts else "worker"}
        for name in names
    ]
    return sorted(hosts, key=lambda host: (_ORDER.index(host["state"]), host["name"]))


def _host(name: str, members: list[Json], rows: list[Json], seen: datetime | None) -> Json:
    since = min((member["since"] for member in members), default=None)
    return {
        "name": name,
        "state": "up" if members else "down" if seen else "never seen",
        "lastSeen": seen,
        "upSince": since and datetime.fromtimestamp(since, UTC),
        "processes": [member["name"] for member in members],
        "version": next(filter(None, (member.get("version") for member in members)), None),
        "mismatches": [said for member in members for said in member.get("mismatches", ())],
        "targets": len(rows),
        "targetsInTrouble": sum(map(targets.is_in_trouble, rows)),
    }
