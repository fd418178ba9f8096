"""One listing answers for all of a manager's targets, so that watching hundreds costs little.

Only the watcher's threads share listings, and only to hear that a run which was well still is.
Whatever leads to a remedy, or proves one, is asked afresh.
"""

import os
import threading
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta

from lazarus_tasks.healers.managers.base import SETTLED, ManagerError, Phase, State

# Up to this many are asked about one by one.
_FEW = 5
# A long listing costs more, and so is kept for longer. A process that ends is noticed at once.
_FRESH_FOR, _MORE_FOR_EACH, _AT_MOST = 2.0, 0.015, 9.0
_thread = threading.local()

# Of each that is well, a value that changes when it is started anew.
Runs = Mapping[str, object]


@dataclass
class _Listing:
    lock: threading.Lock = field(default_factory=threading.Lock)
    runs: Runs = field(default_factory=dict)
    error: str | None = None
    expires: float = 0.0
    # Each name's run, its state, and when that was asked for.
    known: dict[str, tuple[object, State, float]] = field(default_factory=dict)

    def current(self, list_runs: Callable[[], Runs]) -> Runs:
        with self.lock:
            if time.monotonic() >= self.expires:
                try:
                    self.runs, self.error = list_runs(), None
                except ManagerError as error:
                    # One who may not list them all may still ask about each.
                    self.runs, self.error = {}, None if error.final else str(error)
                fresh_for = min(_FRESH_FOR + _MORE_FOR_EACH * len(self.known), _AT_MOST)
                self.expires = time.monotonic() + fresh_for
            if self.error:
                raise ManagerError(self.error)
            return self.runs


_listings: dict[Hashable, _Listing] = {}


def share_listings() -> None:
    """From now on, in this thread."""
    _thread.shares = True


def state(
    manager: Hashable, name: str, list_runs: Callable[[], Runs], ask: Callable[[], State]
) -> State:
    if not getattr(_thread, "shares", False):
        return ask()
    listing = _listings.get(manager) or _listings.setdefault(manager, _Listing())
    run = listing.current(list_runs).get(name) if len(listing.known) > _FEW else None
    if run is not None and name in listing.known:
        known_run, known, asked = listing.known[name]
        if known_run == run and _holds(known):
            since = timedelta(seconds=time.monotonic() - asked)
            return replace(known, uptime=known.uptime and known.uptime + since)
    answer = ask()
    listing.known[name] = run, answer, time.monotonic()
    return answer


def _holds(known: State) -> bool:
    settled = known.uptime is None or known.uptime >= SETTLED
    return known.phase is Phase.RUNNING and settled and (not known.pid or _exists(known.pid))


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
