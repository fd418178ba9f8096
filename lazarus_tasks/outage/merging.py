"""Open incidents from before there were outages become one outage for each target."""

from datetime import datetime

from lazarus_tasks.model.enums import ActionStatus, IncidentStatus
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Decision, Reason
from lazarus_tasks.outage import endings, evidence, members, planning, rungs, states
from lazarus_tasks.outage.ledger import subject_claim
from lazarus_tasks.settings.schema import Settings


def claim_of(incident: Incident, settings: Settings) -> str | None:
    target = settings.target(incident.target)
    if incident.lead_id or not (target and incident.target and incident.remedy):
        return None
    return subject_claim(incident.target, target.subject(incident.event))


def merge(
    claim: str, incidents: list[Incident], settings: Settings, now: datetime
) -> tuple[Incident, list[Incident]]:
    """The lead and the others. A remedy that has begun, or that a person approved, goes on."""
    lead, *others = sorted(incidents, key=_precedence)
    lead.claim = claim
    for incident in (lead, *others):
        _keep_decision(incident, lead, now)
        remedy = incident.live_remedy
        goes_on = rungs.has_begun(incident) or (
            remedy and remedy.approved_by and not remedy.self_approved
        )
        host = incident if goes_on or incident.halts else lead
        symptom = members.absorb(host, incident, evidence.so_far(incident))
        host.focus = host.focus or symptom.key
        ladder = planning.rungs_of(incident, settings, symptom)
        done = len(ladder) if incident.status is IncidentStatus.ESCALATED else incident.rung
        host.spent.setdefault(symptom.type, list(range(done)))
        incident.outage_id = lead.id
        if host is not incident:
            endings.withdraw(incident, f"incident {lead.id} now leads its outage", now)
            incident.lead_id, incident.diagnosis, lead.has_members = lead.id, incident.type, True
            lead.paged_at = lead.paged_at or incident.paged_at
            lead.page_sent |= incident.page_sent
            incident.paged_at = incident.recheck_at = None
            incident.due_at = incident.review_at = now
            states.copy(incident, lead)
    remedy, until = lead.live_remedy, lead.decision and lead.decision.not_before
    if remedy and until and remedy.auto_approve_at:
        remedy.auto_approve_at = max(remedy.auto_approve_at, until)
    return lead, others


def _precedence(incident: Incident) -> tuple[bool, bool, bool, bool, bool, str]:
    remedy = incident.live_remedy
    return (
        incident.claim is None,
        not rungs.has_begun(incident),
        incident.reason is not Reason.REJECTED,
        not (remedy and _delayed_until(incident)),
        remedy is None,
        incident.id,
    )


def _delayed_until(incident: Incident) -> datetime | None:
    remedy = incident.live_remedy
    if remedy is None or remedy.status is not ActionStatus.AWAITING_APPROVAL:
        return None
    delayed = any(e.kind == "delayed" and e.action_id == remedy.id for e in incident.timeline)
    return (remedy.auto_approve_at or remedy.due_at) if delayed else None


def _keep_decision(incident: Incident, lead: Incident, now: datetime) -> None:
    until, rejected = _delayed_until(incident), incident.reason is Reason.REJECTED
    if not (rejected or (until and until > now)):
        return
    by = next((e.actor for e in reversed(incident.timeline) if e.actor), "a person")
    decision = lead.decision = lead.decision or Decision(by=by)
    decision.not_before = max(filter(None, (decision.not_before, until)), default=None)
    if rejected and incident.remedy:
        decision.refused.append(incident.remedy.plan_digest)
        decision.took_over = Reason.REJECTED
