"""Address notices, and remember whom each outage has paged."""

from collections.abc import Iterable
from datetime import timedelta

from lazarus_tasks.model.enums import PAGES, NoticeKind
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.model.outbox import Letter, Paged
from lazarus_tasks.notify import pacing, routing
from lazarus_tasks.settings.notifications import Channel
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.stages.base import Services

WITH_NO_PAGER = timedelta(hours=1)
_THREADED = PAGES | {NoticeKind.ALL_CLEAR}


def post(services: Services, told: list[Notice]) -> list[Letter]:
    settings, store, letters = services.settings, services.store, []
    known = store.paged.get_many(n.incident_id for n in told if n.kind in _THREADED)
    for notice in told:
        if notice.kind in _THREADED and notice.incident_id:
            paged = known[notice.incident_id] = _thread(known.get(notice.incident_id), notice)
            channels = routing.recipients(settings, notice, paged.channels)
            _remember(paged, notice, channels, settings)
            letters += address(settings, notice, channels, paged)
        else:
            letters += address(settings, notice, routing.recipients(settings, notice))
    # First, or a pager's all-clear would find its own outage still open.
    store.paged.save(known.values())
    store.outbox.add(letters)
    return letters


def address(
    settings: Settings, notice: Notice, channels: Iterable[Channel], paged: Paged | None = None
) -> list[Letter]:
    if notice.incident_id:
        target = settings.target(notice.data.get("target"))
        more = {"team": target and target.team} | ({"alertKey": paged.key} if paged else {})
        notice = notice.model_copy(update={"data": notice.data | more})
    return [
        Letter(
            id=f"{notice.id}:{channel.name}",
            channel=channel.name,
            reaches_person=channel.reaches_person,
            lane=pacing.lane_of(notice.kind),
            at=notice.at,
            notice=notice,
        )
        for channel in channels
    ]


def _thread(known: Paged | None, notice: Notice) -> Paged:
    if known and (known.open or notice.kind is NoticeKind.ALL_CLEAR):
        return known
    assert notice.incident_id
    return Paged(id=notice.incident_id, key=notice.data.get("outageId") or notice.incident_id)


def _remember(paged: Paged, notice: Notice, channels: list[Channel], settings: Settings) -> None:
    if notice.kind is NoticeKind.ALL_CLEAR:
        paged.open, paged.check_at = False, None
        return
    paged.add(each.name for each in channels if each.reaches_person)
    # A flood of pages would otherwise have each of its incidents read a second time.
    follows = any(c.is_pager or c.unanswered_for for c in routing.active(settings).values())
    paged.check_at = notice.at if follows else notice.at + WITH_NO_PAGER
