"""The deduplication window, and the running total that lets MongoDB take absolute counts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import chain
from typing import Any, TypeVar

from lazarus_tasks.model.batch import MAX_REPORTERS, Batch, Group, Part, Pile

State = dict[str, Any]
T = TypeVar("T")


def merge(samples: Mapping[str, Group], parts: Iterable[tuple[Part, list[str]]]) -> Batch:
    """One batch from the parts that were stored under its id, less the ids seen before."""
    merged = Batch()
    piles: dict[str, list[Pile]] = defaultdict(list)
    for part, resent in parts:
        merged.signals += part.signals
        merged.review |= part.review
        merged.canary |= part.canary
        repeats = set(resent)
        for pile in part.piles:
            if repeats:
                pile.count -= sum(event_id in repeats for event_id in pile.sender_ids)
            if pile.count > 0:
                piles[pile.key].append(pile)
    merged.groups = [add_up(samples[key], same) for key, same in piles.items()]
    return merged


def add_up(group: Group, piles: Sequence[Pile]) -> Group:
    """Write the sums of a fault's piles on its sample."""
    occurred = [pile.last_occurred for pile in piles if pile.last_occurred]
    group.count = sum(pile.count for pile in piles)
    group.last_received = max(pile.last_received for pile in piles)
    group.last_occurred = max(occurred) if len(occurred) == len(piles) else None
    group.reporters = _first_different(pile.reporters for pile in piles)
    group.correlation_ids = _first_different(pile.correlation_ids for pile in piles)
    group.event.severity = max({pile.severity for pile in piles}, key=lambda level: level.rank)
    return group


def _first_different(lists: Iterable[list[T]]) -> list[T]:
    return list(dict.fromkeys(chain.from_iterable(lists)))[:MAX_REPORTERS]


def admit(state: State | None, group: Group, window: timedelta, now: datetime, tally: str) -> State:
    """Write the verdict on the group. `tally` names the count if this is the key's first report."""
    state = state or {"tally": tally, "total": 0, "opened": None, "count": 0}
    opens = state["opened"] is None or now.timestamp() - state["opened"] >= window.total_seconds()
    group.opens_window = opens
    group.tally, group.total = state["tally"], state["total"] + group.count
    group.in_window = group.count + (0 if opens else state["count"])
    opened = now.timestamp() if opens else state["opened"]
    return {"tally": group.tally, "total": group.total, "opened": opened, "count": group.in_window}
