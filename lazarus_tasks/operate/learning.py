"""The report on a period. It proposes, and never changes anything."""

from datetime import datetime, timedelta
from typing import Any

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import ErrorType, Safety
from lazarus_tasks.outage import guards, ladders
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.stages.base import Services

Json = dict[str, Any]
_RECURS_FROM, _PROMOTE_FROM = 3, 10
_ONE_STEP_UP = {Safety.MANUAL: Safety.GUARDED, Safety.GUARDED: Safety.AUTO}
_SUMMED = ("attempts", "unverified", "relapsed", "unknown")


def report(services: Services, period: timedelta) -> Json:
    stored, now = services.store.statistics, utcnow()
    since = now - period
    totals, actions = stored.incident_totals(since), _ranked(stored.remedies(since))
    return {
        "since": since,
        "until": now,
        "incidents": totals["incidents"],
        "reports": totals["reports"],
        "criteria": _criteria(services, since, totals, actions),
        "recovery": {
            "totalErrors": totals["settled"],
            "autoRecovered": totals["recovered"],
            "manualIntervention": totals["settled"] - totals["recovered"],
            "recoveryRate": _ratio(totals["recovered"], totals["settled"]),
        },
        "actions": actions,
        "recurring": stored.recurring(since, _RECURS_FROM),
        "demoted": _demoted(services),
        "promotions": promotions(services.settings, stored.records_by_type(since)),
        "unknownErrors": stored.unknown(since),
    }


def promotions(settings: Settings, records: list[Json]) -> list[Json]:
    """Where the type's own rule was all that held back a remedy with a spotless record."""
    proposed = []
    for record in records:
        kind = ErrorType(record["type"])
        level = settings.safety_rules[kind].default
        if (
            kind is not ErrorType.UNKNOWN
            and level in _ONE_STEP_UP
            and record["spotless"] == record["incidents"]
            and record["heldByRuleAt"].count(level) >= _PROMOTE_FROM
        ):
            proven = {name.partition("/")[0] for name in record["targets"]}
            covered = {
                name
                for name, target in settings.targets.items()
                if ladders.usable_rungs(settings, target, kind, None)
            }
            proposed.append(
                {
                    "type": kind,
                    "from": level,
                    "to": _ONE_STEP_UP[level],
                    "heals": record["spotless"],
                    "targets": sorted(proven),
                    "unprovenTargets": sorted(covered - proven),
                    "rule": settings.place("safetyRules", kind.name, "default"),
                    "yaml": f"safetyRules:\n  {kind.name}:\n    default: {_ONE_STEP_UP[level]}\n",
                }
            )
    return proposed


def _ratio(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None


def _criteria(services: Services, since: datetime, totals: Json, actions: list[Json]) -> list[Json]:
    """`met` is None where there is nothing to count, or the records cannot tell."""
    stored = services.store.statistics
    healed = _ratio(totals["healedUnaided"], totals["known"])
    seconds = _ratio(totals["autoHealMs"] / 1000, totals["autoHeals"])
    escalated = _ratio(totals["insaneEscalated"], totals["insane"])
    runs, undone = stored.recorded_runs(since), stored.undone_by_hand(since)
    recorded = _ratio(runs["recorded"], runs["ran"])
    signs = {name: sum(row[name] for row in actions) for name in _SUMMED}
    rows = [
        (
            "knownErrorsHealed",
            "Known errors healed with no person",
            "over 80%",
            healed,
            None if healed is None else healed > 0.8,
            f"{totals['healedUnaided']:,} of {totals['known']:,} recognised incidents that ended "
            f"in a remedy or a page; {totals['knownWithoutRemedy']:,} of those had no remedy.",
        ),
        (
            "falseHeals",
            "Heals that made things worse",
            "none",
            undone,
            False if undone else None,
            f"Harm is not recorded, so this counts incidents in which a person asked for a "
            f"rollback. Of {signs['attempts']:,} attempts, {signs['relapsed']:,} relapsed, "
            f"{signs['unverified']:,} were unverified and {signs['unknown']:,} ended unknown.",
        ),
        (
            "meanSecondsToHeal",
            "Mean time to heal, for AUTO",
            "under 30s",
            seconds,
            None if seconds is None else seconds < 30,
            "From first report to verification. Incidents with only AUTO actions: "
            f"{totals['autoHeals']:,}.",
        ),
        (
            "insanityEscalated",
            "Insanity findings escalated",
            "100%",
            escalated,
            None if escalated is None else totals["insaneEscalated"] == totals["insane"],
            f"{totals['insaneEscalated']:,} of {totals['insane']:,} incidents with a finding. "
            "What was never detected cannot be counted.",
        ),
        (
            "actionsRecorded",
            "Actions logged",
            "100%",
            recorded,
            None if recorded is None else runs["recorded"] == runs["ran"],
            f"{runs['recorded']:,} of {runs['ran']:,} actions that ran have their attempt in the "
            "history.",
        ),
    ]
    keys = ("id", "name", "goal", "value", "met", "counted")
    return [dict(zip(keys, row, strict=True)) for row in rows]


def _ranked(rows: list[Json]) -> list[Json]:
    """The most effective first. One lucky attempt does not outrank a long good record."""
    actions = [row | {"successRate": _ratio(row["verified"], row["attempts"])} for row in rows]
    return sorted(actions, key=lambda row: -(row["verified"] + 1) / (row["attempts"] + 2))


def _demoted(services: Services) -> list[Json]:
    return [
        {"target": name, "action": action, "reason": reason}
        for name, state in sorted(services.store.targets.all().items())
        if services.settings.target(name)
        for action, reason in guards.demoted(state).items()
    ]
