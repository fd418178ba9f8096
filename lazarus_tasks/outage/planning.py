"""Choose the next rung for an incident, and who must approve it."""

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import (
    ActionStatus,
    ErrorType,
    IncidentStatus,
    NoticeKind,
    Safety,
    Severity,
)
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.remedy import Action, new_action_id
from lazarus_tasks.outage import endings, ladders, safety
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.settings.policy import Rung
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target


def rungs_of(incident: Incident, settings: Settings) -> list[Rung]:
    target = settings.target(incident.target)
    return ladders.usable_rungs(settings, target, incident.type, incident.match) if target else []


def observes(settings: Settings, target: Target) -> bool:
    return (target.mode or settings.mode) == "observe"


def is_chatter(incident: Incident) -> bool:
    """An INFO or DEBUG line that merely reads like a fault."""
    return incident.severity.rank < Severity.WARN.rank and not incident.declared


def plan(incident: Incident, inputs: Inputs) -> None:
    """Propose `incident.rung`, or hand over to a person when there is no such rung."""
    rungs = [] if is_chatter(incident) else rungs_of(incident, inputs.settings)
    incident.ladder = [*map(ladders.name_of, rungs), "ESCALATE"]
    if incident.rung < len(rungs):
        propose(incident, rungs[incident.rung], incident.rung, inputs)
    elif remedy := incident.remedy:
        last = remedy.result.error if remedy.result else None
        why = f"Giving up: no remedy is left for {incident.target}"
        endings.escalate(incident, f"{why}. Last result: {last}" if last else why, inputs.now)
    else:
        _keep(incident, inputs)


def propose(
    incident: Incident,
    rung: Rung,
    number: int,
    inputs: Inputs,
    *,
    parameters: dict[str, str] | None = None,
    at_least: tuple[Safety, str] | None = None,
) -> Action | None:
    settings, now = inputs.settings, inputs.now
    target = settings.target(incident.target)
    assert target and incident.target
    verdict = safety.assess(incident, rung, inputs)
    level, reasons = verdict.level, verdict.reasons
    if at_least and at_least[0].rank > level.rank:
        level, reasons = at_least[0], [*reasons, at_least[1]]
    if level is Safety.EMERGENCY:
        endings.halt(incident, [incident.target], "; ".join(reasons), now)
        return None
    if not observes(settings, target) and not inputs.take_place(target.name):
        limit = settings.decision.max_queue_size
        why = f"the queue of {limit} actions (decision.maxQueueSize) has no place for {target.name}"
        endings.escalate(incident, why, now)
        return None
    action_id = new_action_id()
    defaults = {name: values[0] for name, values in rung.parameters.items()}
    action = Action(
        id=action_id,
        run_id=action_id,
        incident_id=incident.id,
        type=rung.do[0].action,
        target=incident.target,
        safety=level,
        priority=min(
            safety.priority(incident.severity, level), incident.priority, key=lambda p: p.rank
        ),
        status=ActionStatus.AWAITING_APPROVAL,
        rung=number,
        plan=ladders.plan_of(settings, target, rung),
        plan_digest=ladders.digest_of(target, rung),
        parameters=defaults | (parameters or {}),
        reasons=reasons,
        escalation_path=safety.ESCALATION_PATHS[level],
        max_attempts=rung.attempts or settings.healing.max_retries,
        created_at=now,
    )
    incident.actions.append(action)
    if verdict.demoted:
        text = f"AUTO is lowered to GUARDED: {verdict.demoted}"
        incident.note(now, "demoted", text, action=action, notice=NoticeKind.DEMOTED)
    _announce(incident, action, ladders.name_of(rung), observes(settings, target), inputs)
    return action


def release(incident: Incident, action: Action, by: str, inputs: Inputs) -> None:
    """Hand an approved action to the heal workers."""
    action.status, action.approved_by, action.approved_at = ActionStatus.PENDING, by, inputs.now
    action.auto_approve_at, action.due_at = None, inputs.now
    incident.status, incident.recheck_at = IncidentStatus.HEALING, None


def _announce(
    incident: Incident, action: Action, name: str, observed: bool, inputs: Inputs
) -> None:
    chosen = "".join(f", with {key}={value}" for key, value in action.parameters.items())
    what = f"{name} on {action.target} is {action.safety}: {', then '.join(action.plan)}{chosen}"
    incident.status, now = IncidentStatus.ACK, inputs.now
    # If it has to wait, its worker looks at once, so that the diff is there before the person.
    incident.recheck_at = None if observed else now
    if observed:
        action.status = ActionStatus.OBSERVED
        incident.note(
            now, "observed", f"{what}. Nothing is done: the mode is observe", action=action
        )
    elif action.safety is Safety.AUTO:
        incident.note(now, "planned", what, action=action)
        release(incident, action, "policy", inputs)
    elif action.safety is Safety.GUARDED:
        wait = inputs.settings.decision.auto_approve_timeout
        action.auto_approve_at = now + wait
        text = f"{what}. It approves itself in {spell(wait)} unless it is rejected"
        incident.note(now, "planned", text, action=action, notice=NoticeKind.GUARDED)
    else:
        incident.acknowledged_by, incident.reminders = None, 0
        text = f"{what}. It waits for approval"
        incident.note(now, "planned", text, action=action, notice=NoticeKind.APPROVAL_REQUIRED)


def _keep(incident: Incident, inputs: Inputs) -> None:
    """There was never a remedy. Page if it is serious, and otherwise list it."""
    verdict, now = safety.assess(incident, None, inputs), inputs.now
    unknown = incident.type is ErrorType.UNKNOWN
    if is_chatter(incident):
        why = f"A report of severity {incident.severity} starts no remedy"
    elif verdict.level is Safety.EMERGENCY:
        targets = [incident.target] if incident.target else []
        return endings.halt(incident, targets, verdict.reasons[0], now)
    elif unknown:
        why = "No signature recognises this error, so nothing is touched"
    elif incident.target is None:
        why = f"No target matches the component {incident.component}, so nothing is touched"
    else:
        why = f"{incident.target} declares no remedy for {incident.type}"
    if incident.severity.rank >= (Severity.CRITICAL if unknown else Severity.ERROR).rank:
        endings.escalate(incident, why, now, level=verdict.level)
    elif all(entry.text != why for entry in incident.timeline):
        incident.note(now, "kept", why)
    return None
