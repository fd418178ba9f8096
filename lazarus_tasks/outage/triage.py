"""Where an incident belongs: in an outage, with a person, or only on the list."""

from datetime import timedelta

from lazarus_tasks.model.enums import ErrorType, IncidentStatus, Safety, Severity
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Reason
from lazarus_tasks.outage import (
    culprit,
    endings,
    evidence,
    guards,
    judge,
    members,
    paging,
    planning,
    releases,
    safety,
)
from lazarus_tasks.outage.evidence import Sighting
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.outage.ledger import By, flood_of, handed_over_claim, is_for_subject
from lazarus_tasks.recognition import streaks
from lazarus_tasks.recognition.hang_ups import is_hang_up
from lazarus_tasks.settings.target import Target

# No other outage explains these, so none may swallow them.
_STAND_ALONE = frozenset(
    {
        *(ErrorType.DATA_LOSS, ErrorType.DATA_CORRUPTION, ErrorType.PERMISSION_DENIED),
        *(ErrorType.DISK_FULL, ErrorType.CERTIFICATE_EXPIRED, ErrorType.JOB_MISSED),
        *(ErrorType.IMPOSSIBLE_STATE, ErrorType.CONTRADICTION, ErrorType.CASCADE_FAILURE),
    }
)
_LONGEST_GRACE = timedelta(seconds=45)
_SHOWS_IT_LASTS = timedelta(seconds=20)
_EARLY_SYMPTOMS = timedelta(seconds=60)
_FLOOD = 10
_IN_A_FLOOD = (
    f"It has no target, and {_FLOOD} other errors of this type and component have paged in this "
    "minute, so it gets no page of its own"
)


def place(incident: Incident, seen: Sighting, inputs: Inputs) -> None:
    """For an open incident that is in no outage. It is asked again at each report."""
    settings, target = inputs.settings, inputs.settings.target(incident.target)
    if planning.is_chatter(incident):
        return _list(incident, f"A report of severity {incident.severity} starts no remedy", inputs)
    if target and is_actionable(incident, target, inputs):
        return _attach(incident, members.claim_of(incident, inputs), None, seen, inputs)
    if is_hang_up(incident.event):
        return _list(incident, "A client that hangs up is no fault of the service", inputs)
    if incident.type in culprit.REACHING and _traced(incident, seen, inputs):
        return None
    if target and _began_with_a_release(incident, target, inputs):
        return None
    if cause := _explanation(incident, inputs):
        return _go_with(incident, cause, inputs)
    verdict = safety.assess(incident, incident.as_symptom(), None, inputs)
    if verdict.level is Safety.EMERGENCY:
        names = [incident.target] if incident.target else []
        return endings.halt(incident, names, verdict.reasons[0], inputs)
    if not _is_serious(incident, target, inputs):
        why = _why_untouched(incident, target, inputs)
        if target and incident.type is ErrorType.UNKNOWN and incident.severity is Severity.ERROR:
            why += ". If it keeps coming, a person is told"
        return _list(incident, why, inputs)
    if target is None and _is_in_a_flood(incident, inputs):
        return _list(incident, _IN_A_FLOOD, inputs)
    if target is None:
        why = _why_untouched(incident, target, inputs)
        return endings.escalate(incident, Reason.NO_REMEDY, why, inputs, level=verdict.level)
    if _may_be_explained_soon(incident, target, inputs):
        return None
    offer = incident.as_symptom(ErrorType.BAD_STATE)
    if offer.guessed and _lasts(incident) and planning.rungs_of(incident, settings, offer):
        incident.note(inputs.now, "diagnosed", "This unknown error lasts, and a restart may end it")
        return _attach(incident, str(incident.target), offer.type, seen, inputs)
    why = _why_untouched(incident, target, inputs)
    if target.has_releases() and (found := releases.suspected(incident, inputs)):
        why += f". {releases.describe(*found)}"
    return hand_over(incident, why, inputs, verdict.level)


def is_actionable(incident: Incident, target: Target, inputs: Inputs) -> bool:
    settings = inputs.settings
    if incident.type is target.outage_type() and incident.severity.rank >= Severity.ERROR.rank:
        return True
    is_blip = evidence.is_blip(settings, target, incident.as_symptom())
    if (is_blip and incident.type is not ErrorType.UNKNOWN and not incident.streak) or not (
        planning.rungs_of(incident, settings, incident.as_symptom())
    ):
        return False
    # The operator's own ladder for a lost connection is meant for the target that reports it.
    declared = incident.type in target.ladders or not settings.place(
        "ladders", incident.type
    ).startswith("config/")
    return declared or culprit.speaks_of_itself(incident, target)


