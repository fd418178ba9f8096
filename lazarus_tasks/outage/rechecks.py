"""What a look that changed nothing does to an outage: a recovery, or a relapse."""

from datetime import datetime, timedelta

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.batch import RoutedSignal
from lazarus_tasks.model.enums import NoticeKind
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Lateness, Reason, Symptom
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.outage import (
    endings,
    evidence,
    judge,
    ladders,
    members,
    outcomes,
    paging,
    planning,
    releases,
    reports,
    rungs,
)
from lazarus_tasks.outage.evidence import Seen
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.recognition import insanity

_BETWEEN_RECHECKS = timedelta(milliseconds=500)


def take_in(
    lead: Incident, seen: Seen, said: str, looked_at: datetime, inputs: Inputs
) -> Action | None:
    """Returns the step whose fault has relapsed."""
    now, target = inputs.now, inputs.settings.target(lead.target)
    lead.recheck_at = None
    if lead.is_open:
        if seen is Seen.PRESENT:
            lead.fault_seen_at = now
            if lead.doubted:
                _start_over(lead, said, inputs)
        elif seen is Seen.GONE and lead.fault_seen_at:
            gone = [s for s in lead.symptoms if s.type is lead.symptom.type]
            recover(lead, gone, f"It has recovered: {said}", looked_at, inputs)
        return None
    if lead.resolution not in (*reports.CHECKED, "recovered"):
        return None
    back = seen is Seen.PRESENT
    if seen in (Seen.BLIND, Seen.CANNOT_TELL):
        back, said = evidence.remains(inputs.settings, target, lead.symptom), "errors go on"
    elif seen is Seen.GONE and lead.late_reports is not Lateness.STALE and lead.claim:
        outcomes.count_green(lead, said, inputs)
    if back:
        return _come_back(lead, seen, said, inputs) if members.reclaim(lead, inputs) else None
    if not lead.is_open and evidence.last_error(lead) > looked_at:
        lead.recheck_at = now + _BETWEEN_RECHECKS
    elif not lead.is_open:
        lead.late_reports = Lateness.STALE
        for symptom in lead.symptoms if seen is Seen.GONE else ():
            symptom.count *= symptom.type is not lead.symptom.type
        if other := next(iter(judge.remaining(lead, inputs)), None):
            lead.focus, lead.recheck_at = other.key, now
    return None


def recover(lead: Incident, gone: list[Symptom], why: str, at: datetime, inputs: Inputs) -> None:
    """These symptoms were seen to be over at that time. The outage is, if no other is left."""
    if not lead.is_open or rungs.has_begun(lead) or lead.halts:
        return
    if not lead.symptoms:
        if at >= lead.last_seen:
            endings.resolve(lead, Reason.RECOVERED, why, inputs)
        return
    if not (gone := [symptom for symptom in gone if symptom.count and symptom.last_seen <= at]):
        return
    if any(evidence.is_outage(inputs.settings.target(lead.target), symptom) for symptom in gone):
        # It was down and is up, so it has had the restart that these would ask for.
        first = planning.rungs_of(lead, inputs.settings, gone[0])[:1]
        alike = judge.cured_with(lead, [step for rung in first for step in rung.do], inputs)
        gone += [
            s
            for s in alike
            if s.last_seen <= at and not (s.hint.startswith(evidence.OWN) or s.resolved_by_sender)
        ]
    gone += [s for s in lead.symptoms if s not in gone and releases.grounds(lead, s) in gone]
    for symptom in gone:
        evidence.clear(symptom, at)
    # An alert that fires again is news again.
    lead.topics = [topic for topic in lead.topics if all(topic != s.key for s in gone)]
    if not judge.remaining(lead, inputs):
        endings.resolve(lead, Reason.RECOVERED, why, inputs)
    elif lead.symptom in gone and not lead.decision:
        endings.withdraw(lead, "the error that it was for is over", inputs.now)
        judge.review(lead, inputs)


def hear_recovery(incident: Incident, routed: RoutedSignal, inputs: Inputs) -> None:
    """A green probe vouches for the whole outage; any other signal only for what it names."""
    signal, lead = routed.signal, inputs.incidents.lead_of(incident)
    target = inputs.settings.target(lead.target)
    if lead is not incident and incident.diagnosis is None:
        return
    why = "Its sender says that it has recovered"
    gone = [symptom for symptom in lead.symptoms if symptom.hint == signal.fingerprint]
    if routed.probed:
        why = f"It has recovered: {signal.context['evidence']}"
    if routed.probed and signal.fingerprint == evidence.PROBE_HINT:
        gone = [symptom for symptom in lead.symptoms if evidence.is_outage(target, symptom)]
    if gone or (not lead.symptoms and lead.hint == signal.fingerprint):
        recover(inputs.incidents.edit(lead), gone, why, signal.timestamp, inputs)
        inputs.incidents.done()


def _start_over(lead: Incident, said: str, inputs: Inputs) -> None:
    lead.note(inputs.now, "reopened", f"The fault is there after all: {said}")
    judge.start_over(lead, inputs)


def _come_back(lead: Incident, seen: Seen, said: str, inputs: Inputs) -> Action | None:
    resolved, remedy, symptom = lead.resolved_at, lead.remedy, lead.symptom
    assert resolved
    lasted = max(evidence.last_error(lead) - resolved, timedelta())
    healed = rungs.applied_steps(lead, remedy) if remedy and lead.resolution != "recovered" else []
    healed = [step for step in healed if not step.first_start]
    treated = any(other.treated and other.type is symptom.type for other in lead.symptoms)
    lead.fault_seen_at = inputs.now if seen is Seen.PRESENT else None
    if not (remedy and healed and treated and lasted < inputs.settings.detection.relapse_window):
        _start_over(lead, said, inputs)
        return None
    deciding = outcomes.deciding_step(lead, remedy) or healed[-1]
    endings.reopen(lead)
    judge.revive(lead)
    reports.record_finding(lead, insanity.finding("INS-002", lead.key))
    text = f"INS-002: the fault came back {spell(lasted)} after {healed[0].type}: {said}"
    entry = lead.note(inputs.now, "relapsed", text, action=healed[0])
    lead.rung_failures += 1
    # A remedy that did not stop an error is not tried on that error again.
    if remedy.rung == ladders.OFF_LADDER or remedy.treats != symptom.type:
        if seen is not Seen.PRESENT:
            judge.spend_plans(lead, [symptom], {remedy.plan_digest}, inputs)
    elif seen is Seen.BLIND or lead.rung_failures >= remedy.max_attempts:
        judge.spend(lead, remedy.rung, inputs)
    judge.review(lead, inputs)
    if not (lead.paged_at or lead.owed_page or lead.waits_for):
        paging.page(lead, entry, NoticeKind.ESCALATED, "relapse", inputs)
    return deciding
