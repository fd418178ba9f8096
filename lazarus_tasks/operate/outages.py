"""Outages as people are shown them: which are open, and the story of each."""

from collections import Counter, defaultdict
from dataclasses import asdict, replace
from functools import cache
from typing import Any

from lazarus_tasks.model.enums import ActionStatus, ActionType, IncidentStatus
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Obstacle, Reason
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.model.target import TargetState
from lazarus_tasks.operate import previews, stops, targets
from lazarus_tasks.outage import grounds, ladders, planning, rungs, standing
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.outage.standing import NEEDS_A_PERSON, Brief, Standing, Turn
from lazarus_tasks.stages.base import Services
from lazarus_tasks.store.outages import MOST_SYMPTOMS

Json = dict[str, Any]
_Ranked = list[tuple[Brief, Standing]]
_CARDS, _ROWS, _SYMPTOMS, _STEPS, _NAMED = 20, 200, 10, 12, 5
_URGENCY = {turn: place for place, turn in enumerate(Turn)}
_FAILING, _UNKNOWN = ("down", "missed", "over-limit"), ("stale", "unsure")
# An incident with one of these reasons is in no outage.
_LISTED = {Reason.REPORTED, Reason.REOPENED, Reason.ACKNOWLEDGED}
_ON_A_CARD = {
    *("id", "outage_id", "component", "instance", "environment", "target", "severity", "status"),
    *("first_seen", "acknowledged_by", "muted_until", "retry_at"),
}


def attention(services: Services, with_cards: bool) -> Json:
    """The open outages, each once and the most urgent first, and the other stopped targets."""
    store = services.store
    inputs, stopped = _with_stops(services)
    leads, is_all = store.outages.open_leads()
    by_outage: dict[str, _Ranked] = defaultdict(list)
    for pair in sorted(((lead, standing.of(lead, inputs)) for lead in leads), key=_urgency):
        if pair[0].reason is not Reason.ACKNOWLEDGED:
            by_outage[pair[0].outage_id or pair[0].id].append(pair)
    ranked = [pairs[0] for pairs in by_outage.values()]
    lists = _lists(services, ranked, by_outage) if with_cards else {}
    # A card is read after the ranking, and its outage is counted as the card shows it.
    drawn = {card["id"]: card["standing"]["turn"] for card in lists.get("cards", ())}
    turns = [(lead, drawn.get(lead.id, how.turn)) for lead, how in ranked]
    needing = [lead for lead, turn in turns if turn in NEEDS_A_PERSON]
    on_cards = {lead.target for lead in needing}
    halted = [
        stop
        for state in stopped.values()
        if state.id not in on_cards
        for stop in stops.in_force(state, inputs.now)
        if stop.obstacle is not Obstacle.HOLD and inputs.settings.target(state.id)
    ]
    return lists | {
        "needing": len(needing),
        "turns": Counter(turn for _, turn in turns),
        "countsAll": is_all,
        "stopped": [{"target": stop.target, "text": stop.text} for stop in halted[:_NAMED]],
        "stoppedCount": len(halted),
    }


def _lists(services: Services, ranked: _Ranked, by_outage: dict[str, _Ranked]) -> Json:
    store = services.store
    ids = [lead.id for lead, _ in ranked]
    full = services.inputs({lead.target for lead, _ in ranked[:_CARDS] if lead.target})
    found = {lead.id: lead for lead in store.incidents.find({"_id": {"$in": ids[:_CARDS]}}, 0)}
    readiness = previews.Readiness(services)
    cards = [
        story(services, found[each], full, readiness) for each in ids[:_CARDS] if each in found
    ]
    for card in cards:
        others = by_outage.get(card["outageId"], [])[1:]
        card["alsoNeeding"] = sum(how.turn in NEEDS_A_PERSON for _, how in others)
    known = {lead.id: asdict(how) for lead, how in ranked[_CARDS : _CARDS + _ROWS]}
    rows = [row | {"standing": known[row["id"]]} for row in store.outages.rows(list(known))]
    return {"cards": cards, "rows": rows}


def unwell(services: Services) -> Json:
    """Targets that are in no outage, and yet fail a check or have one that cannot judge them."""
    rows = targets.listing(services)
    found = [
        {"target": row["name"], **mark}
        for row in targets.gravest_first(r for r in rows if r["openIncidents"].keys() <= _LISTED)
        for mark in [m for m in row["marks"] if m["name"] in (*_FAILING, *_UNKNOWN)][:1]
    ]
    failing = sum(mark["name"] in _FAILING for mark in found)
    counts = {"failing": failing, "unknown": len(found) - failing}
    return counts | {"items": found[:_NAMED], "hasTargets": bool(rows)}


def mark_rows(services: Services, rows: list[Json]) -> list[Json]:
    """Give each row of a list of incidents its `standing`."""
    return _marked(services, rows, _with_stops(services)[0])


