"""The ways in which Lazarus stops working on an outage."""

from datetime import datetime, timedelta
from typing import cast

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import ActionStatus, ActionType, IncidentStatus, NoticeKind, Safety
from lazarus_tasks.model.incident import Incident, Resolution
from lazarus_tasks.model.outage import Decision, Lateness, Reason
from lazarus_tasks.model.remedy import Action, new_action_id
from lazarus_tasks.outage import evidence, paging, rungs, safety, states
from lazarus_tasks.outage.inputs import Inputs

_LONGEST_CALM = timedelta(minutes=15)


def withdraw(incident: Incident, why: str, now: datetime) -> None:
    """A running action is left to finish, and a rung that has begun is cleaned up."""
    remedy = incident.live_remedy
    if remedy and remedy.status is not ActionStatus.RUNNING:
        states.move_action(remedy, ActionStatus.WITHDRAWN, f"withdrawn: {why}")
        incident.note(now, "withdrawn", f"{remedy.type} is withdrawn: {why}", action=remedy)
        rungs.clean_up(incident, remedy, now, failed=True)


def escalate(
    incident: Incident,
    reason: Reason,
    why: str,
    inputs: Inputs,
    *,
    level: Safety = Safety.MANUAL,
    topic: str = paging.TAKE_OVER,
) -> None:
    now = inputs.now
    withdraw(incident, "the incident goes to a person", now)
    if incident.reason not in states.FOR_A_PERSON_ALONE:
        states.move(incident, reason)
    incident.waits_for = incident.retry_at = None
    action = _record(incident, ActionType.ESCALATE, level, why, now)
    entry = incident.note(now, "escalated", why, action=action)
    paging.page(incident, entry, NoticeKind.ESCALATED, topic, inputs)
    paging.page_if_down(incident, inputs)


def halt(incident: Incident, targets: list[str], why: str, inputs: Inputs) -> None:
    """The stage halts whatever is new in `incident.halts` before it saves the incident."""
    now = inputs.now
    withdraw(incident, "this is an emergency", now)
    new = [name for name in targets if name not in incident.halts]
    incident.halts += new
    halted = f"Halted until `lazarus resume TARGET`: {_listed(new)}" if new else ""
    if incident.reason is Reason.EMERGENCY:
        if new:
            incident.note(now, "halted", halted)
        return
    states.move(incident, Reason.EMERGENCY)
    action = _record(incident, ActionType.HALT, Safety.EMERGENCY, why, now)
    action.plan = [halted or "No further target is affected"]
    entry = incident.note(now, "halted", f"{why}. {action.plan[0]}", action=action)
    paging.page(incident, entry, NoticeKind.EMERGENCY, "emergency", inputs)


def lift_halts(incident: Incident, names: list[str], by: str, inputs: Inputs) -> None:
    """An emergency is over when its last target has been resumed."""
    incident.halts = [name for name in incident.halts if name not in names]
    incident.note(inputs.now, "resumed", f"Resumed: {_listed(names)}", actor=by)
    if incident.is_open and not incident.halts and not incident.live_remedy:
        resolve(incident, Reason.BY_OPERATOR, "Every halted target has been resumed", inputs, by)


def resolve(
    incident: Incident, how: Reason, text: str, inputs: Inputs, actor: str | None = None
) -> None:
    """The outage ends only once it has stayed away, so that a flapping target is one outage."""
    now = inputs.now
    withdraw(incident, "the incident is resolved", now)
    announced = not incident.flaps and any(
        e.notice is NoticeKind.GUARDED for e in incident.timeline
    )
    healed = how in (Reason.VERIFIED, Reason.UNVERIFIED)
    notice = NoticeKind.HEALED if healed or (announced and not incident.page_sent) else None
    states.move(incident, how)
    incident.resolution, incident.resolved_at = cast(Resolution, how.value), now
    incident.recheck_at = incident.fault_seen_at = incident.owed_page = incident.retry_at = None
    incident.late_reports, incident.waits_for, incident.asked_at = Lateness.STALE, None, None
    for symptom in incident.symptoms:
        if symptom.count:
            evidence.clear(symptom, now)
    if incident.decision and incident.decision.took_over is Reason.ROLLED_BACK:
        incident.decision = None
    if incident.halts:
        text += f". Still halted: {_listed(incident.halts)}"
    incident.note(now, "resolved", text, actor=actor, notice=notice)
    if how in (Reason.BY_OPERATOR, Reason.QUIET):
        end(incident, text, now, actor)
    elif incident.claim or incident.paged_at or incident.decision:
        calm = inputs.settings.detection.relapse_window
        incident.ends_at = now + max(calm, min(calm * 2 ** min(incident.flaps, 10), _LONGEST_CALM))


def end_if_calm(incident: Incident, now: datetime) -> None:
    undecided = incident.recheck_at or any(
        a.live and a.safety is Safety.MANUAL for a in incident.actions
    )
    if incident.ends_at and incident.ends_at <= now and not undecided:
        end(incident, f"It has stayed well for {spell(now - (incident.resolved_at or now))}", now)


def end(incident: Incident, text: str, now: datetime, actor: str | None = None) -> None:
    """Whatever is reported next is another outage."""
    paging.all_clear(incident, text, now, actor)
    incident.claim = incident.ends_at = None
    # Only a delay outlives it, and binds the target's next outage too.
    decision = incident.decision
    delays = decision is not None and decision.not_before is not None and now < decision.not_before
    incident.decision = (
        Decision(by=decision.by, not_before=decision.not_before) if decision and delays else None
    )
    if incident.wave and not incident.wave.wide:
        incident.wave = None


def reopen(incident: Incident) -> None:
    incident.flaps += incident.status is IncidentStatus.RESOLVED
    states.move(incident, Reason.REOPENED)
    incident.recheck_at = incident.acknowledged_by = incident.retry_at = None
    # It may have ended with a dependency's outage, which says nothing about its next trouble.
    is_shared = incident.waits_for or (incident.wave and incident.wave.wide)
    if incident.claim and incident.claim == incident.target and not is_shared:
        incident.outage_id = incident.id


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
