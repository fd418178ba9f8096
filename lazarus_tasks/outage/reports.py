"""What a group of reports does to the latest incident of its fault, and to that one's outage."""

from lazarus_tasks.model.base import ulid
from lazarus_tasks.model.batch import MAX_REPORTERS, Factor, Finding, Group
from lazarus_tasks.model.enums import ErrorType, IncidentStatus, NoticeKind
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Lateness, Reason
from lazarus_tasks.outage import (
    culprit,
    endings,
    evidence,
    guards,
    judge,
    members,
    planning,
    releases,
    triage,
)
from lazarus_tasks.outage.evidence import Sighting
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.outage.ledger import is_handed_over
from lazarus_tasks.recognition import detection
from lazarus_tasks.recognition.hang_ups import is_hang_up

_KEPT_TALLIES = 8
_LISTED_MESSAGE = 2000
# The resolutions that rest on a check, and so can be checked again.
CHECKED = ("verified", "unverified", "not_needed")


def receive(latest: Incident | None, group: Group, inputs: Inputs) -> Incident:
    """`latest` changed in place, or a new incident.

    If it comes back `superseded`, save it and call again: only then is its successor made, so
    that no other worker can still count the same reports on the old one.
    """
    ledger = inputs.incidents
    if latest is None or latest.superseded:
        incident = open_incident(latest, group, inputs)
        if latest and not _fresh(incident, group):
            return latest
        ledger.edit(incident, new=True)
    elif not _fresh(latest, group) and not _was_overtaken(latest, group):
        return latest
    elif latest.is_open or _belongs_to_resolved(latest, group, inputs):
        incident = ledger.edit(latest)
    else:
        ledger.edit(latest).superseded = True
        latest.recheck_at = None
        return latest
    seen = evidence.sighting(incident, group, _fresh(incident, group))
    before = min(group.in_window - group.count, incident.count)
    _count(incident, group)
    if incident.type in culprit.REACHING:
        incident.named = culprit.named_in(group.event.message, inputs.settings)
    if incident.is_open:
        _note_findings(incident, group, inputs)
    elif incident.resolved_at and seen.lateness(incident.resolved_at) is not Lateness.STALE:
        # If the fault is back, this report says what to heal now.
        incident.event = group.event
    _weigh(incident, seen, inputs)
    if incident.is_open:
        _watch_volume(incident, before, min(group.in_window, incident.count), inputs)
    ledger.done()
    return incident


def _weigh(incident: Incident, seen: Sighting, inputs: Inputs) -> None:
    lead, target = inputs.incidents.lead_of(incident), inputs.settings.target(incident.target)
    if lead is not incident and incident.diagnosis is None:
        # It was only put down to the outage, and may since have shown a fault of its own.
        own = target is not None and triage.is_actionable(incident, target, inputs)
        hidden = lead.target == incident.target and incident.type in culprit.REACHING
        is_down = culprit.is_down(lead, inputs) or not lead.is_open
        if not incident.is_open or not (own or (hidden and not is_down)):
            return members.follow(incident, inputs)
        members.leave(incident)
        lead = incident
    if lead is incident and not incident.symptoms:
        if incident.is_open and not incident.actions:
            triage.place(incident, seen, inputs)
        elif not incident.is_open and seen.lateness(incident.resolved_at or seen.last):
            endings.reopen(incident)
            triage.place(incident, seen, inputs)
        return None
    if is_handed_over(lead) and triage.take_back(incident, lead, seen, inputs):
        return None
    hangs = incident.diagnosis is ErrorType.SERVICE_HUNG and not is_handed_over(lead)
    blame = culprit.among_the_well(incident, inputs) if hangs else None
    if blame and blame.target != lead.target:
        # One wording can name several services, since addresses are not part of a fingerprint.
        return triage.accuse(incident, blame, seen, inputs)
    known = {(s.key, s.severity) for s in judge.remaining(inputs.incidents.edit(lead), inputs)}
    symptom = members.absorb(lead, incident, seen)
    if incident.hint == evidence.PROBE_HINT and lead.is_open:
        lead.fault_seen_at = seen.last
    is_news = (symptom.key, symptom.severity) not in known
    if is_news and symptom.resolved_by_sender and is_handed_over(lead) and lead.is_open:
        lead.focus, why = symptom.key, "This alert is firing again"
        endings.escalate(lead, Reason.NO_REMEDY, why, inputs, topic=symptom.key)
    elif is_news or not lead.is_open or lead.reason is Reason.OBSERVED:
        judge.take_in_reports(lead, inputs)
    if lead.owed_page and lead.review_at is None:
        lead.review_at = inputs.now
    return members.follow(incident, inputs) if lead is not incident else None


def apply_finding(incident: Incident, finding: Finding, inputs: Inputs) -> None:
    """It stops the whole outage's remedy, whichever wording it is about."""
    if finding.rule not in incident.findings and not incident.superseded:
        record_finding(inputs.incidents.edit(incident), finding)
        why, target = (
            f"{finding.rule}: {finding.description}",
            inputs.settings.target(incident.target),
        )
        if inputs.incidents.lead_of(incident).target != incident.target:
            # It says nothing about the dependency, whose remedy goes on.
            members.leave(incident)
        loose = not (incident.lead_id or incident.claim)
        if loose and target and triage.is_actionable(incident, target, inputs):
            if other := members.holder(members.claim_of(incident, inputs), inputs):
                members.join(incident, other, incident.type, inputs)
            else:
                members.reclaim(incident, inputs)
        lead = inputs.incidents.edit(inputs.incidents.lead_of(incident))
        endings.escalate(lead, Reason.INSANITY, why, inputs)