def story(
    services: Services, lead: Incident, inputs: Inputs, readiness: previews.Readiness | None = None
) -> Json:
    """All that a card says. Output and kept evidence are only named, as they can be long."""
    store = services.store
    first = inputs.incidents.get(lead.outage_id) if lead.outage_id != lead.id else None
    parts = store.outages.parts_of(lead.outage_id)
    others = [each for each in ([first.id] if first else []) + parts if each != lead.id]
    symptoms = _marked(services, store.outages.rows(others[:_SYMPTOMS]), inputs)
    # It waits for a dependency, or has recovered with one.
    follows = lead.waits_for or (first and first.target != lead.target and not lead.wave)
    cause = first if first and follows else lead
    names = [row["target"] or row["component"] for row in symptoms]
    names += [lead.target] if cause is not lead and lead.target else []
    verdict, how = grounds.verdict(cause, names, inputs), standing.of(Brief.of(lead), inputs)
    return lead.model_dump(mode="json", by_alias=True, include=_ON_A_CARD) | {
        "type": lead.symptom.type,
        "message": lead.message[:2000],
        "count": lead.count,
        "standing": asdict(how),
        "culprit": verdict.culprit,
        "grounds": verdict.grounds,
        "wide": verdict.wide,
        "release": grounds.release_of(cause, inputs),
        "symptoms": symptoms,
        "symptomCount": len(others),
        "countsAllSymptoms": len(parts) < MOST_SYMPTOMS,
        "steps": _steps(services, lead),
        "attemptCount": sum(action.attempts for action in lead.actions),
        "touched": any(action.touched for action in lead.actions),
        "live": _live(lead, inputs, readiness or previews.Readiness(services)),
        "latest": _latest(lead),
        "ladder": [ladders.name_of(rung) for rung in planning.rungs_of(lead, inputs.settings)],
        "acts": _acts(lead, inputs),
    }


def _with_stops(services: Services) -> tuple[Inputs, dict[str, TargetState]]:
    """Inputs that know of targets only what stops them, which one query finds for all."""
    inputs = services.inputs()
    stopped = services.store.outages.stopped_targets(inputs.now)
    state_of = cache(lambda name: stopped.get(name) or TargetState(id=name))
    return replace(inputs, target_state=state_of), stopped


def _urgency(pair: tuple[Brief, Standing]) -> tuple[object, ...]:
    """A countdown is decided by doing nothing, so those come first; then the longest wait."""
    lead, how = pair
    due = next((s.auto_approve_at for s in lead.live_steps if not s.due_at), None)
    is_emergency = lead.reason is Reason.EMERGENCY and how.turn is Turn.TAKE_OVER
    counting = due.timestamp() if due and how.turn is Turn.DECIDE else float("inf")
    is_put_off = how.turn is Turn.DECIDE and any(step.due_at for step in lead.live_steps)
    place = _URGENCY[Turn.UNBLOCK if is_put_off else how.turn]
    return not is_emergency, counting, place, -lead.severity.rank, lead.id


def _marked(services: Services, rows: list[Json], inputs: Inputs) -> list[Json]:
    read = services.store.outages.briefs
    briefs = read([row["id"] for row in rows])
    following = {
        b.id: b.lead_id for b in briefs.values() if b.status is not IncidentStatus.RESOLVED
    }
    briefs |= read([lead for lead in set(following.values()) if lead and lead not in briefs])
    for row in rows:
        own, lead = briefs.get(row["id"]), briefs.get(following.get(row["id"]) or "")
        # A member stays open for a moment while a check decides whether its outage is back.
        if lead and lead.status is not IncidentStatus.RESOLVED:
            own = lead
        row["standing"] = own and asdict(standing.of(own, inputs))
    return rows


def _steps(services: Services, lead: Incident) -> list[Json]:
    tried = any(action.attempts for action in lead.actions)
    attempts = services.store.outages.attempts(lead.id, _STEPS) if tried else []
    return [attempt | {"title": title_of(lead, attempt)} for attempt in attempts]


def title_of(lead: Incident, attempt: Json) -> str:
    """A long outage forgets its oldest actions, but not their attempts."""
    action = next((a for a in lead.actions if a.id == attempt["actionId"]), None)
    return _title(action) if action else str(attempt["actionType"])


def _title(action: Action) -> str:
    if action.type == ActionType.ROLLBACK:
        return action.plan[0]
    return f"finally {action.title}" if action.cleanup else action.title


def _live(lead: Incident, inputs: Inputs, readiness: previews.Readiness) -> list[Json]:
    def shown(action: Action) -> Json:
        asks = action.status is ActionStatus.AWAITING_APPROVAL
        approval = previews.approval(lead, action, inputs, readiness).as_json() if asks else None
        stop = None if action.cleanup else standing.stop_on(action.target, inputs)
        stale = action.obstacle in (Obstacle.PAUSE, Obstacle.HALT, Obstacle.HOLD)
        waits = stop.why if stop else None if stale else action.waiting_for
        waits = waits if action.status is ActionStatus.PENDING else None
        more = {"title": _title(action), "approval": approval, "waitingFor": waits}
        return action.as_json() | more

    return [shown(action) for action in lead.actions if action.live]


def _latest(lead: Incident) -> str | None:
    """The entry that explains its status, where no live action does."""
    kinds = {
        IncidentStatus.ESCALATED: ("escalated", "halted", "rolled_back"),
        IncidentStatus.RESOLVED: ("resolved",),
        IncidentStatus.NEW: ("kept",),
    }.get(lead.status, () if lead.live_remedy else ("waiting", "observed", "kept"))
    return next((entry.text for entry in reversed(lead.timeline) if entry.kind in kinds), None)


def _acts(lead: Incident, inputs: Inputs) -> list[str]:
    begun, muted = rungs.has_begun(lead), lead.muted_until and lead.muted_until > inputs.now
    can_retry = not (lead.live_remedy or begun) and planning.rungs_of(lead, inputs.settings)
    offered = {
        "acknowledge": lead.is_open and not lead.acknowledged_by,
        "retry": lead.is_open and can_retry,
        "resolve": lead.is_open and not begun,
        "unmute" if muted else "mute": True,
        "resume": lead.is_open
        and lead.target
        and stops.in_force(inputs.target_state(lead.target), inputs.now),
    }
    return [act for act, is_offered in offered.items() if is_offered]
