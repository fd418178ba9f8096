"""What a check that changed nothing does to its incident: a recovery, or a relapse."""

from datetime import timedelta

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import NoticeKind
from lazarus_tasks.model.incident import Incident, Lateness
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.outage import endings, ladders, outcomes, planning, reports
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.recognition import insanity

_BETWEEN_RECHECKS = timedelta(milliseconds=500)


def take_in(
    incident: Incident, present: bool | None, evidence: str, reports_seen: int, inputs: Inputs
) -> Action | None:
    """Returns the action whose fault has relapsed."""
    now = inputs.now
    incident.recheck_at = None
    if incident.is_open:
        if present:
            incident.fault_seen_at = now
            if incident.doubted:
                _start_over(incident, evidence, inputs)
        elif present is False and incident.fault_seen_at:
            reports.recover(incident, f"It has recovered: {evidence}", now, inputs)
        return None
    if incident.superseded or incident.resolution not in reports.CHECKED:
        return None
    assert incident.resolved_at
    if present is None:
        present, evidence = incident.late_reports is Lateness.AFTER_THE_HEAL, "errors go on"
    elif not present and incident.late_reports is not Lateness.STALE:
        outcomes.count_green(incident, evidence, now)
    if present:
        return _come_back(incident, evidence, inputs)
    if not incident.is_open and incident.count > reports_seen:
        incident.recheck_at = now + _BETWEEN_RECHECKS
    else:
        incident.late_reports = Lateness.STALE
    return None


def _start_over(incident: Incident, evidence: str, inputs: Inputs) -> None:
    endings.reopen(incident)
    incident.rung = incident.rung_failures = 0
    incident.note(inputs.now, "reopened", f"The fault is there after all: {evidence}")
    planning.plan(incident, inputs)


def _come_back(incident: Incident, evidence: str, inputs: Inputs) -> Action | None:
    assert incident.resolved_at
    now, lasted = inputs.now, spell(incident.last_seen - incident.resolved_at)
    healed = outcomes.applied_steps(incident, incident.remedy) if incident.remedy else []
    soon = incident.last_seen - incident.resolved_at < inputs.settings.detection.relapse_window
    endings.reopen(incident)
    incident.fault_seen_at = now
    if not (healed and soon):
        _start_over(incident, evidence, inputs)
        return None
    reports.record_finding(incident, insanity.finding("INS-002", incident.key))
    text = f"INS-002: the fault came back {lasted} after {healed[0].type}: {evidence}"
    incident.note(now, "relapsed", text, action=healed[0], notice=NoticeKind.ESCALATED)
    incident.rung_failures += 1
    if incident.rung_failures < healed[0].max_attempts and healed[0].rung != ladders.OFF_LADDER:
        planning.plan(incident, inputs)
    else:
        outcomes.climb(incident, healed[0], inputs)
    return healed[0]
