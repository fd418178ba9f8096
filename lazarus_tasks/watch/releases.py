"""Keep track of which release a target runs, and of whether it was well with it."""

from datetime import datetime, timedelta

from lazarus_tasks.healers import Fault, Healer
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.watch.outlet import Outlet

EVERY = timedelta(seconds=2)


class Releases:
    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet
        self._last_look: datetime | None = None
        self._unproven = True

    def look(self, target: Healer) -> None:
        state_dir, now = self._outlet.home.target_dir(target.name), utcnow()
        if (live := target.current_release(state_dir)) is None:
            return
        passes = self._unproven and (
            target.health(state_dir).fault is Fault.GONE or not target.can_probe()
        )
        self._unproven = self._outlet.note_release(target.name, live, passes, self._last_look)
        self._last_look = now
