"""How incidents become one outage: the first claims the target, and the rest follow it."""

from lazarus_tasks.model.base import ulid
from lazarus_tasks.model.enums import ErrorType, IncidentStatus, Priority
from lazarus_tasks.model.event import Event
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Lateness, Reason, Symptom
from lazarus_tasks.outage import endings, evidence, states
from lazarus_tasks.outage.culprit import Blame
from lazarus_tasks.outage.evidence import Sighting
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.outage.ledger import By, is_handed_over, subject_claim

_MOST_SYMPTOMS = 20


def claim_of(incident: Incident, inputs: Inputs) -> str:
    target = inputs.settings.target(incident.target)
    assert target and incident.target
    return subject_claim(incident.target, target.subject(incident.event))


def holder(claim: str, inputs: Inputs) -> Incident | None:
    """The lead of the outage that has this claim and has not ended."""
    lead = inputs.incidents.first(By.CLAIM, claim)
    if lead and lead.ends_at and lead.ends_at <= inputs.now:
        endings.end_if_calm(inputs.incidents.edit(lead), inputs.now)
    return lead if lead and lead.claim else None


def reclaim(incident: Incident, inputs: Inputs) -> bool:
    """For one that is taken up after it ended or was handed over. False if another leads."""
    handed_over = is_handed_over(incident)
    if (incident.claim and not handed_over) or not inputs.settings.target(incident.target):
        return True
    if holder(claim := claim_of(incident, inputs), inputs):
        return False
    if handed_over:
        _keep_only_the_focus(incident, inputs)
    incident.claim = claim
    if not incident.symptoms:
        incident.focus = absorb(incident, incident, evidence.so_far(incident)).key
    return True


def _keep_only_the_focus(lead: Incident, inputs: Inputs) -> None:
    """The other errors stay in the outage, but are no evidence for a remedy."""
    lead.symptoms = [symptom for symptom in lead.symptoms if symptom.key == lead.focus]
    for member in inputs.incidents.find(By.LEAD, lead.id) if lead.has_members else ():
        if member.as_symptom(member.diagnosis).key != lead.focus:
            inputs.incidents.edit(member).diagnosis = None


def found_down(blame: Blame, inputs: Inputs) -> Incident:
    """The outage of a target that another's errors point to. It is opened if there is none."""
    if (lead := holder(blame.target, inputs)) is None:
        lead = inputs.incidents.edit(finding(blame, inputs), new=True)
        lead.claim = blame.target
    if blame.down and not any(s.count and s.type is blame.type for s in lead.symptoms):
        seen = Sighting(1, inputs.now, inputs.now, inputs.now)
        source = finding(blame, inputs).model_copy(update={"id": lead.id})
        absorb(inputs.incidents.edit(lead), source, seen)
        lead.fault_seen_at = inputs.now if lead.is_open else None
    return lead


def finding(blame: Blame, inputs: Inputs) -> Incident:
    """An incident that no report opened."""
    now, name = inputs.now, ulid()
    component = blame.target.partition("/")[0]
    event = Event(id=name, component=component, type=blame.type, message=blame.why, timestamp=now)
    incident = Incident(
        id=name,
        outage_id=name,
        key=name,
        fingerprint="",
        component=component,
        type=blame.type,
        severity=event.severity,
        priority=Priority.HIGH,
        message=blame.why,
        target=blame.target,
        event=event,
        event_id=name,
        declared=True,
        hint=evidence.PROBE_HINT if blame.down else "",
        count=1,
        first_seen=now,
        last_seen=now,
    )
    incident.note(now, "reported", blame.why)
    return incident


def join(member: Incident, lead: Incident, diagnosis: ErrorType | None, inputs: Inputs) -> None:
    member.lead_id, member.diagnosis, member.asked_at = lead.id, diagnosis, None
    if not lead.has_members:
        inputs.incidents.edit(lead).has_members = True
    text = f"It is part of the outage of {lead.target}, which incident {lead.id} leads"
    member.note(inputs.now, "joined", text)


def leave(member: Incident) -> None:
    states.move(member, Reason.REOPENED)
    member.lead_id, member.diagnosis, member.outage_id = None, None, member.id


def absorb(lead: Incident, source: Incident, seen: Sighting) -> Symptom:
    """Count an incident's reports as evidence in the outage."""
    shown = source.as_symptom(source.diagnosis)
    if len(lead.symptoms) >= _MOST_SYMPTOMS and shown.key not in {s.key for s in lead.symptoms}:
        shown.hint = ""
    symptom = next((each for each in lead.symptoms if each.key == shown.key), None)
    if symptom is None:
        # A new wording of an error that has been treated is as late as the old one would be.
        alike = [s.cleared_at for s in lead.symptoms if s.type is shown.type and s.cleared_at]
        shown.cleared_at = lead.resolved_at or max(alike, default=None)
        shown.last_seen = min(shown.last_seen, seen.occurred or seen.last)
        full = len(lead.symptoms) >= 2 * _MOST_SYMPTOMS
        lead.symptoms = [*lead.symptoms[full:], symptom := shown]
    if not symptom.count:
        symptom.incident_id, symptom.message = shown.incident_id, shown.message
        symptom.context_keys = shown.context_keys
    symptom.severity = max(symptom.severity, shown.severity, key=lambda level: level.rank)
    evidence.add(symptom, seen)
    lead.agent_crashes = max(lead.agent_crashes, source.agent_crashes)
    if lead.resolved_at:
        lead.late_reports = max(lead.late_reports, lateness := seen.lateness(lead.resolved_at))
        if lateness is not Lateness.STALE or lead.recheck_at is None:
            # If the fault is back, this report says what to heal now.
            lead.focus, symptom.incident_id = symptom.key, shown.incident_id
    return symptom


def follow(member: Incident, inputs: Inputs) -> None:
    """Bring a member's status in line with its lead's."""
    lead, now = inputs.incidents.lead_of(member), inputs.now
    if lead is member:
        return leave(member)
    member.outage_id, member.acknowledged_by = lead.outage_id, lead.acknowledged_by
    # While a check decides whether the fault is back, what has just been reported stays open.
    undecided = not lead.is_open and lead.recheck_at is not None
    unmoved = member.resolved_at is not None and member.last_seen <= member.resolved_at
    if not (undecided or unmoved or member.superseded) and member.status is not lead.status:
        states.copy(member, lead)
        if lead.status in (IncidentStatus.RESOLVED, IncidentStatus.ESCALATED):
            text = f"Its outage is {lead.status.lower()}: {lead.reason.replace('_', ' ')}"
            if lead.reason is Reason.VERIFIED and _is_a_bystander(member):
                states.doubt(member)
                text += ". Nothing shows that this error is cured too, so it reopens if it recurs"
            member.note(now, "followed", text)
    member.review_at = evidence.next_look(member, now) if member.is_open else None
    return None


def _is_a_bystander(member: Incident) -> bool:
    """Nothing but its time ties it to the outage."""
    return member.type is ErrorType.UNKNOWN and member.diagnosis is None
