"""What one outage's change means for others: its members, its dependants and its wave."""

from lazarus_tasks.model.enums import IncidentStatus
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.outage import members, triage, waves
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.outage.ledger import By, Edit

_SETTLED = (IncidentStatus.RESOLVED, IncidentStatus.ESCALATED)


def matters(edit: Edit) -> bool:
    lead, before = edit.incident, edit.before
    if lead.lead_id or not (lead.claim or (before and before.claim) or lead.has_members):
        return False
    if before is not None and _as_others_see(before) == _as_others_see(lead):
        return False
    return lead.has_members or lead.status in _SETTLED


def spread(lead: Incident, inputs: Inputs) -> None:
    """It can be repeated, and each of those that it reaches also looks by itself now and then."""
    ledger, name = inputs.incidents, str(lead.target)
    for member in ledger.find(By.LEAD, lead.id, 2000) if lead.has_members else ():
        moved = member.resolved_at is None or member.last_seen > member.resolved_at
        if moved and _as_others_see(member)[:3] != _as_others_see(lead)[:3]:
            members.follow(ledger.edit(member), inputs)
            ledger.done()
    if lead.status not in _SETTLED:
        return
    if lead.claim and (lead.remedy or lead.claim == name):
        triage.gather(lead, inputs)
    needed = any(name in target.depends_on for target in inputs.settings.targets.values())
    for waiting in ledger.find(By.DEPENDENCY, name) if needed and not lead.is_open else ():
        ledger.edit(waiting).review_at = inputs.now
        ledger.done()
    if (wave := lead.wave) and wave.has_turn and ledger.count(By.WAVE_WAITING, wave.id):
        free = waves.free_turns(wave, inputs)
        for waiting in ledger.find(By.WAVE_WAITING, wave.id, free) if free > 0 else ():
            ledger.edit(waiting).review_at = inputs.now
            ledger.done()


def _as_others_see(incident: Incident) -> tuple[object, ...]:
    undecided = not incident.is_open and incident.recheck_at is not None
    return incident.status, incident.outage_id, incident.acknowledged_by, undecided
