"""An outage's next step. After each rung, the symptoms that remain choose the next one."""

from dataclasses import dataclass
from datetime import timedelta

from lazarus_tasks.model.enums import (
    ActionStatus,
    ActionType,
    ErrorType,
    IncidentStatus,
    NoticeKind,
    Safety,
)
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Reason, Symptom
from lazarus_tasks.outage import (
    culprit,
    endings,
    evidence,
    ladders,
    members,
    paging,
    planning,
    releases,
    rungs,
    safety,
    states,
    waves,
)
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.outage.ledger import is_handed_over
from lazarus_tasks.settings.policy import Rung, Step
from lazarus_tasks.settings.target import Target

_LOCAL = (ErrorType.DISK_FULL, ErrorType.CERTIFICATE_EXPIRED)
_WHILE_STARTING = timedelta(seconds=2)
_BETWEEN_PROBES = timedelta(milliseconds=500)
_FIRST_RETRY, _LATEST_RETRY = timedelta(minutes=5), timedelta(hours=1)


@dataclass(frozen=True)
class Choice:
    symptom: Symptom
    number: int
    rung: Rung
    level: Safety


def review(lead: Incident, inputs: Inputs) -> None:
    """Safe to call at any time: it does nothing unless something is to be decided."""
    target, remedy = inputs.settings.target(lead.target), lead.remedy
    if not lead.is_open or rungs.has_begun(lead):
        return None
    if lead.reason in states.FOR_A_PERSON_ALONE:
        return paging.page_if_down(lead, inputs)
    if remedy and remedy.live:
        return _reconsider(lead, inputs)
    if lead.decision and (reason := lead.decision.took_over):
        why = f"It is back, and {lead.decision.by} has taken it over"
        return endings.escalate(lead, reason, why, inputs)
    if target is None:
        why = f"{lead.target} is no longer in the configuration"
        return _once(lead, Reason.CANNOT_RUN, why, inputs)
    if lead.reason is Reason.OBSERVED and planning.observes(inputs.settings, target):
        return None
    if lead.waits_for and _still_waits(lead, target, inputs):
        return None
    if not remaining(lead, inputs):
        return _nothing_left(lead, inputs)
    if lead.status is IncidentStatus.ESCALATED and choose(lead, inputs) is None:
        return paging.page_if_down(lead, inputs)
    if _blames_a_dependency(lead, target, inputs) or _awaits_its_start(lead, target, inputs):
        return None
    choice = choose(lead, inputs)
    if choice is None and _blames_the_release(lead, inputs):
        choice = choose(lead, inputs)
    if any(s.type is target.outage_type() for s in remaining(lead, inputs)) and not lead.wave:
        waves.enrol(lead, target, inputs)
    waves.is_wide(lead, inputs)
    return _plan(lead, choice, target, inputs) if choice else _give_up(lead, target, inputs)


def remaining(lead: Incident, inputs: Inputs) -> list[Symptom]:
    target = inputs.settings.target(lead.target)
    return [s for s in lead.symptoms if evidence.remains(inputs.settings, target, s)]


def choose(lead: Incident, inputs: Inputs) -> Choice | None:
    """A release before what it causes; then the rung that needs the least from a person."""
    choices = []
    for symptom in [] if is_handed_over(lead) else remaining(lead, inputs):
        ladder = enumerate(planning.rungs_of(lead, inputs.settings, symptom))
        left = ((n, rung) for n, rung in ladder if n not in lead.spent.get(symptom.type, ()))
        if found := next((pair for pair in left if _is_possible(lead, pair[1], inputs)), None):
            level = safety.assess(lead, symptom, found[1], inputs).level
            choices.append(Choice(symptom, *found, level))

    def order(choice: Choice) -> tuple[bool, bool, int, bool]:
        kind, level = choice.symptom.type, choice.level
        is_new = choice.symptom.key != lead.focus
        return level is not Safety.EMERGENCY, kind is not ErrorType.BAD_RELEASE, level.rank, is_new

    return min(choices, key=order, default=None)


