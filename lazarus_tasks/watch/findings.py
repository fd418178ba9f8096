"""Report what the watcher finds: again while it lasts, and then its end."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.settings.target import Target
from lazarus_tasks.watch.outlet import Outlet

# An incident ignores a recovery while its remedy runs, so it is said again after these pauses.
_ECHOES = (5.0, 10.0, 45.0)


@dataclass(frozen=True)
class _Said:
    failing: bool
    at: float
    echoes: tuple[float, ...] = ()


class Findings:
    """Each finding is known by its target's name and its fingerprint hint."""

    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet
        self._said: dict[tuple[str, str], _Said] = {}

    def is_open(self, name: str, hint: str) -> bool:
        said = self._said.get((name, hint))
        return bool(said and said.failing)

    def is_due(self, name: str, hint: str, every: float) -> bool:
        return not self.is_open(name, hint) or time.monotonic() >= self._said[name, hint].at + every

    def report(self, target: Target, name: str, hint: str, event: dict[str, Any]) -> None:
        self._outlet.report(target, name, event | {"fingerprint": hint})
        self._said[name, hint] = _Said(True, time.monotonic())

    def recover(self, name: str, hint: str, evidence: str, at: datetime | None = None) -> None:
        """The first call always reports: the fault may have ended while nobody was watching.

        `at` is when the look began, since the target may have changed after that.
        """
        said, now = self._said.get((name, hint)), time.monotonic()
        if said is None or said.failing:
            echoes: tuple[float, ...] = _ECHOES if said else ()
        elif said.echoes and now >= said.at + said.echoes[0]:
            echoes = said.echoes[1:]
        else:
            return
        self._outlet.recover(name, hint, evidence, at or utcnow())
        self._said[name, hint] = _Said(False, now, echoes)

    def forget(self, name: str, hint: str) -> None:
        self._said.pop((name, hint), None)
