"""Which channels get a notice."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from lazarus_tasks.model.enums import PAGES, NoticeKind
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.settings.notifications import Channel
from lazarus_tasks.settings.scope import fits

if TYPE_CHECKING:
    from lazarus_tasks.settings.schema import Settings

_MUST_ARRIVE = PAGES | {NoticeKind.GUARDED, NoticeKind.SYSTEM, NoticeKind.ALL_CLEAR}


def active(settings: "Settings") -> dict[str, Channel]:
    """The channels that are on, by a name that holds no secret."""
    section = settings.notifications
    return {name: each for name, each in section.declared().items() if section.enabled and each.on}


def recipients(settings: "Settings", notice: Notice, paged: Collection[str] = ()) -> list[Channel]:
    """Those in `paged` have had this outage's page, and hear the rest of it whatever changes."""
    willing = [each for each in active(settings).values() if each.wants(notice)]
    following = [each for each in willing if each.name in paged]
    gone = set(paged) - {each.name for each in following}
    if following and not gone and notice.kind is NoticeKind.ALL_CLEAR:
        # Whoever had no page has no use for its end, but another may stand in for one that is gone.
        return [each for each in willing if each in following or _listens(settings, each, notice)]
    first = [each for each in willing if not each.unanswered_for]
    chosen = [each for each in first if not each.fallback and matches(settings, each, notice)]
    if not any(each.match and each.reaches_person for each in (*chosen, *following)):
        chosen += [each for each in first if each.fallback]
    chosen += [each for each in following if each not in chosen]
    if notice.kind in _MUST_ARRIVE and not any(each.reaches_person for each in chosen):
        chosen += _people(first) or _people(willing)
    return chosen


def second_line(settings: "Settings", page: Notice) -> list[Channel]:
    """The channels that get this page if it stays unanswered."""
    waiting = (each for each in active(settings).values() if each.unanswered_for)
    return [each for each in waiting if each.wants(page) and matches(settings, each, page)]


def matches(settings: "Settings", channel: Channel, notice: Notice) -> bool:
    if (route := channel.match) is None:
        return True
    name, environment = notice.data.get("target"), notice.data.get("environment")
    target = settings.target(name)
    # A probe's report names no environment, but its target may.
    environments = [environment] if environment or not target else target.match.environment
    return (
        route.covers(name, target)
        and fits(route.environment, *environments)
        and fits(route.severity, notice.data.get("severity"))
    )


def _listens(settings: "Settings", channel: Channel, all_clear: Notice) -> bool:
    bystander = not (channel.reaches_person and channel.kinds & PAGES)
    return bystander and matches(settings, channel, all_clear)


def _people(channels: list[Channel]) -> list[Channel]:
    return [each for each in channels if each.reaches_person]
