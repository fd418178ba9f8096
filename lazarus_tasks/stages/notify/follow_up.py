"""After a page: pass it on if nobody answers, and leave no alert open for an outage that ended."""

from datetime import datetime, timedelta

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import NoticeKind
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.model.outbox import Letter, Paged
from lazarus_tasks.notify import routing, unanswered, wording
from lazarus_tasks.outage import paging
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.stages.base import Services
from lazarus_tasks.stages.notify.posting import WITH_NO_PAGER, address

_AT_ONCE = 200
_LOOK_EVERY = timedelta(minutes=1)


def follow_up(services: Services) -> None:
    store, inputs = services.store, services.inputs()
    due = store.paged.due(inputs.now, _AT_ONCE)
    letters = [
        letter for paged in due for letter in look(paged, store.incidents.get(paged.id), inputs)
    ]
    # An all-clear must not find its own outage open, and a page must not be lost to a crash.
    store.paged.save(each for each in due if not each.open)
    store.outbox.add(letters)
    store.paged.save(each for each in due if each.open)


def look(paged: Paged, incident: Incident | None, inputs: Inputs) -> list[Letter]:
    """The letters to send now. It also sets the time of the next look."""
    settings, now = inputs.settings, inputs.now
    active = routing.active(settings)
    pagers = [each for name, each in active.items() if each.is_pager and name in paged.channels]
    if incident is None or unanswered.has_ended(incident):
        paged.open, paged.check_at = False, None
        return address(settings, _ended(paged, now), pagers, paged)
    paged.check_at = now + (_LOOK_EVERY if pagers else WITH_NO_PAGER)
    if (waiting := unanswered.waiting_page(incident)) is None:
        return []
    since, number = waiting
    page, letters = wording.notice_of(incident, number, incident.timeline[number]), []
    held = page.kind is not NoticeKind.EMERGENCY and paging.hold_ends(incident, inputs)
    for channel in routing.second_line(settings, page):
        assert channel.unanswered_for
        if channel.name in paged.channels:
            continue
        if (at := max(since + channel.unanswered_for, held or now)) > now:
            paged.check_at = min(paged.check_at, at)
            continue
        paged.add([channel.name])
        paged.check_at = min(paged.check_at, now + _LOOK_EVERY)
        title = f"Unanswered for {spell(now - since)}. {page.title.removeprefix('Reminder. ')}"
        passed_on = page.model_copy(update={"title": title, "at": now})
        letters += address(settings, passed_on, [channel], paged)
    return letters


def _ended(paged: Paged, now: datetime) -> Notice:
    return Notice(
        id=f"{paged.id}-ended-{paged.since.timestamp():.0f}",
        kind=NoticeKind.ALL_CLEAR,
        at=now,
        title="The outage has ended",
        body="",
        incident_id=paged.id,
        data={"outageId": paged.key},
    )
