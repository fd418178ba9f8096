"""What people, and applications through /heal, can ask of an incident."""

from datetime import datetime, timedelta

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import (
    ActionStatus,
    ActionType,
    IncidentStatus,
    Safety,
)
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Decision, Reason
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.outage import (
    culprit,
    endings,
    evidence,
    judge,
    ladders,
    members,
    planning,
    rungs,
    states,
)
from lazarus_tasks.outage.inputs import Conflict, Inputs, Invalid
from lazarus_tasks.settings.policy import Rung
from lazarus_tasks.settings.target import Target

# An application that reports and then asks may find the heal just done. Later, it is checked again.
_STILL_TRUE = timedelta(seconds=2)
# `reset` retries by itself, and a script may follow it with a retry of its own.
_JUST_RETRIED = timedelta(minutes=1)


def current(incident: Incident, action: Action, inputs: Inputs) -> tuple[Incident, Action]:
    """The action that an answer about this one is meant for: the same question, asked again."""
    lead = inputs.incidents.lead_of(incident)
    waiting = lead.live_remedy
    if waiting and waiting is not action and planning.stands_for(waiting, action):
        return lead, waiting
    return incident, action


def approve(
    incident: Incident, action: Action, by: str, inputs: Inputs, reason: str = ""
) -> Action:
    _require_waiting(action)
    text = _because(f"{action.type} is approved", reason)
    incident.note(inputs.now, "approved", text, actor=by, action=action)
    if incident.decision:
        incident.decision.not_before = None
    planning.release(incident, action, by, inputs)
    return action


def reject(incident: Incident, action: Action, by: str, reason: str, inputs: Inputs) -> Action:
    _require_waiting(action)
    states.move_action(action, ActionStatus.REJECTED, f"rejected by {by}")
    decision = _decision(incident, by)
    decision.refused.append(action.plan_digest)
    decision.took_over = Reason.REJECTED
    text = _because(f"{action.type} is rejected", reason)
    incident.note(inputs.now, "rejected", text, actor=by, action=action)
    why = f"{by} rejected {action.type}, so a person must take over"
    endings.escalate(incident, Reason.REJECTED, why, inputs)
    return action


def delay(
    incident: Incident, action: Action, by: str, until: datetime, inputs: Inputs, reason: str = ""
) -> Action:
    """It approves nothing: a countdown ends later, and a MANUAL action is asked about later."""
    _require_waiting(action)
    too_short = action.auto_approve_at is not None and until <= action.auto_approve_at
    if action.auto_approve_at:
        until = action.auto_approve_at = max(until, action.auto_approve_at)
    action.due_at = _decision(incident, by).not_before = until
    how = "is not delayed further, as it already waits" if too_short else "is delayed"
    text = _because(f"{action.type} {how} for {spell(until - inputs.now)}", reason)
    incident.note(inputs.now, "delayed", text, actor=by, action=action)
    return action


def modify(
    incident: Incident,
    action: Action,
    by: str,
    choice: str | None,
    parameters: dict[str, str],
    inputs: Inputs,
) -> Action:
    """The result is a new action, so that no approval of the old plan can start the new one."""
    _require_waiting(action)
    if choice is None and not parameters:
        raise Invalid("Say what to change: another rung, or a parameter.")
    ladder = planning.rungs_of(incident, inputs.settings)
    number = action.rung if choice is None else _find(ladder, choice)
    if number is None or not 0 <= number < len(ladder):
        names = ", ".join(f"{n} ({ladders.name_of(rung)})" for n, rung in enumerate(ladder, 1))
        raise Invalid(f"That is no rung of this incident's ladder. Choose from: {names or 'none'}.")
    declared = ladder[number].parameters
    for name, value in parameters.items():
        if value not in declared.get(name, ()):
            offer = "; ".join(f"{key}: {', '.join(values)}" for key, values in declared.items())
            raise Invalid(
                f"{name}={value} is not declared for this rung. It has: {offer or 'none'}."
            )
    states.move_action(action, ActionStatus.WITHDRAWN, f"modified by {by}")
    decision = _decision(incident, by)
    incident.note(inputs.now, "modified", f"{action.type} is replaced", actor=by, action=action)
    kept = action.parameters if number == action.rung else {}
    incident.spent[incident.symptom.type], incident.rung_failures = list(range(number)), 0
    floor = (action.safety, f"it replaces a {action.safety} action")
    planning.propose(
        incident,
        ladder[number],
        number,
        inputs,
        parameters=kept | parameters,
        at_least=floor,
        asked_for=True,
    )
    # Only now, since another parameter of the same rung has the same digest.
    decision.refused.append(action.plan_digest)
    return incident.actions[-1]


