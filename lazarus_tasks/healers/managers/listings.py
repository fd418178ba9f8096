"""One listing answers for all of a manager's targets, so that watching hundreds costs little.

Only the watcher's threads share listings, and only to hear that a target is well. Whatever leads
to a remedy, or proves one, is asked afresh.
"""

import threading
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field

from lazarus_tasks.healers.managers.base import ManagerError, State

# Up to this many are asked about one by one.
_FEW = 20
_FRESH_FOR = 3.0
_thread = threading.local()


@dataclass
class _Listing:
    lock: threading.Lock = field(default_factory=threading.Lock)
    asked_for: set[str] = field(default_factory=set)
    well: Mapping[str, State] = field(default_factory=dict)
    error: str | None = None
    expires: float = 0.0


_listings: dict[Hashable, _Listing] = {}


def share_listings() -> None:
    """From now on, in this thread."""
    _thread.shares = True


def listed_as_well(
    manager: Hashable, name: str, list_well: Callable[[], Mapping[str, State]]
) -> State | None:
    """None means that it has to be asked about."""
    if not getattr(_thread, "shares", False):
        return None
    listing = _listings.get(manager) or _listings.setdefault(manager, _Listing())
    if len(listing.asked_for) <= _FEW:
        listing.asked_for.add(name)
        return None
    with listing.lock:
        if time.monotonic() >= listing.expires:
            try:
                listing.well, listing.error = list_well(), None
            except ManagerError as error:
                listing.error = str(error)
            listing.expires = time.monotonic() + _FRESH_FOR
        if listing.error:
            raise ManagerError(listing.error)
        return listing.well.get(name)
