"""A flood of different errors with no target. Its first few have told a person all there is."""

from datetime import timedelta
from typing import Any

from lazarus_tasks.model.batch import Group
from lazarus_tasks.model.enums import ErrorType, Severity

PREFIX = "flood:"
WINDOW = timedelta(minutes=1)
PAGED_FOR = 10

State = dict[str, Any]


def key_of(group: Group) -> str | None:
    """A critical error is never part of one, nor an alert, which may not be sent again soon."""
    event = group.event
    if group.target or event.severity is not Severity.ERROR or event.type is ErrorType.UNKNOWN:
        return None
    if event.context.get("resolvedBySender"):
        return None
    return f"{PREFIX}{event.type}:{event.component}"


def observe(state: State | None, group: Group) -> State:
    """Mark the group if enough other errors have come before it in this window."""
    now = group.last_received.timestamp()
    if state is None or now - state["since"] >= WINDOW.total_seconds():
        state = {"since": now, "first": []}
    if group.key not in state["first"]:
        group.in_flood = len(state["first"]) >= PAGED_FOR
        if not group.in_flood:
            state["first"].append(group.key)
    return state
