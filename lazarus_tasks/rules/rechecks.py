"""What a check that changed nothing does to its incident: a recovery, or a relapse."""

from datetime import timedelta

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.incident import Incident, Lateness
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.model.words import NoticeKind
from lazarus_tasks.rules import endings, insanity, ladders, outcomes, planning, reports
from lazarus_tasks.rules.world import World

_BETWEEN_RECHECKS = timedelta(milliseconds=500)


def take_in(
    incident: Incident, present: bool | None, evidence: str, reports_seen: int, world: World
) -> Action | None:
    """Returns the action whose fault has relapsed."""
    now = world.now
    incident.recheck_at = None
    if incident.is_open:
        if present:
            incident.fault_seen_at = now
            if incident.doubted:
                _start_over(incident, evidence, world)
        elif present is False and incident.fault_seen_at:
            reports.recover(incident, f"It has recovered: {evidence}", now, world)
        return None
    if incident.superseded or incident.resolution not in reports.CHECKED:
        return None
    assert incident.resolved_at
    if present is None:
        present, evidence = incident.late_reports is Lateness.AFTER_THE_HEAL, "errors go on"
    elif not present and incident.late_reports is not Lateness.STALE:
        outcomes.count_green(incident, evidence, now)
    if present:
        return _come_back(incident, evidence, world)
    if not incident.is_open and incident.count > reports_seen:
        incident.recheck_at = now + _BETWEEN_RECHECKS
    else:
        incident.late_reports = Lateness.STALE
    return None


def _start_over(incident: Incident, evidence: str, world: World) -> None:
    endings.reopen(incident)
    incident.rung = incident.rung_failures = 0
    incident.note(world.now, "reopened", f"The fault is there after all: {evidence}")
    planning.plan(incident, world)


def _come_back(incident: Incident, evidence: str, world: World) -> Action | None:
    assert incident.resolved_at
    now, lasted = world.now, spell(incident.last_seen - incident.resolved_at)
    healed = outcomes.applied_steps(incident, incident.remedy) if incident.remedy else []
    soon = incident.last_seen - incident.resolved_at < world.settings.detection.relapse_window
    endings.reopen(incident)
    incident.fault_seen_at = now
    if not (healed and soon):
        _start_over(incident, evidence, world)
        return None
    reports.record_finding(incident, insanity.finding("INS-002", incident.key))
    text = f"INS-002: the fault came back {lasted} after {healed[0].type}: {evidence}"
    incident.note(now, "relapsed", text, action=healed[0], notice=NoticeKind.ESCALATED)
    incident.rung_failures += 1
    if incident.rung_failures < healed[0].max_attempts and healed[0].rung != ladders.OFF_LADDER:
        planning.plan(incident, world)
    else:
        outcomes.climb(incident, healed[0], world)
    return healed[0]
