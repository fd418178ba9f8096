"""What a configuration says about one host, so that the server's and the host's can be compared."""

import hashlib
import json
from typing import Any

from lazarus_tasks.outage import ladders
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target

Outline = dict[str, Any]


def outline_of(settings: Settings, host: str) -> Outline:
    """Of the settings as written. It holds no secret, and nothing about any other host."""
    targets = (target for target in settings.targets.values() if target.host == host)
    return {
        "targets": {target.name: _of_target(settings, target) for target in targets},
        "rules": {r.key: f"{r.manager}: {r.pattern}" for r in settings.discover if r.host == host},
    }


def digest(outline: Outline) -> str:
    return hashlib.sha256(json.dumps(outline, sort_keys=True).encode()).hexdigest()[:16]


def _of_target(settings: Settings, target: Target) -> dict[str, Any]:
    rungs = (
        r for kind in settings.types for r in ladders.usable_rungs(settings, target, kind, None)
    )
    by_name = map(ladders.off_ladder, sorted(ladders.actions_of(target)))
    by_digest = {ladders.digest_of(target, rung): rung for rung in (*rungs, *by_name)}
    return {
        "kind": target.kind,
        "watched": target.watch is not None,
        "cwd": str(target.cwd) if "cwd" in target.model_fields_set else None,
        "plans": {
            key: [ladders.name_of(rung), ", then ".join(ladders.plan_of(settings, target, rung))]
            for key, rung in by_digest.items()
        },
    }


def mismatches(servers: Outline, own: Outline, host: str) -> list[str]:
    """At most one for each target or rule."""
    theirs, ours = servers["targets"], own["targets"]
    found = [
        f"{name} is on {host} in the server's configuration, but the host's does not declare it "
        f"with `host: {host}`. Nothing probes or heals it."
        for name in theirs
        if name not in ours
    ]
    found += [
        f"{name} is on {host} in the host's configuration, but the server's does not declare it "
        f"with `host: {host}`. The host leaves it alone."
        for name in ours
        if name not in theirs
    ]
    for name in filter(ours.__contains__, theirs):
        if difference := _difference(theirs[name], ours[name]):
            found.append(f"{name} differs between the server and {host}: {difference}")
    for side, one, other in (("server", servers, own), ("host", own, servers)):
        found += [
            f"Only the {side}'s configuration has the discovery rule `{rule}` for {host}, as it "
            "is written there. It selects nothing."
            for key, rule in one["rules"].items()
            if key not in other["rules"]
        ]
    return found


def _difference(theirs: dict[str, Any], ours: dict[str, Any]) -> str | None:
    if theirs["kind"] != ours["kind"]:
        return f"its kind is {theirs['kind']} on the server, and {ours['kind']} on the host."
    refuses = "The host refuses that remedy."
    for key, (name, plan) in theirs["plans"].items():
        if key in ours["plans"]:
            continue
        alike = [text for other, text in ours["plans"].values() if other == name]
        if not alike:
            return f"the host has no {name}, which on the server would {plan}. {refuses}"
        if plan not in alike:
            return f"on the server {name} would {plan}, and on the host {alike[0]}. {refuses}"
        if theirs["cwd"] != ours["cwd"]:
            there, here = (each["cwd"] or "not set" for each in (theirs, ours))
            return f"its cwd is {there} on the server, and {here} on the host. {refuses}"
        return (
            f"{name} has another `env` or other options, as when a variable is set on one side "
            f"only. {refuses}"
        )
    if theirs["watched"] and not ours["watched"]:
        return "only the server's configuration has `watch`, so the host does not probe it."
    return None