def hand_over(incident: Incident, why: str, inputs: Inputs, level: Safety = Safety.MANUAL) -> None:
    """Page about an error that has no remedy, once for all such errors of its target."""
    alone = incident.type in _STAND_ALONE
    claim = handed_over_claim(str(incident.target), incident.type if alone else "")
    lead = members.holder(claim, inputs) if incident.target else None
    if lead:
        members.join(incident, lead := inputs.incidents.edit(lead), incident.type, inputs)
    else:
        lead, incident.claim = incident, incident.target and claim
    known = {symptom.key for symptom in lead.symptoms if symptom.count}
    symptom = members.absorb(lead, incident, evidence.so_far(incident))
    if not lead.is_open:
        endings.reopen(lead)
        lead.focus = symptom.key
        judge.revive(lead)
    # Another alert is news, where another wording is not.
    is_news = symptom.resolved_by_sender and symptom.key not in known
    if lead.status is not IncidentStatus.ESCALATED or is_news:
        lead.focus, lead.asked_at = symptom.key, None
        topic = {"topic": symptom.key} if is_news and known else {}
        endings.escalate(lead, Reason.NO_REMEDY, why, inputs, level=level, **topic)
    if lead is not incident:
        members.follow(incident, inputs)


def take_back(incident: Incident, lead: Incident, seen: Sighting, inputs: Inputs) -> bool:
    """An error that was handed over may since have lasted, got a remedy or shown its culprit."""
    target = inputs.settings.target(incident.target)
    if not (target and incident.is_open and lead.reason is Reason.NO_REMEDY):
        return False
    if not is_actionable(incident, target, inputs):
        _look_for_a_culprit(incident, seen, inputs)
        return False
    if lead is not incident:
        members.leave(incident)
        place(incident, seen, inputs)
        return True
    focus, lead.focus = lead.focus, lead.as_symptom().key
    if not members.reclaim(lead, inputs):
        lead.focus = focus
        return False
    # Earlier reports would blur its rate, and giving up would be news.
    lead.symptoms, lead.topics = [], [topic for topic in lead.topics if topic != paging.TAKE_OVER]
    members.absorb(lead, lead, evidence.so_far(lead))
    judge.review(lead, inputs)
    return True


def _look_for_a_culprit(incident: Incident, seen: Sighting, inputs: Inputs) -> None:
    """The incident stays with the person. Its next report finds the probes that this one asks."""
    if incident.type not in culprit.REACHING:
        return
    names = culprit.suspects(incident, inputs.settings)
    culprit.probes_of(incident, names, inputs)
    if (blame := culprit.known_broken(names, inputs)) and blame.down:
        judge.take_in_reports(inputs.incidents.edit(members.found_down(blame, inputs)), inputs)
        return
    blame = culprit.among_the_well(incident, inputs) if incident.streak else None
    if blame and blame.target != incident.target:
        other = inputs.incidents.edit(members.found_down(blame, inputs))
        members.absorb(other, incident, seen)
        judge.take_in_reports(other, inputs)


def gather(lead: Incident, inputs: Inputs) -> None:
    """Errors often come before the probe fails. Those that were only listed join the outage."""
    name = str(lead.target).partition("/")[0]
    around = [name, *(n for n, t in inputs.settings.targets.items() if name in t.depends_on)]
    for loose in (each for n in around for each in inputs.incidents.find(By.LOOSE, n, 500)):
        recent = loose.last_seen >= lead.first_seen - _EARLY_SYMPTOMS
        same = loose.target == lead.target or not str(loose.target).startswith(f"{name}/")
        covered = not lead.is_open or _covers(lead, loose, inputs)
        if recent and same and covered and _can_be_explained(loose):
            _go_with(inputs.incidents.edit(loose), lead, inputs)
            inputs.incidents.done()


def accuse(incident: Incident, blame: culprit.Blame, seen: Sighting, inputs: Inputs) -> None:
    """The incident's reports are evidence against a target that passes its probe."""
    if blame.target == incident.target:
        incident.note(inputs.now, "diagnosed", blame.why)
        return _attach(incident, blame.target, blame.type, seen, inputs)
    lead = inputs.incidents.edit(members.found_down(blame, inputs))
    if incident.lead_id is None:
        members.join(incident, lead, blame.type, inputs)
    members.absorb(lead, incident, seen)
    judge.take_in_reports(lead, inputs)
    return members.follow(incident, inputs)


