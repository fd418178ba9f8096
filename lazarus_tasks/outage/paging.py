"""Who must know? One page an outage, then only reminders, and an all-clear once it has ended."""

from datetime import datetime, timedelta

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import ActionStatus, IncidentStatus, NoticeKind
from lazarus_tasks.model.incident import Entry, Incident
from lazarus_tasks.model.outage import Obstacle, Page
from lazarus_tasks.outage import evidence, guards
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.outage.ledger import By, is_for_subject

TAKE_OVER, _DOWN = "take over", "down"
_MOST_REMINDERS = _MOST_TOPICS = 5
_NO_NEWS = (Obstacle.HOLD, Obstacle.DELAY, Obstacle.DEPENDENCY, Obstacle.HOST)
_WHILE_HOST_IS_AWAY = timedelta(seconds=15)


def page(incident: Incident, entry: Entry, kind: NoticeKind, topic: str, inputs: Inputs) -> None:
    """Make the entry a page. A `topic` that the person has heard of is not raised again."""
    if kind is not NoticeKind.EMERGENCY:
        if topic in incident.topics or len(incident.topics) > _MOST_TOPICS:
            return
        held = bool(hold_ends(incident, inputs))
        if held or (_is_shared(incident) and not incident.paged_at):
            # The sweep sends it. It takes incidents in turn, where heal workers would race.
            incident.owed_page = Page(
                kind=kind, topic=topic, text=entry.text, action_id=entry.action_id, held=held
            )
            incident.review_at = inputs.now
            return
    _send(incident, entry, kind, topic, inputs.now)


def page_if_down(lead: Incident, inputs: Inputs) -> None:
    """Whoever was paged about a lesser trouble may have put it off until tomorrow."""
    target = inputs.settings.target(lead.target)
    if not (target and lead.paged_at) or lead.owed_page or _DOWN in lead.topics:
        return
    down = [s for s in lead.symptoms if s.count and s.type is target.outage_type()]
    # Just after a page that nobody has answered, it is no news.
    heard = lead.paged_at + guards.RECENT * (not (lead.acknowledged_by or lead.decision))
    is_news = down and all(symptom.since > heard for symptom in down)
    if is_news and lead.symptoms[0].type is not target.outage_type():
        text = f"{lead.target} is now down as well, and is left to you: {down[0].message}"
        page(lead, lead.note(inputs.now, "escalated", text), NoticeKind.ESCALATED, _DOWN, inputs)


def send_owed(incident: Incident, inputs: Inputs) -> None:
    if (owed := incident.owed_page) is None:
        return
    action = next((a for a in incident.actions if a.id == owed.action_id), None)
    decided = action is None or action.status is not ActionStatus.AWAITING_APPROVAL
    moved_on = owed.topic == TAKE_OVER and incident.status is not IncidentStatus.ESCALATED
    if moved_on or (owed.kind is NoticeKind.APPROVAL_REQUIRED and decided):
        incident.owed_page = None
    elif until := hold_ends(incident, inputs):
        owed.held, incident.review_at = True, until
    elif (other := inputs.incidents.first(By.PAGED, incident.outage_id)) and other is not incident:
        incident.review_at = evidence.next_look(incident, inputs.now)
    elif not owed.held or evidence.is_still_there(incident, inputs):
        entry = incident.note(inputs.now, "paged", owed.text, action=action)
        _send(incident, entry, owed.kind, owed.topic, inputs.now)


def hold_ends(incident: Incident, inputs: Inputs) -> datetime | None:
    """When to ask again, if the incident's target is on hold or its host has had the page."""
    host = inputs.settings.token_host(inputs.settings.target(incident.target))
    if host and inputs.host_is_away(host):
        return inputs.now + _WHILE_HOST_IS_AWAY
    states = inputs.states_of(incident.target) if incident.target else []
    wait = guards.on_hold(states, inputs.now)
    return wait.until if wait else None


def all_clear(incident: Incident, text: str, now: datetime, actor: str | None = None) -> None:
    if incident.page_sent:
        incident.note(now, "ended", text, actor=actor, notice=NoticeKind.ALL_CLEAR)
    incident.paged_at, incident.page_sent, incident.topics, incident.reminders = None, False, [], 0


def remind_at(incident: Incident, inputs: Inputs) -> datetime | None:
    """Also when to page about a remedy that takes too long. Each reminder is twice as late."""
    remedy, limits = incident.live_remedy, inputs.settings.decision
    if not incident.is_open or incident.lead_id or incident.owed_page or incident.waits_for:
        return None
    if remedy and remedy.status is ActionStatus.AWAITING_APPROVAL:
        if remedy.auto_approve_at or remedy.due_at:
            return remedy.due_at
    elif remedy and remedy.approved_at and not incident.paged_at:
        slow = not incident.topics and remedy.obstacle not in _NO_NEWS
        return (remedy.held_until or remedy.approved_at) + limits.page_after if slow else None
    elif not (remedy.obstacle not in (None, *_NO_NEWS) if remedy else _is_escalated(incident)):
        return None
    if not incident.paged_at or incident.acknowledged_by or incident.reminders >= _MOST_REMINDERS:
        return None
    due: datetime = incident.paged_at + limits.remind_after * 2**incident.reminders
    return max(due, incident.muted_until or due)


def remind(incident: Incident, inputs: Inputs) -> None:
    now, remedy = inputs.now, incident.live_remedy
    waited, kind = spell(now - incident.first_seen), NoticeKind.ESCALATED
    if remedy is None:
        text = f"Nobody has acknowledged this incident, after {waited}"
    elif remedy.status is ActionStatus.AWAITING_APPROVAL:
        remedy.due_at, kind = None, NoticeKind.APPROVAL_REQUIRED
        text = f"{remedy.type} on {remedy.target} still waits for approval, after {waited}"
    else:
        state = remedy.waiting_for or "it is still under way"
        text = f"{remedy.type} on {remedy.target} has not ended after {waited}: {state}"
    if not incident.paged_at:
        page(incident, incident.note(now, "overdue", text, action=remedy), kind, "slow", inputs)
    elif hold_ends(incident, inputs):
        incident.paged_at = now
    else:
        incident.reminders += 1
        _send(incident, incident.note(now, "reminded", text, action=remedy), kind, "", now)


def _is_escalated(incident: Incident) -> bool:
    return incident.status is IncidentStatus.ESCALATED


def _is_shared(incident: Incident) -> bool:
    wide = incident.wave is not None and incident.wave.wide
    return wide or is_for_subject(incident) or incident.outage_id != incident.id


def _send(incident: Incident, entry: Entry, kind: NoticeKind, topic: str, now: datetime) -> None:
    # Even if it is muted, so that a reminder follows when the mute ends.
    incident.paged_at, incident.owed_page = now, None
    if topic and topic not in incident.topics:
        incident.topics.append(topic)
        incident.acknowledged_by = None
    if kind is NoticeKind.EMERGENCY or not (incident.muted_until and now < incident.muted_until):
        entry.notice = kind
        entry.reminder = incident.page_sent and kind is not NoticeKind.EMERGENCY
        incident.page_sent = True
