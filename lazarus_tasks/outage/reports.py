"""What a group of reports does to the latest incident of its fault."""

from datetime import datetime, timedelta

from lazarus_tasks.model.base import ulid
from lazarus_tasks.model.batch import MAX_REPORTERS, Factor, Finding, Group
from lazarus_tasks.model.enums import ActionStatus, IncidentStatus, NoticeKind
from lazarus_tasks.model.incident import Incident, Lateness
from lazarus_tasks.outage import endings, guards, planning
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.recognition import detection

# Marks a report from Lazarus's own probe. Senders' hints are hashed, so none can pass for it.
PROBE_HINT = "lazarus:probe"
# Reports can be in flight for a while; beyond this, errors with a green probe are a fault.
IN_FLIGHT = timedelta(seconds=10)
_KEPT_TALLIES = 8
_LISTED_MESSAGE = 2000
# A sender whose clock is further off than this is treated as having given no time.
_USABLE_SKEW = timedelta(seconds=60)
# The resolutions that rest on a check, and so can be checked again.
CHECKED = ("verified", "unverified", "not_needed")


def receive(latest: Incident | None, group: Group, inputs: Inputs) -> Incident:
    """`latest` changed in place, or a new incident.

    If it comes back `superseded`, save it and call again: only then is its successor made, so
    that no other worker can still count the same reports on the old one.
    """
    if latest is None or latest.superseded:
        incident = open_incident(latest, group, inputs.now)
        if latest and not _fresh(incident, group):
            return latest
    elif not _fresh(latest, group):
        return latest
    elif latest.is_open or _belongs_to_resolved(latest, group, inputs):
        incident = latest
    else:
        latest.superseded, latest.recheck_at = True, None
        return latest
    raised = group.event.severity.rank > incident.severity.rank
    before = min(group.in_window - group.count, incident.count)
    _count(incident, group)
    if incident.is_open:
        if group.hint == PROBE_HINT:
            incident.fault_seen_at = group.last_received
        _decide(incident, group, inputs, reconsider=raised or group.opens_window)
        _watch_volume(incident, before, min(group.in_window, incident.count), inputs)
    return incident


def apply_finding(incident: Incident, finding: Finding, inputs: Inputs) -> None:
    if finding.rule not in incident.findings and not incident.superseded:
        record_finding(incident, finding)
        endings.escalate(incident, f"{finding.rule}: {finding.description}", inputs.now)


def record_finding(incident: Incident, finding: Finding) -> None:
    incident.findings = sorted({*incident.findings, finding.rule})
    _score(incident, detection.factors(None, None, [finding]))


def recover(incident: Incident, why: str, at: datetime, inputs: Inputs) -> None:
    """A heal that has begun draws its own conclusion: a probe may pass before its last step."""
    remedy = incident.live_remedy
    begun = endings.is_running(incident) or (remedy is not None and remedy.step > 0)
    if incident.is_open and at >= incident.last_seen and not begun:
        endings.resolve(incident, "recovered", why, inputs.now)


def _fresh(incident: Incident, group: Group) -> int:
    return max(0, group.total - incident.counted.get(group.tally, 0))


def open_incident(previous: Incident | None, group: Group, now: datetime) -> Incident:
    event = group.event
    incident = Incident(
        id=ulid(),
        key=group.key,
        fingerprint=event.fingerprint,
        component=event.component,
        instance=event.instance,
        environment=event.environment,
        type=event.type,
        severity=event.severity,
        priority=group.priority,
        message=event.message[:_LISTED_MESSAGE],
        target=group.target,
        event=event,
        event_id=event.id,
        match=group.match,
        declared=group.declared,
        hint=group.hint,
        first_seen=event.timestamp,
        last_seen=group.last_received,
    )
    if previous:
        incident.generation, incident.counted = previous.generation + 1, dict(previous.counted)
        incident.muted_until = previous.muted_until
        recently = previous.resolved_at and now - previous.resolved_at < guards.RECENT
        if recently and previous.resolution in CHECKED:
            incident.green_checks, incident.green_since = (
                previous.green_checks,
                previous.green_since,
            )
    how = f" by {group.match.signature}" if group.match else ""
    seen = f"{'Reported' if group.declared else 'Recognised'} as {event.type}{how}"
    text = f"{seen if group.declared or how else 'Reported'}, from {event.component}"
    incident.note(event.timestamp, "reported", text)
    return incident