def request(incident: Incident, wanted: str, inputs: Inputs) -> Action:
    """An application asks for an action. It gets no more than the safety rules allow."""
    if incident.superseded:
        raise Conflict("That error was resolved, and a later incident has taken its place.")
    target, now = inputs.settings.target(incident.target), inputs.now
    if incident.halts and incident.is_open:
        return incident.actions[-1]
    if wanted == ActionType.ESCALATE:
        if incident.status is not IncidentStatus.ESCALATED:
            endings.escalate(
                incident, Reason.REQUESTED, "The application asked for a person", inputs
            )
        return incident.actions[-1]
    if incident.reason is Reason.WAITING:
        raise Conflict(f"Nothing is done for now. {incident.timeline[-1].text}.")
    remedy = incident.remedy
    run = [a for a in incident.actions if remedy and a.run_id == remedy.run_id]
    ladder = planning.rungs_of(incident, inputs.settings)
    number = _find(ladder, wanted) if not wanted.isdecimal() else None
    if remedy and (any(a.type == wanted for a in run) or number == remedy.rung):
        just_done = (
            incident.resolved_at
            and not incident.recheck_at
            and (now - incident.resolved_at < _STILL_TRUE)
        )
        if remedy.live or just_done or remedy.status is ActionStatus.OBSERVED:
            return run[0]
    if remedy and (remedy.live or rungs.has_begun(incident)):
        raise Conflict(f"{remedy.type} is already {remedy.status} for this error.")
    if target is None:
        raise Invalid(f"No target matches the component {incident.component}; declare one.")
    if number is None and wanted not in {*target.actions(), ActionType.HALT}:
        possible = ", ".join(sorted(target.actions())) or "nothing"
        raise Invalid(f"{incident.target} cannot do {wanted}; it can: {possible}.")
    floor = (Safety.MANUAL, "the incident was with a person")
    escalated = incident.status is IncidentStatus.ESCALATED
    _lead_again(incident, inputs)
    escalated |= incident.decision is not None and incident.decision.took_over is not None
    endings.reopen(incident)
    judge.revive(incident)
    incident.note(now, "requested", f"The application asked for {wanted}")
    incident.rung_failures = 0
    if wanted == ActionType.HALT and incident.target:
        endings.halt(incident, [incident.target], "The application asked for a halt", inputs)
    elif number is None:
        planning.propose(incident, ladders.off_ladder(wanted), ladders.OFF_LADDER, inputs)
    else:
        planning.propose(
            incident, ladder[number], number, inputs, at_least=floor if escalated else None
        )
    return incident.actions[-1]


def trial(target: Target, name: str, wanted: str | None, by: str, inputs: Inputs) -> Incident:
    """An incident for trying a remedy out on a healthy target, under all the usual guards."""
    offers = [
        (kind, number, rung)
        for kind in dict.fromkeys((target.outage_type(), *inputs.settings.types))
        for number, rung in enumerate(ladders.usable_rungs(inputs.settings, target, kind, None))
    ]
    chosen = next((offer for offer in offers if wanted in (None, offer[2].do[0].action)), None)
    if chosen is None:
        names = ", ".join(dict.fromkeys(rung.do[0].action for _, _, rung in offers))
        raise Invalid(f"{name} has no such remedy. It has: {names or 'none'}.")
    kind, number, rung = chosen
    message = f"{by} is trying out {ladders.name_of(rung)}"
    incident = members.finding(culprit.Blame(name, kind, message), inputs)
    inputs.incidents.edit(incident, new=True)
    incident.focus = members.absorb(incident, incident, evidence.so_far(incident)).key
    action = planning.propose(incident, rung, number, inputs, asked_for=True)
    if action and action.live:
        action.forced, action.max_attempts = True, 1
        incident.timeline[-1].notice = incident.paged_at = incident.owed_page = None
        incident.page_sent = False
        if action.status is ActionStatus.AWAITING_APPROVAL:
            planning.release(incident, action, by, inputs)
        action.approved_by = by
    return incident