def _attach(
    incident: Incident, claim: str, diagnosis: ErrorType | None, seen: Sighting, inputs: Inputs
) -> None:
    lead = members.holder(claim, inputs)
    if lead and not lead.is_open and not _is_the_same_trouble(incident, diagnosis, lead, inputs):
        endings.end(inputs.incidents.edit(lead), "Another outage has begun", inputs.now)
        lead = None
    if lead is None:
        lead, incident.claim, incident.diagnosis = incident, claim, diagnosis or incident.type
        _share_a_burst(incident, inputs)
    else:
        members.join(incident, inputs.incidents.edit(lead), diagnosis or incident.type, inputs)
    symptom = members.absorb(lead, incident, evidence.so_far(incident) if incident.streak else seen)
    if incident.hint == evidence.PROBE_HINT and lead.is_open:
        lead.fault_seen_at = seen.last
    lead.focus = lead.focus or symptom.key
    judge.take_in_reports(lead, inputs)
    if lead is not incident:
        members.follow(incident, inputs)


def _is_the_same_trouble(
    incident: Incident, diagnosis: ErrorType | None, lead: Incident, inputs: Inputs
) -> bool:
    """For an outage that has only just been resolved."""
    symptom = incident.as_symptom(diagnosis)
    if lead.paged_at or lead.decision or any(s.type is symptom.type for s in lead.symptoms):
        return True
    wanted = planning.rungs_of(incident, inputs.settings, symptom)[:1]
    target = inputs.settings.target(incident.target)
    # Its own check will tell if it is stale, and until then nobody is asked anything.
    checked = is_for_subject(lead) or evidence.is_outage(target, symptom)
    if (
        checked
        and wanted
        and safety.assess(incident, symptom, wanted[0], inputs).level is Safety.AUTO
    ):
        return False
    applied = {action.type for action in lead.actions if action.touched}
    return any(step.action in applied and not step.is_own for rung in wanted for step in rung.do)


def _share_a_burst(lead: Incident, inputs: Inputs) -> None:
    """Tasks that fail together each need a retry, but are one outage."""
    others = inputs.incidents.find(By.BURST, str(lead.target), 2) if is_for_subject(lead) else []
    other = next((each for each in others if each is not lead), None)
    first = other and inputs.incidents.get(other.outage_id)
    if (
        other
        and first
        and other.type is lead.type
        and inputs.now - first.first_seen < guards.RECENT
    ):
        lead.outage_id = first.id


def _traced(incident: Incident, seen: Sighting, inputs: Inputs) -> bool:
    blame = culprit.broken(incident, culprit.suspects(incident, inputs.settings), inputs)
    if isinstance(blame, culprit.Blame):
        lead = members.found_down(blame, inputs)
        if lead.id in inputs.incidents.edits:
            judge.take_in_reports(lead, inputs)
        if planning.hides_from(lead, incident, inputs.settings):
            incident.asked_at = None
            return False
        _go_with(incident, lead, inputs)
    if blame is not None:
        return True
    incident.asked_at, outlasts = None, culprit.outlasts_its_suspects(incident, inputs)
    if not incident.streak or releases.suspected(incident, inputs):
        return False
    if (blame := culprit.among_the_well(incident, inputs)) is None:
        return False
    other = culprit.outage_on(blame.target, inputs) or _explanation(incident, inputs)
    if blame.target == incident.target and other and other.target != incident.target:
        # A dependency has only just come back, and the target may still reconnect by itself.
        return False
    if outlasts or blame.type is ErrorType.CONNECTIONS_FULL:
        accuse(incident, blame, evidence.so_far(incident), inputs)
    return True


def _began_with_a_release(incident: Incident, target: Target, inputs: Inputs) -> bool:
    elsewhere = incident.named == [culprit.ELSEWHERE] or incident.type in _STAND_ALONE
    if elsewhere or not target.has_releases():
        return False
    found, cause = releases.suspected(incident, inputs), _explanation(incident, inputs)
    if found is None or incident.severity.rank < Severity.ERROR.rank or (cause and cause.is_open):
        return False
    if not releases.has_lasted(incident):
        # Nobody is paged before it has had the time to.
        undecided = inputs.now < (until := incident.first_seen + _SHOWS_IT_LASTS)
        incident.review_at = until if undecided else None
        return undecided
    incident.note(inputs.now, "diagnosed", releases.describe(*found))
    seen = evidence.so_far(incident)
    _attach(incident, releases.claim_of(target), ErrorType.BAD_RELEASE, seen, inputs)
    return True


def _can_be_explained(incident: Incident) -> bool:
    alert = incident.event.resolved_by_sender
    return incident.type not in _STAND_ALONE and not alert and not incident.actions


