"""The ways in which Lazarus stops working on an incident."""

from datetime import datetime

from lazarus_tasks.model.enums import ActionStatus, ActionType, IncidentStatus, NoticeKind, Safety
from lazarus_tasks.model.incident import Incident, Lateness, Resolution
from lazarus_tasks.model.remedy import Action, HealingResult, new_action_id
from lazarus_tasks.outage import safety


def close(action: Action, status: ActionStatus, error: str | None = None) -> None:
    action.status = status
    action.due_at = action.auto_approve_at = action.waiting_for = None
    if error:
        action.result = HealingResult(success=False, message=error, error=error)


def is_running(incident: Incident) -> bool:
    remedy = incident.remedy
    return remedy is not None and remedy.status is ActionStatus.RUNNING


def withdraw(incident: Incident, why: str, now: datetime) -> None:
    """A running action is left to finish."""
    remedy = incident.live_remedy
    if remedy and not is_running(incident):
        close(remedy, ActionStatus.WITHDRAWN, f"withdrawn: {why}")
        incident.note(now, "withdrawn", f"{remedy.type} is withdrawn: {why}", action=remedy)


def escalate(
    incident: Incident,
    why: str,
    now: datetime,
    *,
    actor: str | None = None,
    level: Safety = Safety.MANUAL,
) -> None:
    withdraw(incident, "the incident goes to a person", now)
    incident.status, incident.acknowledged_by, incident.reminders = (
        IncidentStatus.ESCALATED,
        None,
        0,
    )
    incident.resolved_at = incident.resolution = None
    incident.doubted = False
    action = _record(incident, ActionType.ESCALATE, level, why, now)
    incident.note(now, "escalated", why, actor=actor, action=action, notice=NoticeKind.ESCALATED)


def halt(incident: Incident, targets: list[str], why: str, now: datetime) -> None:
    """The stage halts whatever is new in `incident.halts` before it saves the incident."""
    withdraw(incident, "this is an emergency", now)
    new = [name for name in targets if name not in incident.halts]
    known = bool(incident.halts) or (
        not targets and any(a.type == ActionType.HALT for a in incident.actions)
    )
    incident.halts += new
    halted = f"Halted until `lazarus resume TARGET`: {_listed(new)}" if new else ""
    if known and incident.status is IncidentStatus.ESCALATED:
        if new:
            incident.note(now, "halted", halted)
        return
    incident.status, incident.acknowledged_by = IncidentStatus.ESCALATED, None
    action = _record(incident, ActionType.HALT, Safety.EMERGENCY, why, now)
    action.plan = [halted or "No further target is affected"]
    text = f"{why}. {action.plan[0]}"
    incident.note(now, "halted", text, action=action, notice=NoticeKind.EMERGENCY)


def lift_halts(incident: Incident, names: list[str], by: str, now: datetime) -> None:
    """An emergency is over when its last target has been resumed."""
    incident.halts = [name for name in incident.halts if name not in names]
    incident.note(now, "resumed", f"Resumed: {_listed(names)}", actor=by)
    if incident.is_open and not incident.halts and not incident.live_remedy:
        resolve(incident, "by_operator", "Every halted target has been resumed", now, by)


def resolve(
    incident: Incident, how: Resolution, text: str, now: datetime, actor: str | None = None
) -> None:
    withdraw(incident, "the incident is resolved", now)
    notice = NoticeKind.HEALED if how in ("verified", "unverified") else None
    announced = any(entry.notice is NoticeKind.GUARDED for entry in incident.timeline)
    if incident.paged_at or (announced and not notice):
        notice = NoticeKind.ALL_CLEAR
    incident.status, incident.resolution, incident.resolved_at = IncidentStatus.RESOLVED, how, now
    incident.recheck_at = incident.fault_seen_at = incident.paged_at = None
    incident.late_reports, incident.doubted = Lateness.STALE, False
    if incident.halts:
        text += f". Still halted: {_listed(incident.halts)}"
    incident.note(now, "resolved", text, actor=actor, notice=notice)


def reopen(incident: Incident) -> None:
    incident.status = IncidentStatus.NEW
    incident.resolved_at = incident.resolution = incident.recheck_at = None
    incident.acknowledged_by, incident.doubted = None, False


def _record(incident: Incident, kind: ActionType, level: Safety, why: str, now: datetime) -> Action:
    action = Action(
        id=new_action_id(),
        incident_id=incident.id,
        type=kind.value,
        target=incident.target,
        safety=level,
        priority=safety.priority(incident.severity, level),
        status=ActionStatus.COMPLETED,
        reasons=[why],
        escalation_path=safety.ESCALATION_PATHS[level],
        created_at=now,
    )
    incident.actions.append(action)
    return action


def _listed(names: list[str]) -> str:
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")