def retry(incident: Incident, by: str, inputs: Inputs) -> None:
    """Start the ladder again, once a person has removed what made it fail."""
    retried = (entry.at for entry in incident.timeline if entry.kind == "retried")
    just_now = inputs.now - max(retried, default=inputs.now - _JUST_RETRIED) < _JUST_RETRIED
    if just_now and incident.status is not IncidentStatus.ESCALATED:
        return
    _require_open(incident)
    if (remedy := incident.remedy) and (remedy.live or rungs.has_begun(incident)):
        raise Conflict(f"{remedy.type} is already {remedy.status} for this incident.")
    if not planning.rungs_of(incident, inputs.settings):
        raise Invalid("There is no remedy to try: no target declares one for this error.")
    incident.note(inputs.now, "retried", "The ladder starts again", actor=by)
    _lead_again(incident, inputs)
    incident.decision = None
    if incident.wave:
        incident.wave.has_turn = True
    judge.start_over(incident, inputs)


def acknowledge(incident: Incident, by: str, inputs: Inputs) -> None:
    _require_open(incident)
    incident.acknowledged_by = by
    if incident.status is IncidentStatus.NEW:
        states.move(incident, Reason.ACKNOWLEDGED)
    incident.note(inputs.now, "acknowledged", "Acknowledged; reminders stop", actor=by)


def mute(incident: Incident, by: str, until: datetime, inputs: Inputs) -> None:
    """Only notifications stop, also for the fault's next incidents. Healing goes on."""
    muted = until > inputs.now
    incident.muted_until = until if muted else None
    text = f"Muted for {spell(until - inputs.now)}" if muted else "No longer muted"
    incident.note(inputs.now, "muted", text, actor=by)


def resolve(incident: Incident, by: str, reason: str, inputs: Inputs) -> None:
    _require_open(incident)
    if rungs.has_begun(incident):
        raise Conflict("A remedy is running. Wait for its result, then resolve the incident.")
    text = _because("Resolved by hand", reason)
    endings.resolve(incident, Reason.BY_OPERATOR, text, inputs, actor=by)


def _because(text: str, reason: str) -> str:
    return f"{text}: {reason}" if reason else text


def _decision(incident: Incident, by: str) -> Decision:
    incident.decision = incident.decision or Decision(by=by)
    incident.decision.by = by
    return incident.decision


def _lead_again(incident: Incident, inputs: Inputs) -> None:
    if not members.reclaim(incident, inputs):
        raise Conflict(f"{incident.target} has another outage now; `lazarus status` shows it.")


def _find(ladder: list[Rung], choice: str) -> int | None:
    """By its number from 1, else by its first action, else by any of its actions."""
    if choice.isdecimal():
        return int(choice[:6]) - 1
    first = (n for n, rung in enumerate(ladder) if rung.do[0].action == choice)
    within = (n for n, rung in enumerate(ladder) if any(s.action == choice for s in rung.do))
    return next(first, next(within, None))


def _require_waiting(action: Action) -> None:
    if action.status is not ActionStatus.AWAITING_APPROVAL:
        how = f", approved by {action.approved_by}" if action.approved_by else ""
        raise Conflict(f"Too late: {action.type} is {action.status}{how}.")


def _require_open(incident: Incident) -> None:
    if not incident.is_open:
        raise Conflict("Too late: the incident is already resolved.")
