"""The deduplication window, and the running total that lets MongoDB take absolute counts."""

from datetime import datetime, timedelta
from typing import Any

from lazarus_tasks.model.batch import Batch, Group

State = dict[str, Any]


def merge(parts: list[tuple[Batch, list[str]]]) -> Batch:
    """One batch from the parts that were stored under its id, less the ids seen before."""
    merged = Batch()
    groups: dict[str, Group] = {}
    for part, resent in parts:
        merged.signals += part.signals
        merged.review |= part.review
        repeats = set(resent)
        for group in part.groups:
            group.count -= sum(event_id in repeats for event_id in group.sender_ids)
            group.sender_ids = []
            if group.count <= 0:
                continue
            if group.key in groups:
                groups[group.key].absorb(group)
            else:
                groups[group.key] = group
    merged.groups = list(groups.values())
    return merged


def admit(state: State | None, group: Group, window: timedelta, now: datetime, tally: str) -> State:
    """Write the verdict on the group. `tally` names the count if this is the key's first report."""
    state = state or {"tally": tally, "total": 0, "opened": None, "count": 0}
    opens = state["opened"] is None or now.timestamp() - state["opened"] >= window.total_seconds()
    group.opens_window = opens
    group.tally, group.total = state["tally"], state["total"] + group.count
    group.in_window = group.count + (0 if opens else state["count"])
    opened = now.timestamp() if opens else state["opened"]
    return {"tally": group.tally, "total": group.total, "opened": opened, "count": group.in_window}