def record_finding(incident: Incident, finding: Finding) -> None:
    incident.findings = sorted({*incident.findings, finding.rule})
    _score(incident, detection.factors(None, None, [finding]))


def _fresh(incident: Incident, group: Group) -> int:
    return max(0, group.total - incident.counted.get(group.tally, 0))


def _was_overtaken(incident: Incident, group: Group) -> bool:
    """A later batch has counted this one's reports already, but not what was found in them."""
    found = {finding.rule for finding in group.findings} - set(incident.findings)
    return incident.is_open and bool(found or group.event.severity.rank > incident.severity.rank)


def open_incident(previous: Incident | None, group: Group, inputs: Inputs) -> Incident:
    event, name, now = group.event, ulid(), inputs.now
    incident = Incident(
        id=name,
        outage_id=name,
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
        incident.seen_before = releases.seen_before(previous, inputs)
        recently = previous.resolved_at and now - previous.resolved_at < guards.RECENT
        if recently and any(entry.notice is NoticeKind.ALL_CLEAR for entry in previous.timeline):
            incident.flaps = previous.flaps + 1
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
    """Reports still in flight count on it, and so do all until its outage has ended."""
    resolved, lead = incident.resolved_at, inputs.incidents.lead_of(incident)
    assert resolved
    seen = evidence.sighting(incident, group, 0)
    since, stale = seen.last - resolved, seen.lateness(resolved) is Lateness.STALE
    if seen.last <= resolved:
        return True
    if lead is not incident and incident.diagnosis is None:
        return since <= evidence.IN_FLIGHT
    if lead.ends_at and lead.ends_at <= inputs.now:
        endings.end_if_calm(inputs.incidents.edit(lead), inputs.now)
    if lead.is_open or lead.ends_at:
        return True
    if incident.resolution in CHECKED and incident.event.occurred_at:
        return stale
    return stale and since < inputs.settings.detection.relapse_window


def _count(incident: Incident, group: Group) -> None:
    fresh = _fresh(incident, group)
    incident.count += fresh
    total = {group.tally: max(group.total, incident.counted.get(group.tally, 0))}
    tallies = sorted((incident.counted | total).items())
    incident.counted = dict(tallies[-_KEPT_TALLIES:]) | total
    incident.last_seen = max(incident.last_seen, group.last_received)
    minute, activity = int(group.last_received.timestamp()) // 60, dict(incident.activity)
    activity[minute] = activity.get(minute, 0) + fresh
    incident.activity = sorted(activity.items())[-60:]
    names = (name for instance, agent, _ in group.reporters if (name := agent or instance))
    incident.reporters = list(dict.fromkeys([*incident.reporters, *names]))[:MAX_REPORTERS]
    related = dict.fromkeys([*incident.correlation_ids, *group.correlation_ids])
    incident.correlation_ids = list(related)[:MAX_REPORTERS]
    incident.agent_crashes, incident.streak = group.agent_crashes, group.streak
    if group.event.severity.rank > incident.severity.rank:
        incident.severity, incident.priority = group.event.severity, group.priority
    _score(incident, detection.factors(incident.match, group.surge, []))


def _score(incident: Incident, factors: list[Factor]) -> None:
    """Each source counts with the most that it has contributed."""
    ranked = sorted([*incident.factors, *factors], key=lambda factor: factor.contribution)
    incident.factors = sorted({f.source: f for f in ranked}.values(), key=lambda f: f.source)
    incident.score = round(min(1.0, sum(f.contribution for f in incident.factors)), 3)


def _note_findings(incident: Incident, group: Group, inputs: Inputs) -> None:
    # A probe that keeps failing is no surge of errors.
    if group.surge and group.surge.onset and not incident.hint.startswith(evidence.OWN):
        text = f"{incident.type} from {incident.component} is surging: "
        text += detection.describe_surge(group.surge)
        # Its notice says that nothing is needed, which an outage's own notices may contradict.
        is_covered = incident.lead_id or incident.paged_at or incident.owed_page
        incident.note(inputs.now, "surge", text, notice=None if is_covered else NoticeKind.DIGEST)
    for finding in group.findings:
        if finding.rule == "INS-003":
            record_finding(incident, finding)
            endings.halt(incident, group.halts, f"INS-003: {group.event.message}", inputs)
        else:
            apply_finding(incident, finding, inputs)


def _watch_volume(incident: Incident, before: int, after: int, inputs: Inputs) -> None:
    """A storm that an outage explains is only noted."""
    limit = inputs.settings.ingestion.max_occurrences
    told = any(entry.kind == "storm" for entry in incident.timeline)
    if not before <= limit < after or told or incident.status is IncidentStatus.ESCALATED:
        return
    if planning.is_chatter(incident) or is_hang_up(incident.event):
        return
    why = f"More than {limit} reports in one window (ingestion.maxOccurrences)"
    incident.note(inputs.now, "storm", why)
    watched = (target := inputs.settings.target(incident.target)) and (
        target.watch or target.depends_on
    )
    if not (incident.claim or incident.lead_id or incident.review_at or watched):
        triage.hand_over(incident, why, inputs)
