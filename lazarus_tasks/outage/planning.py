"""Propose one rung, and say who must approve it."""

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import ActionStatus, ActionType, NoticeKind, Safety, Severity
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Reason, Symptom
from lazarus_tasks.model.remedy import Action, new_action_id
from lazarus_tasks.outage import endings, ladders, paging, releases, safety, states
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.outage.ledger import By
from lazarus_tasks.settings.policy import Rung
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target


def rungs_of(incident: Incident, settings: Settings, symptom: Symptom | None = None) -> list[Rung]:
    """For the symptom in focus, unless another is given."""
    target, symptom = settings.target(incident.target), symptom or incident.symptom
    return ladders.usable_rungs(settings, target, symptom.type, symptom.match) if target else []


def observes(settings: Settings, target: Target) -> bool:
    return (target.mode or settings.mode) == "observe"


def hides_from(cause: Incident, incident: Incident, settings: Settings) -> bool:
    """An observed outage gets neither a remedy nor a page, which what it breaks may be owed."""
    target = settings.target(incident.target)
    return cause.reason is Reason.OBSERVED and target is not None and not observes(settings, target)


def is_chatter(incident: Incident) -> bool:
    """An INFO or DEBUG line that merely reads like a fault."""
    return incident.severity.rank < Severity.WARN.rank and not incident.declared


def propose(
    incident: Incident,
    rung: Rung,
    number: int,
    inputs: Inputs,
    *,
    parameters: dict[str, str] | None = None,
    at_least: tuple[Safety, str] | None = None,
    asked_for: bool = False,
) -> Action | None:
    """With `asked_for`, a person is at the controls, and is not paged."""
    settings, now, symptom = inputs.settings, inputs.now, incident.symptom
    target = settings.target(incident.target)
    assert target and incident.target
    if not incident.actions:
        _inherit_delay(incident, inputs)
    verdict = safety.assess(incident, symptom, rung, inputs)
    level, reasons = verdict.level, verdict.reasons
    if at_least and at_least[0].rank > level.rank:
        level, reasons = at_least[0], [*reasons, at_least[1]]
    if level is Safety.EMERGENCY:
        endings.halt(incident, [incident.target], "; ".join(reasons), inputs)
        return None
    if not observes(settings, target) and not inputs.take_place(target.name):
        limit = settings.decision.max_queue_size
        why = f"the queue of {limit} actions (decision.maxQueueSize) has no place for {target.name}"
        incident.spent[symptom.type] = list(range(len(rungs_of(incident, settings))))
        endings.escalate(incident, Reason.CANNOT_RUN, why, inputs)
        return None
    chosen = {name: values[0] for name, values in rung.parameters.items()} | (parameters or {})
    if any(step.action == ActionType.ROLL_BACK_RELEASE for step in rung.do):
        chosen |= releases.parameters(incident, inputs) or {}
    action_id, first = new_action_id(), ladders.planned(target, rung.do[0])
    action = Action(
        id=action_id,
        run_id=action_id,
        incident_id=incident.id,
        type=first.type,
        name=first.name,
        step_digest=first.digest,
        treats=symptom.type,
        finals=[ladders.planned(target, step) for step in rung.finally_],
        target=incident.target,
        safety=level,
        priority=min(
            safety.priority(symptom.severity, level), incident.priority, key=lambda p: p.rank
        ),
        status=ActionStatus.AWAITING_APPROVAL,
        rung=number,
        plan=ladders.plan_of(settings, target, rung),
        plan_digest=ladders.digest_of(target, rung),
        parameters=chosen,
        reasons=reasons,
        escalation_path=safety.ESCALATION_PATHS[level],
        max_attempts=rung.attempts or settings.healing.max_retries,
        created_at=now,
    )
    told = any(stands_for(action, earlier) for earlier in incident.actions[-1:])
    incident.actions.append(action)
    incident.rung, incident.waits_for, incident.asked_at = max(number, 0), None, None
    if verdict.demoted and not any(entry.kind == "demoted" for entry in incident.timeline):
        text = f"AUTO is lowered to GUARDED: {verdict.demoted}"
        incident.note(now, "demoted", text, action=action, notice=NoticeKind.DEMOTED)
    if observes(settings, target):
        observe(
            incident, action, f"{_what(action, rung)}. Nothing is done: the mode is observe", inputs
        )
    else:
        _announce(incident, action, _what(action, rung), told or asked_for, inputs)
    return action


def stands_for(action: Action, earlier: Action) -> bool:
    """The same question, asked again after a flap. An answer to the earlier one counts for it."""
    same = (action.plan_digest, action.parameters) == (earlier.plan_digest, earlier.parameters)
    unanswered = earlier.status is ActionStatus.WITHDRAWN and not earlier.approved_by
    return same and unanswered and action.safety is earlier.safety


def release(incident: Incident, action: Action, by: str, inputs: Inputs) -> None:
    """Hand an approved action to the heal workers."""
    states.move_action(action, ActionStatus.PENDING)
    action.approved_by, action.approved_at, action.due_at = by, inputs.now, inputs.now
    states.move(incident, Reason.APPROVED)
    incident.recheck_at = None


def observe(incident: Incident, action: Action, text: str, inputs: Inputs) -> None:
    states.move_action(action, ActionStatus.OBSERVED)
    states.move(incident, Reason.OBSERVED)
    incident.note(inputs.now, "observed", text, action=action)


def _inherit_delay(incident: Incident, inputs: Inputs) -> None:
    """It moves here from an outage that has ended, so that an approval of this one lifts it."""
    earlier = inputs.incidents.first(By.DECIDED, str(incident.target))
    if earlier and earlier.decision and not (earlier.is_open or earlier.ends_at):
        decision, inputs.incidents.edit(earlier).decision = earlier.decision, None
        if decision.not_before and inputs.now < decision.not_before:
            incident.decision = decision


def _what(action: Action, rung: Rung) -> str:
    chosen = "".join(f", with {key}={value}" for key, value in action.parameters.items())
    plan = ", then ".join(action.plan)
    return f"{ladders.name_of(rung)} on {action.target} is {action.safety}: {plan}{chosen}"


def _announce(incident: Incident, action: Action, what: str, known: bool, inputs: Inputs) -> None:
    now, decision = inputs.now, incident.decision
    states.move(incident, Reason.PLANNED)
    # If it has to wait, its worker looks at once, so that the diff is there before the person.
    incident.recheck_at = now
    not_before = max((decision and decision.not_before) or now, now)
    if action.safety is Safety.AUTO:
        incident.note(now, "planned", what, action=action)
        release(incident, action, "policy", inputs)
    elif action.safety is Safety.GUARDED:
        due = action.auto_approve_at = max(
            now + inputs.settings.decision.auto_approve_timeout, not_before
        )
        text = f"{what}. It approves itself in {spell(due - now)} unless it is rejected"
        notice = None if known else NoticeKind.GUARDED
        incident.note(now, "planned", text, action=action, notice=notice)
    else:
        entry = incident.note(now, "planned", f"{what}. It waits for approval", action=action)
        if not_before > now:
            action.due_at = not_before
        elif not (known and incident.paged_at):
            topic = f"approve {action.run_id}"
            paging.page(incident, entry, NoticeKind.APPROVAL_REQUIRED, topic, inputs)
