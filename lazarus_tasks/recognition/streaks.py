"""Which errors last. A full pool or a dropped connection is often only a blip."""

from datetime import UTC, datetime, timedelta
from statistics import median
from typing import Any

from lazarus_tasks.model.batch import Group, Streak
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.recognition.hang_ups import is_hang_up
from lazarus_tasks.settings.schema import Settings

PREFIX = "streak:"
MEMORY = timedelta(minutes=15)
REPORTS, _UNKNOWN_REPORTS = 3, 20
_LASTS = {ErrorType.UNKNOWN: timedelta(minutes=1)} | dict.fromkeys(
    (
        *(ErrorType.POOL_EXHAUSTED, ErrorType.RESOURCE_EXHAUSTED, ErrorType.CONNECTIONS_FULL),
        *(ErrorType.SERVICE_HUNG, ErrorType.NETWORK_PARTITION, ErrorType.MONGO_UNREACHABLE),
        ErrorType.BAD_STATE,
    ),
    timedelta(seconds=10),
)
_LONGEST_GAP = 10.0
_USUAL_MINUTES, _ABOVE_USUAL = 10, 3

State = dict[str, Any]


def lasts(settings: Settings, kind: ErrorType) -> timedelta | None:
    own = settings.error_types[kind].lasts if kind in settings.error_types else None
    return _LASTS.get(kind) if own is None else own


def key_of(group: Group, settings: Settings) -> str | None:
    """All wordings count together. An unknown error matters only on a declared target."""
    kind = group.event.type
    if not lasts(settings, kind) or (kind is ErrorType.UNKNOWN and not group.target):
        return None
    if is_hang_up(group.event):
        return None
    return f"{PREFIX}{kind}:{group.target or group.event.component}"


def observe(state: State | None, group: Group, settings: Settings) -> State:
    """Count the group, and mark it if it is part of a streak.

    Time is cut into slots, and a streak is a chain of slots that each hold well more than the
    usual. So neither a burst nor steady background errors make one, nor the two together.
    """
    length = (lasts(settings, group.event.type) or timedelta()).total_seconds()
    needed = _UNKNOWN_REPORTS if group.event.type is ErrorType.UNKNOWN else REPORTS
    last = group.last_received.timestamp()
    first, width = min(group.event.timestamp.timestamp(), last), length / 4
    state = state or {"minutes": [], "slot": [0, 0], "since": 0, "last": 0, "count": 0, "usual": 0}
    minutes, minute = dict(state["minutes"]), int(last // 60)
    opened, waiting = state["slot"] if first - state["slot"][0] < width else (first, 0)
    goes_on = opened - state["last"] <= max(_LONGEST_GAP, 2 * width)
    if not goes_on:
        usual = median(minutes.get(minute - ago, 0) for ago in range(1, _USUAL_MINUTES + 1))
        state |= {"since": opened, "count": 0, "usual": usual}
    waiting += group.count
    allowance = state["usual"] and 1 + _ABOVE_USUAL * state["usual"] * width / 60
    is_high = state["last"] >= opened or (waiting > allowance and waiting >= needed // 5)
    if is_high:
        state |= {"last": max(last, state["last"]), "count": state["count"] + waiting}
    minutes[minute] = minutes.get(minute, 0) + group.count
    state["minutes"] = [pair for pair in minutes.items() if pair[0] >= minute - _USUAL_MINUTES]
    state["slot"] = [opened, 0 if is_high else waiting]
    if state["count"] >= needed and state["last"] - state["since"] >= length:
        since = datetime.fromtimestamp(round(state["since"], 3), UTC)
        group.streak = Streak(since=since, count=state["count"])
    return state
