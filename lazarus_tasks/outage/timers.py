"""What happens to an incident by the passing of time, and when to look at it next."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import ActionStatus, IncidentStatus, NoticeKind, Priority
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.outage import endings, guards, outcomes, planning
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target, worker_command

# How long a wakeup may take before the sweep assumes that it was lost.
GRACE = timedelta(seconds=3)
LONGEST_COUNTDOWN = timedelta(seconds=30)
_RECHECK_SOONEST, _RECHECK_LATEST = timedelta(seconds=3), timedelta(seconds=60)
_MOST_REMINDERS = 5


@dataclass(frozen=True)
class Timer:
    task: Literal["approve", "heal"]
    at: datetime
    priority: Priority
    # Tells one piece of work from another that is due at the same moment.
    subject: str


def timers_of(incident: Incident) -> set[Timer]:
    """A running action needs none: the sweep sends one when its lease or its wait runs out."""
    found = set()
    for action in incident.actions:
        if action.auto_approve_at:
            found.add(Timer("approve", action.auto_approve_at, action.priority, action.id))
        elif action.status is ActionStatus.PENDING and action.due_at:
            found.add(Timer("heal", action.due_at, action.priority, action.id))
    if incident.recheck_at:
        priority = Priority.LOW if incident.is_open else incident.priority
        found.add(Timer("heal", incident.recheck_at, priority, "recheck"))
    return found


def overdue_runs(incident: Incident, now: datetime) -> set[Timer]:
    running = (a for a in incident.actions if a.status is ActionStatus.RUNNING)
    return {Timer("heal", now, a.priority, a.id) for a in running if a.due_at and a.due_at <= now}


def tick(incident: Incident, inputs: Inputs, has_worker: Callable[[Target], bool]) -> None:
    now, settings = inputs.now, inputs.settings
    target = settings.target(incident.target)
    for action in list(incident.actions):
        if action.auto_approve_at and action.auto_approve_at <= now:
            text = f"Nobody objected, so {action.type} approves itself"
            incident.note(now, "approved", text, action=action)
            planning.release(incident, action, "countdown", inputs)
        elif action.status in (ActionStatus.PENDING, ActionStatus.RUNNING) and action.due_at:
            late = now - action.due_at >= settings.healing.worker_wait
            if target is None:
                why = f"{action.target} is no longer in the configuration"
            elif late and not has_worker(target):
                why = _no_worker(target)
            else:
                continue
            _strand(incident, action.id, why, now)
    if incident.recheck_at and now - incident.recheck_at >= settings.healing.worker_wait:
        if incident.is_open or target is None:
            incident.recheck_at = None
        elif not has_worker(target):
            incident.recheck_at = None
            why = f"Errors came after it was resolved, and {_no_worker(target)}"
            endings.escalate(incident, why, now)
    if (quiet := _quiet_at(incident, settings)) and quiet <= now:
        text = f"No report for {spell(settings.decision.quiet_after)}"
        endings.resolve(incident, "quiet", text, now)
    if (remind := _remind_at(incident, settings)) and remind <= now:
        _remind(incident, now)


def schedule(incident: Incident, inputs: Inputs) -> None:
    """Set the times by which the sweep finds it. Every change ends with this."""
    now, settings = inputs.now, inputs.settings
    if incident.is_open:
        incident.recheck_at = (
            incident.recheck_at or _next_recheck(incident, now)
            if _worth_rechecking(incident, settings)
            else None
        )
    times = [
        max(timer.at, now) + GRACE if timer.at - now <= LONGEST_COUNTDOWN else timer.at
        for timer in timers_of(incident)
    ]
    running = (a.due_at for a in incident.actions if a.status is ActionStatus.RUNNING)
    times += [due if due > now else now + GRACE for due in running if due]
    if remind := _remind_at(incident, settings):
        times.append(remind)
    # A storm saves the incident again and again, and must not keep pushing its turn away.
    soonest = min(times, default=None)
    incident.due_at = min(soonest, incident.due_at or soonest) if soonest else None
    incident.quiet_at = _quiet_at(incident, settings)


def _no_worker(target: Target) -> str:
    where = f" on the host {target.host}" if target.host else ""
    return f"no worker for {target.kind} targets is alive{where}; start `{worker_command(target)}`"


def _strand(incident: Incident, action_id: str, why: str, now: datetime) -> None:
    action = incident.action(action_id)
    if action.status is ActionStatus.RUNNING:
        why = f"its worker was lost, and it may or may not have been applied; {why}"
        endings.close(action, ActionStatus.FAILED, why)
        endings.escalate(incident, f"{action.type}: {why}", now)
    else:
        outcomes.refuse(incident, action, why, now)


def _with_a_person(incident: Incident) -> bool:
    remedy = incident.live_remedy
    if remedy:
        return remedy.status is ActionStatus.AWAITING_APPROVAL
    return incident.status is IncidentStatus.ESCALATED


def _worth_rechecking(incident: Incident, settings: Settings) -> bool:
    target = settings.target(incident.target)
    if target is None or not _with_a_person(incident):
        return False
    return incident.remedy is not None or (
        incident.type is target.outage_type() and target.can_probe()
    )


def _next_recheck(incident: Incident, now: datetime) -> datetime:
    return now + min(max((now - incident.first_seen) / 10, _RECHECK_SOONEST), _RECHECK_LATEST)


def _quiet_at(incident: Incident, settings: Settings) -> datetime | None:
    remedy = incident.live_remedy
    if (
        not incident.is_open
        or incident.halts
        or (remedy and (remedy.due_at or remedy.auto_approve_at))
    ):
        return None
    last = max(incident.last_seen, incident.fault_seen_at or incident.last_seen)
    return last + settings.decision.quiet_after


def _remind_at(incident: Incident, settings: Settings) -> datetime | None:
    """Each reminder comes twice as late as the one before."""
    remedy, since = incident.live_remedy, incident.paged_at
    if remedy and remedy.waiting_for and remedy.approved_at:
        # A hold ends by itself. Whatever else keeps a remedy back this long may be forgotten.
        held = guards.ON_HOLD in remedy.waiting_for
        since = None if held else max(remedy.approved_at, since or remedy.approved_at)
    elif not _with_a_person(incident) or (remedy and remedy.auto_approve_at):
        return None
    elif remedy and remedy.due_at:
        return remedy.due_at
    if not since or incident.acknowledged_by or incident.reminders >= _MOST_REMINDERS:
        return None
    due: datetime = since + settings.decision.remind_after * 2**incident.reminders
    return max(due, incident.muted_until or due)


def _remind(incident: Incident, now: datetime) -> None:
    incident.reminders += 1
    waited = spell(now - incident.first_seen)
    if (remedy := incident.live_remedy) and remedy.waiting_for:
        text = f"{remedy.type} on {remedy.target} has not run after {waited}: {remedy.waiting_for}"
        incident.note(now, "reminded", text, action=remedy, notice=NoticeKind.ESCALATED)
    elif remedy:
        remedy.due_at = None
        text = f"{remedy.type} on {remedy.target} still waits for approval, after {waited}"
        incident.note(now, "reminded", text, action=remedy, notice=NoticeKind.APPROVAL_REQUIRED)
    else:
        text = f"Nobody has acknowledged this incident, after {waited}"
        incident.note(now, "reminded", text, notice=NoticeKind.ESCALATED)
