"""The states that a target is in. It may be in several, such as down and held."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.outage import Reason
from lazarus_tasks.outage.states import ESCALATED, TRANSITIONS

Json = dict[str, Any]

# The gravest first, each with its tone and its label.
MARKS = {
    "halted": ("bad", "Halted"),
    "interrupted": ("bad", "Heal interrupted"),
    "down": ("bad", "Down"),
    "missed": ("bad", "Missed heartbeat"),
    "over-limit": ("bad", "Over a limit"),
    "escalated": ("bad", "Escalated"),
    "no-worker": ("bad", "No worker"),
    "breaker-open": ("bad", "Breaker open"),
    "budget-spent": ("bad", "Budget spent"),
    "rolled-back": ("warn", "Rolled back"),
    "approval": ("warn", "Needs approval"),
    "waiting": ("warn", "Remedy waits"),
    "healing": ("busy", "Healing"),
    "errors": ("warn", "Has errors"),
    "stale": ("warn", "Stale check"),
    "unsure": ("warn", "Cannot tell"),
    "unchecked": ("warn", "Not checked yet"),
    "held": ("muted", "On hold"),
    "silenced": ("muted", "Silenced"),
    "healthy": ("good", "Healthy"),
    "unwatched": ("plain", "Not watched"),
    "instances": ("plain", "Per instance"),
    "observed": ("plain", "Observed only"),
}
RANK = {name: rank for rank, name in enumerate(MARKS)}
_ESCALATIONS = {reason for reason, (_, to) in TRANSITIONS.items() if to is ESCALATED}


def of(target: Json, now: datetime) -> list[Json]:
    """For a row of `operate.targets`, the gravest first. Each `text` says why."""
    found = dict([*_checks(target, now), *_incidents(target)])
    if not found and not target["halt"]:
        found = dict([_well(target)])
    found |= _guards(target, now)
    return [
        {"name": name, "tone": MARKS[name][0], "label": MARKS[name][1], "text": found[name]}
        for name in sorted(found, key=RANK.__getitem__)
    ]


def _well(target: Json) -> tuple[str, str]:
    """A limit that is kept does not show that the target is even running."""
    if target["probe"]:
        return "healthy", target["probe"]["evidence"]
    if target["heartbeat"]:
        return "healthy", "Its heartbeat came on time."
    if target["each"] and "/" not in target["name"]:
        return "instances", "Each instance has a state of its own."
    only = "Only its limits are checked" if target["limits"] else "Nothing checks it"
    return "unwatched", f"{only}, so Lazarus learns that it is down only from a report."


def _checks(target: Json, now: datetime) -> Iterator[tuple[str, str]]:
    probe, heartbeat = target["probe"], target["heartbeat"]
    for name, limit in target["limits"].items():
        if limit is None:
            yield "unchecked", f"limits.{name} has not been measured yet."
        else:
            yield from _reading(limit, "over-limit")
    if probe:
        yield from _reading(probe, "down")
    elif target["watchSeconds"]:
        yield "unchecked", "It has not been probed yet."
    if heartbeat and not target["lastHeartbeat"]:
        yield "missed" if heartbeat["missed"] else "unchecked", "No heartbeat has come yet."
    elif heartbeat and heartbeat["missed"]:
        yield "missed", f"Nothing has been heard for {spell(now - target['lastHeartbeat'])}."


def _reading(reading: Json, failing: str) -> Iterator[tuple[str, str]]:
    if reading["stale"]:
        yield "stale", reading["evidence"]
    elif reading["fault"] != "gone":
        yield failing if reading["fault"] == "present" else "unsure", reading["evidence"]


def _incidents(target: Json) -> Iterator[tuple[str, str]]:
    for reason in target["openIncidents"]:
        if reason == Reason.ROLLED_BACK:
            yield "rolled-back", "Its remedy was rolled back, and the incident is with a person."
        elif reason in _ESCALATIONS:
            yield "escalated", "Lazarus has handed an incident on it to a person."
        elif reason == Reason.PLANNED:
            yield "approval", "A remedy is proposed, and has not been approved yet."
        elif reason == Reason.WAITING and target["waitsFor"]:
            yield "waiting", f"It waits for the outage of {target['waitsFor']} to end."
        elif reason == Reason.WAITING:
            yield "waiting", "Lazarus waits before it chooses a remedy. The incident says why."
        elif reason != Reason.APPROVED:
            yield "errors", "An incident is open, and no remedy is under way."
        elif target["waitingFor"]:
            yield "waiting", f"Its remedy waits: {target['waitingFor']}."
        else:
            yield "healing", "A remedy is under way."


def _guards(target: Json, now: datetime) -> Iterator[tuple[str, str]]:
    budget, lease = target["budget"], target["lease"]
    if target["halt"] or target["parentHalt"]:
        yield "halted", "After an emergency, nothing touches it until a person resumes it."
    if lease and lease["phase"] == "orphaned":
        yield "interrupted", f"A heal on {lease['machine']} was cut off, and may still be running."
    elif lease:
        yield "healing", "A remedy is under way."
    if not target["hasWorker"]:
        where = f" on {target['host']}" if target["host"] else ""
        yield "no-worker", f"Nothing that could heal it is running{where}."
    if tripped := [action for action, state in target["breakers"].items() if state == "OPEN"]:
        yield "breaker-open", f"Its breaker keeps {' and '.join(tripped)} from running."
    if budget["used"] >= budget["max"]:
        period = spell(timedelta(seconds=budget["perSeconds"]))
        yield "budget-spent", f"Its budget of remedies, {budget['max']} in {period}, is used up."
    for hold in target["holds"]:
        if datetime.fromisoformat(hold["since"]) <= now:
            through = f", through {hold['target']}" if hold["target"] != target["name"] else ""
            yield "held", _stopped(f"Held by {hold['by']}{through}", hold)
    for silence in target["silences"]:
        how = "on a schedule" if silence["cron"] else f"by {silence['by']}"
        yield "silenced", _stopped(f"Silenced {how}", silence)
    if target["mode"] == "observe":
        yield "observed", "Lazarus decides and records, but never acts on it."


def _stopped(what: str, stop: Json) -> str:
    return f"{what}: {stop['reason']}" if stop["reason"] else f"{what}."
