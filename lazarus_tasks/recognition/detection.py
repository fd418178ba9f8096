"""Detect: rates and insanity over a batch, and the anomaly score."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from lazarus_tasks.model.base import ulid
from lazarus_tasks.model.batch import Batch, Factor, Finding, Group
from lazarus_tasks.model.enums import ErrorType, Priority, Severity, SignalType
from lazarus_tasks.model.event import Event, Match, Surge
from lazarus_tasks.recognition import insanity, rates, streaks
from lazarus_tasks.settings.schema import Settings

CONTEXT = "context"
CASCADE_KEY = "cascade"
States = dict[str, dict[str, Any]]


def rate_key(group: Group) -> str:
    return f"rate:{group.event.type}:{group.event.component}"


def keys_for(batch: Batch, settings: Settings) -> list[str]:
    """The shared states that `detect` will read and write."""
    keys = list(dict.fromkeys(rate_key(group) for group in batch.groups))
    keys += filter(None, dict.fromkeys(streaks.key_of(group, settings) for group in batch.groups))
    successes = any(s.signal.type is SignalType.AGENT_SUCCESS for s in batch.signals)
    agents = batch.review or successes or any(map(insanity.concerns_agents, batch.groups))
    return [*keys, CONTEXT] if agents else keys


def detect(
    states: Mapping[str, dict[str, Any] | None], batch: Batch, settings: Settings, now: datetime
) -> States:
    """Write the findings on the batch, and return the new states."""
    counts: Counter[str] = Counter()
    for group in batch.groups:
        counts[rate_key(group)] += group.count
    changed: States = {}
    surges: dict[str, Surge | None] = {}
    for key, count in counts.items():
        changed[key], surges[key] = rates.observe(states.get(key), count, now, settings.detection)
    for group in batch.groups:
        group.surge = surge = surges[rate_key(group)]
        if surge and surge.onset:
            surges[rate_key(group)] = surge.model_copy(update={"onset": False})
        if lane := streaks.key_of(group, settings):
            changed[lane] = streaks.observe(changed.get(lane) or states.get(lane), group, settings)
    if CONTEXT in states:
        context = insanity.Context.model_validate(states[CONTEXT] or {})
        _examine(context, batch, now)
        changed[CONTEXT] = context.as_json()
    return changed


def factors(match: Match | None, surge: Surge | None, findings: list[Finding]) -> list[Factor]:
    found = []
    if match:
        details = f"{match.signature}, confidence {match.confidence:.2f}"
        share = 0.4 * match.confidence
        found.append(Factor(source="PATTERN", weight=0.4, contribution=share, details=details))
    if surge:
        share = 0.3 * max(0, min(surge.z_score / 5, 1))
        details = describe_surge(surge)
        found.append(Factor(source="STATISTICAL", weight=0.3, contribution=share, details=details))
    if findings:
        share = 0.3 * max(finding.severity.rank for finding in findings) / 4
        details = ", ".join(sorted({finding.rule for finding in findings}))
        found.append(Factor(source="INSANITY", weight=0.3, contribution=share, details=details))
    return found


def describe_surge(surge: Surge) -> str:
    return (
        f"{surge.current_rate:,.1f} a minute against a usual {surge.baseline_rate:,.1f} "
        f"(z = {surge.z_score:.1f})"
    )


def _examine(context: insanity.Context, batch: Batch, now: datetime) -> None:
    insanity.forget(context, now)
    for routed in batch.signals:
        if routed.signal.type is SignalType.AGENT_SUCCESS:
            insanity.remember_success(context, routed.signal)
    groups = {group.key: group for group in batch.groups if insanity.concerns_agents(group)}
    for group in groups.values():
        insanity.remember_error(context, group)
    if not (groups or batch.review):
        return
    for found in insanity.contradictions(context):
        (groups[found.key].findings if found.key in groups else batch.findings).append(found)
    if crashes := insanity.cascade(context, now):
        # First, so that the halt is in place before any of these crashes gets a remedy.
        batch.groups.insert(0, _cascade_group(crashes, now))


def _cascade_group(crashes: list[insanity.Sighting], now: datetime) -> Group:
    agents = sorted({crash.agent for crash in crashes})
    event = Event(
        id=ulid(),
        fingerprint=CASCADE_KEY,
        component="lazarus",
        type=ErrorType.CASCADE_FAILURE,
        severity=Severity.CRITICAL,
        message=f"{len(agents)} agents crashed within a minute: {', '.join(agents)}",
        context={"agents": agents},
        timestamp=now,
    )
    return Group(
        key=CASCADE_KEY,
        event=event,
        declared=True,
        priority=Priority.CRITICAL,
        last_received=now,
        tally=event.id,
        total=1,
        in_window=1,
        findings=[insanity.finding("INS-003", CASCADE_KEY)],
        halts=sorted({crash.target for crash in crashes if crash.target}),
    )