def spend(lead: Incident, number: int | None, inputs: Inputs) -> None:
    """The focus has had this rung, or all of them. Other symptoms do not get the same again."""
    target, focus = inputs.settings.target(lead.target), lead.symptom
    used = planning.rungs_of(lead, inputs.settings)[: None if number is None else number + 1]
    lead.spent[focus.type], lead.rung, lead.rung_failures = list(range(len(used))), len(used), 0
    digests = {ladders.digest_of(target, rung) for rung in used} if target else set()
    spend_plans(
        lead, [s for s in remaining(lead, inputs) if s.type is not focus.type], digests, inputs
    )


def spend_plans(lead: Incident, symptoms: list[Symptom], digests: set[str], inputs: Inputs) -> None:
    target = inputs.settings.target(lead.target)
    for symptom in symptoms:
        own = enumerate(planning.rungs_of(lead, inputs.settings, symptom))
        same = {n for n, rung in own if target and ladders.digest_of(target, rung) in digests}
        lead.spent[symptom.type] = sorted({*lead.spent.get(symptom.type, ()), *same})


def cured_with(lead: Incident, steps: list[Step], inputs: Inputs) -> list[Symptom]:
    """The symptoms whose own ladders hold one of these steps."""
    own = ((s, planning.rungs_of(lead, inputs.settings, s)) for s in lead.symptoms)
    return [s for s, ladder in own if any(step in steps for rung in ladder for step in rung.do)]


def start_over(lead: Incident, inputs: Inputs) -> None:
    endings.reopen(lead)
    lead.spent, lead.rung, lead.rung_failures = {}, 0, 0
    revive(lead)
    review(lead, inputs)


def revive(lead: Incident) -> None:
    """A check or a person says that the focus is there, whatever has been reported."""
    symptom = next((s for s in lead.symptoms if s.key == lead.focus), None)
    if symptom := symptom or next(iter(lead.symptoms), None):
        symptom.count, symptom.cleared_at = max(symptom.count, 1), None


def _is_possible(lead: Incident, rung: Rung, inputs: Inputs) -> bool:
    goes_back = any(step.action == ActionType.ROLL_BACK_RELEASE for step in rung.do)
    return not goes_back or releases.parameters(lead, inputs) is not None


def _reconsider(lead: Incident, inputs: Inputs) -> None:
    """A question that no person has answered must not hold up a remedy that needs less."""
    remedy = lead.remedy
    assert remedy
    if remedy.status is not ActionStatus.AWAITING_APPROVAL:
        return
    if lead.decision:
        paging.page_if_down(lead, inputs)
        return
    choice = choose(lead, inputs)
    other = choice is not None and choice.symptom.key != lead.focus
    emergency = choice is not None and choice.level is Safety.EMERGENCY
    if choice and other and (emergency or choice.level.rank < remedy.safety.rank):
        endings.withdraw(lead, f"{choice.symptom.type} comes first", inputs.now)
        review(lead, inputs)
    elif not remaining(lead, inputs):
        _nothing_left(lead, inputs)
    elif not remedy.auto_approve_at:
        paging.page_if_down(lead, inputs)


def _plan(lead: Incident, choice: Choice, target: Target, inputs: Inputs) -> None:
    if choice.symptom.key != lead.focus:
        lead.focus, lead.rung_failures = choice.symptom.key, 0
    lead.ladder = [*map(ladders.name_of, planning.rungs_of(lead, inputs.settings)), "ESCALATE"]
    by_itself = choice.level in (Safety.AUTO, Safety.GUARDED)
    if by_itself and lead.wave and not planning.observes(inputs.settings, target):
        # A target on hold would keep its turn from all the others.
        held = lead.wave.wide and paging.hold_ends(lead, inputs)
        if held or not waves.take_turn(lead, inputs):
            why = "Many targets have failed together, so it waits to see whether a remedy helps"
            return _wait(lead, why, inputs)
    planning.propose(lead, choice.rung, choice.number, inputs)
    return None


def _wait(lead: Incident, why: str, inputs: Inputs) -> None:
    if lead.reason is not Reason.WAITING:
        states.move(lead, Reason.WAITING)
        lead.note(inputs.now, "waiting", why)
    # It is woken when its turn comes, so thousands that wait need not all look each minute.
    crowd = waves.size(lead.wave, inputs) if lead.wave else 0
    lead.asked_at, lead.review_at = None, inputs.now + timedelta(seconds=min(60 + crowd / 10, 600))


