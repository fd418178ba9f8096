"""What happens to an incident by the passing of time, and when to look at it next."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import ActionStatus, IncidentStatus, Priority
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Reason
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.outage import (
    endings,
    evidence,
    judge,
    members,
    outcomes,
    paging,
    planning,
    rungs,
    states,
    triage,
)
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target

# How long a wake-up may take before the sweep assumes that it was lost.
GRACE = timedelta(seconds=3)
LONGEST_COUNTDOWN = timedelta(seconds=30)
_RECHECK_SOONEST, _RECHECK_LATEST = timedelta(seconds=3), timedelta(seconds=60)
# For a sender that says when its alert is over, in case it was set up never to.
_ALERT_FORGOTTEN = timedelta(days=7)
_MOST_ENTRIES, _FIRST_ENTRIES, _MOST_ACTIONS = 100, 20, 40


@dataclass(frozen=True)
class Timer:
    task: Literal["approve", "heal"]
    at: datetime
    priority: Priority
    # Tells one piece of work from another that is due at the same moment.
    subject: str


def timers_of(incident: Incident) -> set[Timer]:
    """An action that a worker has needs none: the sweep sends one when its lease runs out."""
    found = set()
    for action in incident.actions:
        if action.auto_approve_at:
            found.add(Timer("approve", action.auto_approve_at, action.priority, action.id))
        elif (action.status is ActionStatus.PENDING or action.parked) and action.due_at:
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
    inputs.incidents.edit(incident)
    _mind_actions(incident, inputs, has_worker)
    if incident.review_at and incident.review_at <= now:
        incident.review_at = None
        _review(incident, inputs)
    if incident.retry_at and incident.retry_at <= now:
        incident.retry_at, incident.retries = None, incident.retries + 1
        if incident.reason is Reason.GAVE_UP and not incident.acknowledged_by:
            incident.note(now, "retried", "The ladder starts again, in case its obstacle has gone")
            judge.start_over(incident, inputs)
    if (quiet := _quiet_at(incident, settings)) and quiet <= now:
        text = f"No report for {spell(now - evidence.last_error(incident))}"
        endings.resolve(incident, Reason.QUIET, text, inputs)
    if (remind := paging.remind_at(incident, inputs)) and remind <= now:
        paging.remind(incident, inputs)
    endings.end_if_calm(incident, now)
    inputs.incidents.done()


def schedule(incident: Incident, inputs: Inputs) -> None:
    """Set the times by which the sweep finds it. Every change ends with this."""
    now, settings = inputs.now, inputs.settings
    if incident.is_open:
        wanted = _worth_rechecking(incident, settings)
        incident.recheck_at = (
            (incident.recheck_at or _next_recheck(incident, now)) if wanted else None
        )
    times = [
        max(timer.at, now) + GRACE if timer.at - now <= LONGEST_COUNTDOWN else timer.at
        for timer in timers_of(incident)
    ]
    running = (a.due_at for a in incident.actions if a.status is ActionStatus.RUNNING)
    times += [due if due > now else now + GRACE for due in running if due]
    if incident.ends_at:
        times.append(incident.ends_at if incident.ends_at > now else now + GRACE)
    times += filter(
        None, (paging.remind_at(incident, inputs), incident.review_at, incident.retry_at)
    )
    # A storm saves the incident again and again, and must not keep pushing its turn away.
    soonest = min(times, default=None)
    incident.due_at = min(soonest, incident.due_at or soonest) if soonest else None
    incident.quiet_at = _quiet_at(incident, settings)
    _bound(incident)


def _review(incident: Incident, inputs: Inputs) -> None:
    if incident.lead_id:
        members.follow(incident, inputs)
    elif incident.symptoms:
        judge.review(incident, inputs)
    elif incident.is_open and not incident.actions:
        triage.place(incident, evidence.so_far(incident), inputs)
    paging.send_owed(incident, inputs)


def _mind_actions(incident: Incident, inputs: Inputs, has_worker: Callable[[Target], bool]) -> None:
    now, patience = inputs.now, inputs.settings.healing.worker_wait
    target = inputs.settings.target(incident.target)
    for action in list(incident.actions):
        if action.auto_approve_at and action.auto_approve_at <= now:
            text = f"Nobody objected, so {action.type} approves itself"
            incident.note(now, "approved", text, action=action)
            planning.release(incident, action, "countdown", inputs)
        elif action.status in (ActionStatus.PENDING, ActionStatus.RUNNING) and action.due_at:
            if target is None:
                _strand(
                    incident, action, f"{action.target} is no longer in the configuration", inputs
                )
            elif now - action.due_at >= patience and not has_worker(target):
                _await_worker(incident, action, _no_worker(target, inputs.settings), inputs)
    if incident.recheck_at and now - incident.recheck_at >= patience:
        if incident.is_open or target is None:
            incident.recheck_at = None
        elif not has_worker(target):
            incident.recheck_at = None
            why = f"Errors came after it was resolved, and {_no_worker(target, inputs.settings)}"
            endings.escalate(incident, Reason.CANNOT_RUN, why, inputs)


def _no_worker(target: Target, settings: Settings) -> str:
    where = f" on the host {target.host}" if target.host else ""
    command = settings.worker_command(target)
    return f"no worker for {target.kind} targets is alive{where}; start `{command}`"


def _await_worker(incident: Incident, action: Action, why: str, inputs: Inputs) -> None:
    """A remedy does not run when a worker returns much later, but a clean-up does."""
    if not action.cleanup:
        _strand(incident, action, why, inputs)
    elif incident.status is not IncidentStatus.ESCALATED:
        endings.escalate(incident, Reason.NOT_CLEANED_UP, f"Its clean-up waits: {why}", inputs)


def _strand(incident: Incident, action: Action, why: str, inputs: Inputs) -> None:
    if action.status is not ActionStatus.RUNNING:
        return outcomes.refuse(incident, action, Reason.CANNOT_RUN, why, inputs)
    why = f"its worker was lost, and it may or may not have been applied; {why}"
    states.move_action(action, ActionStatus.FAILED, why)
    action.touched = True
    endings.escalate(incident, Reason.OUTCOME_UNKNOWN, f"{action.type}: {why}", inputs)
    if action.run_id:
        rungs.clean_up(incident, action, inputs.now, failed=True)
    return None


def _worth_rechecking(incident: Incident, settings: Settings) -> bool:
    """Only while it is with a person, who should not be left with a fault that has gone."""
    target, remedy = settings.target(incident.target), incident.live_remedy
    if target is None or incident.lead_id or rungs.has_begun(incident):
        return False
    if remedy:
        return remedy.status is ActionStatus.AWAITING_APPROVAL
    if incident.reason is Reason.OBSERVED:
        # Others may be waiting for it, and it may have no `watch`.
        needed = any(target.name in other.depends_on for other in settings.targets.values())
        return needed and evidence.is_outage(target, incident.symptom)
    seen = incident.remedy is not None or evidence.is_outage(target, incident.symptom)
    return seen and incident.status is IncidentStatus.ESCALATED


def _next_recheck(incident: Incident, now: datetime) -> datetime:
    return now + min(max((now - incident.first_seen) / 10, _RECHECK_SOONEST), _RECHECK_LATEST)


def _quiet_at(incident: Incident, settings: Settings) -> datetime | None:
    remedy = incident.live_remedy
    if not incident.is_open or incident.halts or incident.lead_id or rungs.has_begun(incident):
        return None
    if incident.waits_for or (remedy and (remedy.due_at or remedy.auto_approve_at)):
        return None
    last = evidence.last_error(incident)
    last = max(last, incident.fault_seen_at or last)
    left = [symptom for symptom in incident.symptoms if symptom.count]
    firing = any(s.resolved_by_sender for s in left) if left else incident.event.resolved_by_sender
    return last + max(settings.decision.quiet_after, _ALERT_FORGOTTEN * firing)


def _bound(incident: Incident) -> None:
    """Keep how it began and what is recent. The attempts stay whole in the history."""
    if (surplus := min(len(incident.timeline) - _MOST_ENTRIES, incident.told - _FIRST_ENTRIES)) > 0:
        del incident.timeline[_FIRST_ENTRIES : _FIRST_ENTRIES + surplus]
        incident.told -= surplus
        incident.dropped_entries += surplus
    if len(incident.actions) > _MOST_ACTIONS:
        untold = {entry.action_id for entry in incident.timeline[incident.told :]}
        kept = [*incident.actions[-_MOST_ACTIONS // 2 :], *(a for a in incident.actions if a.live)]
        runs, undone = {a.run_id or a.id for a in kept}, {a.undoes or a.id for a in kept}
        incident.actions = [
            action
            for action in incident.actions
            if (action.run_id or action.id) in runs
            or action.id in untold
            or action.attempt_id in undone
        ]