def _explanation(incident: Incident, inputs: Inputs) -> Incident | None:
    """An outage of its target or of what that needs, which is open or only just over."""
    settings, target = inputs.settings, inputs.settings.target(incident.target)
    if incident.type is ErrorType.DISK_FULL and target:
        names = [name for name, other in settings.targets.items() if other.host == target.host]
        leads = (culprit.outage_on(name, inputs) for name in names[:100])
        full = (o for o in leads if o and any(s.type is incident.type for s in o.symptoms))
    elif _can_be_explained(incident):
        names = [incident.target] if incident.target else []
        names += culprit.suspects(incident, settings)
        near = filter(None, map(settings.target, names))
        names += [releases.claim_of(other) for other in near if other.has_releases()]
        full = (lead for name in names if (lead := culprit.outage_on(name, inputs)))
    else:
        return None
    return next((lead for lead in full if _covers(lead, incident, inputs)), None)


def _covers(lead: Incident, incident: Incident, inputs: Inputs) -> bool:
    """A lesser trouble can wait for a person for days, and explains only what began with it."""
    if lead.resolved_at:
        return incident.last_seen - lead.resolved_at <= evidence.IN_FLIGHT
    if lead.reason in (Reason.OBSERVED, Reason.DOUBTED):
        return False
    return culprit.is_down(lead, inputs) or any(
        symptom.type is incident.type or incident.first_seen - symptom.since <= guards.RECENT
        for symptom in lead.symptoms
        if symptom.count and symptom.type is not ErrorType.CERTIFICATE_EXPIRED
    )


def _go_with(incident: Incident, lead: Incident, inputs: Inputs) -> None:
    members.join(incident, lead, None, inputs)
    members.follow(incident, inputs)


def _lasts(incident: Incident) -> bool:
    """Background errors do not take the blame for a streak that they happen to be reported in."""
    if (streak := incident.streak) is None:
        return False
    is_new = incident.first_seen >= streak.since - _EARLY_SYMPTOMS
    return is_new or sum(count for _, count in incident.activity[-2:]) >= streak.count / 4


def _is_serious(incident: Incident, target: Target | None, inputs: Inputs) -> bool:
    if incident.severity is Severity.CRITICAL:
        return True
    if incident.severity is not Severity.ERROR:
        return False
    if incident.type is ErrorType.UNKNOWN:
        return _lasts(incident)
    blip = evidence.is_blip(inputs.settings, target, incident.as_symptom())
    return not blip or incident.type is ErrorType.BAD_STATE or incident.streak is not None


def _is_in_a_flood(incident: Incident, inputs: Inputs) -> bool:
    """Not a critical error, nor an alert, which may not be sent again soon."""
    alert = incident.event.resolved_by_sender
    if alert or incident.severity is Severity.CRITICAL or incident.type in _STAND_ALONE:
        return False
    return inputs.incidents.count(By.FLOOD, flood_of(incident, inputs.now)) >= _FLOOD


def _may_be_explained_soon(incident: Incident, target: Target, inputs: Inputs) -> bool:
    """Errors come before the probes have failed often enough, and before a blip has lasted."""
    settings = inputs.settings
    if incident.type is ErrorType.DISK_FULL:
        near = [other for other in settings.targets.values() if other.host == target.host]
    elif _can_be_explained(incident):
        near = [target, *(settings.targets[name] for name in target.depends_on)]
    else:
        return False
    times = [(t.watch + t.probe.timeout) * (t.fail_after + 1) for t in near if t.watch and t.probe]
    times += [t.watch * (t.fail_after + 1) for t in near if t.watch]
    lasts = None if incident.streak else streaks.lasts(settings, incident.type)
    if lasts and (
        incident.type is ErrorType.CONNECTIONS_FULL or planning.rungs_of(incident, settings)
    ):
        times.append(2 * lasts)
    began = incident.streak.since if incident.streak else incident.first_seen
    until = began + min(max(times, default=timedelta()), _LONGEST_GRACE)
    if inputs.now < until:
        incident.review_at = until
    return inputs.now < until


def _why_untouched(incident: Incident, target: Target | None, inputs: Inputs) -> str:
    if incident.type is ErrorType.UNKNOWN:
        return "No signature recognises this error, so nothing is touched"
    if target is None:
        return f"No target matches the component {incident.component}, so nothing is touched"
    if evidence.is_blip(inputs.settings, target, incident.as_symptom()) and not incident.streak:
        return f"{incident.type} is often only a blip, so nothing is touched unless it lasts"
    if incident.type in culprit.REACHING:
        why = "What it cannot reach is not known to be down, so nothing is touched"
        advice = ". To have that probed, declare it as a target and list it in `dependsOn`"
        return why if target.depends_on else why + advice
    return f"{incident.target} declares no remedy for {incident.type}"


def _list(incident: Incident, why: str, inputs: Inputs) -> None:
    if all(entry.text != why for entry in incident.timeline):
        incident.note(inputs.now, "kept", why)