def is_local(lead: Incident, inputs: Inputs) -> bool:
    """A full disk is not cured by waiting for a dependency, and may be what brought that down."""
    return all(symptom.type in _LOCAL for symptom in remaining(lead, inputs) or [lead.symptom])


def _blames_a_dependency(lead: Incident, target: Target, inputs: Inputs) -> bool:
    blame = None if is_local(lead, inputs) else culprit.broken(lead, target.depends_on, inputs)
    if isinstance(blame, culprit.Blame):
        wait_for_dependency(lead, blame, inputs)
        _wait(lead, f"It depends on {blame.target}, which is down", inputs)
        lead.review_at = evidence.next_look(lead, inputs.now)
    return blame is not None


def wait_for_dependency(lead: Incident, blame: culprit.Blame, inputs: Inputs) -> None:
    cause = members.found_down(blame, inputs)
    if cause.id in inputs.incidents.edits:
        take_in_reports(cause, inputs)
    lead.waits_for, lead.outage_id = blame.target, cause.outage_id


def take_in_reports(lead: Incident, inputs: Inputs) -> None:
    """Decide what new evidence means. For a resolved outage, a check says if it is back."""
    if lead.is_open:
        return review(lead, inputs)
    target = inputs.settings.target(lead.target)
    checked = lead.resolution != "recovered" or evidence.is_outage(target, lead.symptom)
    if target and checked:
        # 1, 3, 6 and 10 seconds after the first green one, or a storm would probe without a break.
        spaced = timedelta(seconds=sum(range(lead.green_checks + 1)))
        lead.recheck_at = lead.recheck_at or max(
            inputs.now, (lead.green_since or inputs.now) + spaced
        )
    elif lead.late_reports:
        lead.note(inputs.now, "reopened", "It has been reported again")
        start_over(lead, inputs)
    return None


def _still_waits(lead: Incident, target: Target, inputs: Inputs) -> bool:
    """Once the dependency is back, the target gets a moment to notice that by itself."""
    assert lead.waits_for and lead.target
    cause = culprit.outage_on(lead.waits_for, inputs)
    if cause and culprit.is_down(cause, inputs):
        lead.outage_id, lead.review_at = cause.outage_id, evidence.next_look(lead, inputs.now)
        told = lead.paged_at or lead.owed_page
        if not told and planning.hides_from(cause, lead, inputs.settings):
            why = f"It depends on {lead.waits_for}, which is down and is only observed"
            entry = lead.note(inputs.now, "waiting", why)
            paging.page(lead, entry, NoticeKind.ESCALATED, "dependency", inputs)
        return True
    probed = [s for s in lead.symptoms if s.count and evidence.is_outage(target, s)]
    asked = lead.asked_at or inputs.now
    probe = evidence.fresh_probe(lead.target, inputs, asked) if probed else None
    well = probe is not None and probe.down is False
    if probed and not well:
        # Each answer brings it here again.
        if probe and inputs.now - probe.at >= _BETWEEN_PROBES:
            inputs.wanted_probes.add(lead.target)
        if evidence.keeps_waiting(lead, inputs, min(target.ready_within, evidence.IN_FLIGHT)):
            return True
    for symptom in lead.symptoms:
        if (well and symptom in probed) or evidence.is_blip(inputs.settings, target, symptom):
            evidence.clear(symptom, inputs.now)
    name, lead.waits_for, lead.asked_at = lead.waits_for, None, None
    if not remaining(lead, inputs):
        endings.resolve(lead, Reason.RECOVERED, f"It has recovered with {name}", inputs)
        return True
    lead.outage_id = lead.id
    return False


