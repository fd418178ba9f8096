"""To every other decision, a silence is a hold on each target that it covers."""

from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from lazarus_tasks.model.silence import Silence
from lazarus_tasks.model.target import Stop
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.scope import Scope


def planned(settings: Settings, one_offs: Iterable[Silence], now: datetime) -> list[Silence]:
    """Those in force and those to come, the earliest first. A recurring one is there once."""
    windows = [
        Silence(
            id=f"recurring-{number + 1}",
            reason=each.reason,
            by=settings.place("silences", number) or "the configuration",
            since=start,
            until=start + each.length,
            match=each.match.written(),
            cron=each.cron,
            timezone=each.timezone,
        )
        for number, each in enumerate(settings.silences)
        if (start := each.start(now))
    ]
    left = (each for each in one_offs if each.until and each.until > now)
    return sorted([*windows, *left], key=lambda each: each.since)


def covering(
    name: str, silences: Iterable[Silence], settings: Settings, now: datetime
) -> list[Silence]:
    target = settings.target(name)
    return [each for each in silences if each.covers(now) and scope_of(each).covers(name, target)]


def scope_of(silence: Silence) -> Scope:
    return _scope(tuple((key, tuple(patterns)) for key, patterns in silence.match.items()))


@lru_cache(maxsize=256)
def _scope(match: tuple[tuple[str, tuple[str, ...]], ...]) -> Scope:
    """Each silence is asked about every target that has an open outage."""
    return Scope.model_validate({key: list(patterns) for key, patterns in match})


def as_hold(silence: Silence) -> Stop:
    by = f"the silence {'at' if silence.cron else 'of'} {silence.by}"
    return silence.model_copy(update={"by": by})
