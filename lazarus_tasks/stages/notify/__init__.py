"""Notify: move what the timelines say into the outbox, and set its delivery going."""

from datetime import datetime, timedelta
from functools import partial

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import ActionStatus, NoticeKind
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify import wording
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.stages.base import Services, Wakeup
from lazarus_tasks.stages.changes import change
from lazarus_tasks.stages.notify import delivery
from lazarus_tasks.stages.notify.follow_up import follow_up
from lazarus_tasks.stages.notify.posting import post

_AT_ONCE = 200
_LONGEST_TURN = timedelta(seconds=10)


def is_due(services: Services) -> bool:
    """A few indexed look-ups, however much is stored."""
    store, now = services.store, utcnow()
    return bool(
        store.incidents.untold(1)
        or delivery.ready(services)
        or store.outbox.due_checks(now, 1)
        or store.paged.due(now, 1)
        or _digest_from(services, now)
    )


def notify(services: Services) -> list[Wakeup]:
    """One worker at a time. It looks again after letting go, for those whom it turned away."""
    services.prepare()
    with services.store.presence.alone("notify", _LONGEST_TURN) as mine:
        if not mine:
            return []
        _collect(services)
        _digest(services)
        delivery.start(services)
        follow_up(services)
        _note_unheard(services)
    return [Wakeup("notify")] if is_due(services) else []


def _collect(services: Services) -> None:
    """Letters first, then `told`: an incident that is read again gives the same letters."""
    store = services.store
    incidents = store.incidents.untold(_AT_ONCE)
    found = [(incident, notice) for incident in incidents for notice in wording.untold(incident)]
    letters = post(services, [notice for _, notice in found])
    addressed = {letter.notice.id for letter in letters if letter.reaches_person}
    store.outbox.check_later(
        (notice, _countdown_end(incident, notice) if notice.id in addressed else notice.at)
        for incident, notice in found
        if notice.kind is NoticeKind.GUARDED
    )
    store.incidents.mark_told(incidents, services.settings.retention.incidents)


def _countdown_end(incident: Incident, notice: Notice) -> datetime:
    return incident.action(notice.action_id or "").auto_approve_at or notice.at


def _note_unheard(services: Services) -> None:
    store = services.store
    for check in store.outbox.due_checks(utcnow(), _AT_ONCE):
        letters = [
            letter
            for letter in store.outbox.of_incident(check["incidentId"])
            if letter.notice.id == check["_id"] and letter.reaches_person
        ]
        heard = any(letter.delivered_at for letter in letters)
        if not heard and (incident := store.incidents.get(check["incidentId"])):
            names = [letter.channel for letter in letters]
            change(services, incident, partial(_unheard, check["actionId"], names))
        store.outbox.checked(check["_id"])


def _unheard(action_id: str, names: list[str], incident: Incident, inputs: Inputs) -> None:
    action = incident.action(action_id)
    undecided = action.status is ActionStatus.AWAITING_APPROVAL or action.approved_by == "countdown"
    if undecided and not any(
        entry.kind == "unheard" and entry.action_id == action_id for entry in incident.timeline
    ):
        why = (
            f"{', '.join(names)} had not taken it when the countdown ended"
            if names
            else "no channel that reaches a person takes `guarded` notices"
        )
        text = f"The notice of {action.type} reached nobody: {why}"
        incident.note(inputs.now, "unheard", text, action=action)


def _digest_from(services: Services, now: datetime) -> datetime | None:
    since = services.store.outbox.digested_until(now)
    return since if now - since >= services.settings.notifications.digest_every else None


def _digest(services: Services) -> None:
    if not (since := _digest_from(services, now := utcnow())):
        return
    lesser = services.store.statistics.lesser_errors(since, now)
    if lesser["incidents"]:
        title, body = wording.digest(lesser, now - since)
        name = f"digest-{since.timestamp():.3f}"
        notice = Notice(
            id=name, kind=NoticeKind.DIGEST, at=now, title=title, body=body, data=lesser
        )
        post(services, [notice])
    services.store.outbox.mark_digested(now)