def _belongs_to_resolved(incident: Incident, group: Group, inputs: Inputs) -> bool:
    """Reports still in flight count on it. For any that came later, a check decides."""
    resolved = incident.resolved_at
    assert resolved
    if group.last_received <= resolved:
        return True
    first, since = incident.event, group.last_received - resolved
    lag = first.timestamp - (first.occurred_at or first.timestamp)
    occurred = group.last_occurred if abs(lag) < _USABLE_SKEW else None
    in_window = since < inputs.settings.detection.relapse_window
    # A short lag is the report's own journey, and no sign of a slow clock.
    skew = timedelta(0) if timedelta(0) <= lag <= IN_FLIGHT else lag
    stale = occurred is not None and occurred + skew <= resolved
    if incident.resolution not in CHECKED:
        return stale and in_window
    if not (in_window or (stale and first.occurred_at)):
        return False
    if not stale:
        # If the fault is back, this report says what to heal now.
        incident.event = group.event
        surely = occurred is not None or since > IN_FLIGHT
        lateness = Lateness.AFTER_THE_HEAL if surely else Lateness.MAYBE_IN_FLIGHT
        incident.late_reports = max(incident.late_reports, lateness)
    incident.recheck_at = incident.recheck_at or _next_check(incident, inputs.now)
    return True


def _next_check(incident: Incident, now: datetime) -> datetime:
    """1, 3, 6 and 10 seconds after the first green one, or a storm would probe without a break."""
    spaced = timedelta(seconds=sum(range(incident.green_checks + 1)))
    return max(now, (incident.green_since or now) + spaced)


def _count(incident: Incident, group: Group) -> None:
    fresh = _fresh(incident, group)
    incident.count += fresh
    tallies = sorted((incident.counted | {group.tally: group.total}).items())
    incident.counted = dict(tallies[-_KEPT_TALLIES:]) | {group.tally: group.total}
    incident.last_seen = max(incident.last_seen, group.last_received)
    minute, activity = int(group.last_received.timestamp()) // 60, dict(incident.activity)
    activity[minute] = activity.get(minute, 0) + fresh
    incident.activity = sorted(activity.items())[-60:]
    names = (name for instance, agent, _ in group.reporters if (name := agent or instance))
    incident.reporters = list(dict.fromkeys([*incident.reporters, *names]))[:MAX_REPORTERS]
    related = dict.fromkeys([*incident.correlation_ids, *group.correlation_ids])
    incident.correlation_ids = list(related)[:MAX_REPORTERS]
    incident.agent_crashes = group.agent_crashes
    if group.event.severity.rank > incident.severity.rank:
        incident.severity, incident.priority = group.event.severity, group.priority
    _score(incident, detection.factors(incident.match, group.surge, []))


def _score(incident: Incident, factors: list[Factor]) -> None:
    """Each source counts with the most that it has contributed."""
    ranked = sorted([*incident.factors, *factors], key=lambda factor: factor.contribution)
    incident.factors = sorted({f.source: f for f in ranked}.values(), key=lambda f: f.source)
    incident.score = round(min(1.0, sum(f.contribution for f in incident.factors)), 3)


def _decide(incident: Incident, group: Group, inputs: Inputs, reconsider: bool) -> None:
    if group.surge and group.surge.onset:
        text = f"{incident.type} from {incident.component} is surging: "
        text += detection.describe_surge(group.surge)
        incident.note(inputs.now, "surge", text, notice=NoticeKind.DIGEST)
    for finding in group.findings:
        if finding.rule == "INS-003":
            record_finding(incident, finding)
            endings.halt(incident, group.halts, f"INS-003: {group.event.message}", inputs.now)
        else:
            apply_finding(incident, finding, inputs)
    if incident.status is IncidentStatus.ESCALATED:
        return
    remedy, target = incident.remedy, inputs.settings.target(incident.target)
    if remedy is None:
        if reconsider or not incident.ladder:
            planning.plan(incident, inputs)
    elif (
        remedy.status is ActionStatus.OBSERVED
        and target
        and not planning.observes(inputs.settings, target)
    ):
        planning.plan(incident, inputs)


def _watch_volume(incident: Incident, before: int, after: int, inputs: Inputs) -> None:
    """A remedy that is under way goes on: a storm is no reason to leave a service down."""
    limit = inputs.settings.ingestion.max_occurrences
    told = any(entry.kind == "storm" for entry in incident.timeline)
    if not before <= limit < after or told or incident.status is IncidentStatus.ESCALATED:
        return
    if planning.is_chatter(incident):
        return
    why = f"More than {limit} reports in one window (ingestion.maxOccurrences)"
    if incident.remedy:
        incident.note(inputs.now, "storm", why, notice=NoticeKind.ESCALATED)
    else:
        endings.escalate(incident, why, inputs.now)