def _awaits_its_start(lead: Incident, target: Target, inputs: Inputs) -> bool:
    """A release that has never been well has failed to start, and a restart would not help."""
    is_down = any(evidence.is_outage(target, s) for s in remaining(lead, inputs))
    found = releases.suspected(lead, inputs) if is_down and target.has_releases() else None
    if found is None or found[0].well:
        return False
    # One failed probe may have opened this outage, and then no watcher will report its end.
    down = [s for s in remaining(lead, inputs) if evidence.is_outage(target, s)]
    probe = inputs.latest_probe(target.name)
    if probe and probe.down is False and all(s.last_seen < probe.at for s in down):
        for symptom in down:
            evidence.clear(symptom, probe.at)
        if not remaining(lead, inputs):
            endings.resolve(lead, Reason.RECOVERED, f"It has started: {probe.evidence}", inputs)
        return not lead.is_open
    if inputs.now < (ready := found[0].since + target.ready_within):
        _wait(lead, f"The release {found[0].name} may still be starting", inputs)
        evidence.fresh_probe(target.name, inputs, lead.first_seen)
        lead.review_at = min(ready, inputs.now + _WHILE_STARTING)
        return True
    _blames_the_release(lead, inputs)
    return False


def _blames_the_release(lead: Incident, inputs: Inputs) -> bool:
    found = releases.suspected(lead, inputs)
    cause = next((s for s in remaining(lead, inputs) if s.type not in _LOCAL), None)
    if not (found and cause):
        return False
    # Once for each time that the trouble begins.
    blamed = [s for s in lead.symptoms if s.type is ErrorType.BAD_RELEASE]
    if any(s.count or s.treated or cause.since < (s.cleared_at or s.since) for s in blamed):
        return False
    same = {"type": ErrorType.BAD_RELEASE, "match": None, "hint": "", "cleared_at": None}
    others = [symptom for symptom in lead.symptoms if symptom not in blamed]
    lead.symptoms = [*others, cause.model_copy(update=same | {"treated": False})]
    lead.note(inputs.now, "diagnosed", releases.describe(*found))
    return True


def _nothing_left(lead: Incident, inputs: Inputs) -> None:
    applied = [a for a in lead.actions if a.touched and a.status is ActionStatus.COMPLETED]
    if lead.status is IncidentStatus.HEALING or not applied:
        endings.resolve(lead, Reason.NOT_NEEDED, "The fault is gone; nothing was touched", inputs)
    else:
        endings.resolve(lead, Reason.RECOVERED, "None of its errors is left", inputs)


def _give_up(lead: Incident, target: Target, inputs: Inputs) -> None:
    left, remedy = remaining(lead, inputs), lead.remedy
    if lead.focus not in {symptom.key for symptom in left}:
        lead.focus = left[0].key
    found = releases.suspected(lead, inputs)
    notes = [releases.describe(*found)] if found else []
    if lead.wave and lead.wave.wide:
        others = waves.size(lead.wave, inputs) - 1
        notes.append(f"{others:,} other targets failed with it, and are left alone")
    if remedy is None or not planning.rungs_of(lead, inputs.settings):
        level = safety.assess(lead, lead.symptom, None, inputs)
        if level.level is Safety.EMERGENCY:
            return endings.halt(lead, [str(lead.target)], level.reasons[0], inputs)
        why = ". ".join([f"{lead.target} declares no remedy for {lead.symptom.type}", *notes])
        lead.ladder = lead.ladder or ["ESCALATE"]
        return endings.escalate(lead, Reason.NO_REMEDY, why, inputs, level=level.level)
    failed = next(
        (a.result for a in reversed(rungs.steps_of(lead, remedy)) if a.result and a.result.error),
        None,
    )
    notes += [f"Last result: {failed.error}"] if failed else []
    why = ". ".join([f"Giving up: no remedy is left for {lead.target}", *notes])
    endings.escalate(lead, Reason.GAVE_UP, why, inputs)
    # What made the restart fail may go away, and nothing else would start the target then.
    if inputs.settings.defaults >= 2 and evidence.is_outage(target, lead.symptom):
        wait = min(_FIRST_RETRY * 2 ** min(lead.retries, 10), _LATEST_RETRY)
        lead.retry_at = inputs.now + wait if remedy.self_approved else None
    return None


def _once(lead: Incident, reason: Reason, why: str, inputs: Inputs) -> None:
    if lead.status is not IncidentStatus.ESCALATED:
        endings.escalate(lead, reason, why, inputs)
