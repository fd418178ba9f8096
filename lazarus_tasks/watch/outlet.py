"""Where a watcher's findings go: into the stores, or from `lazarus host` over HTTPS."""

import logging
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.selected import Selected
from lazarus_tasks.settings.target import Target

log = logging.getLogger("lazarus")


@dataclass(frozen=True)
class Downtime:
    """An outage of something that a target depends on."""

    target: str
    incident_id: str
    start: datetime
    # None while it lasts.
    end: datetime | None


class Outlet(Protocol):
    host: str | None
    home: Home
    # What its calls raise while the other side is away.
    errors: tuple[type[Exception], ...]

    @property
    def settings(self) -> Settings: ...

    @property
    def written(self) -> Settings:
        """Without the discovered targets."""

    def clean(self, text: str) -> str: ...

    def report(self, target: Target, name: str, event: dict[str, Any]) -> None: ...

    def recover(self, name: str, hint: str, evidence: str, at: datetime) -> None: ...

    def note_limits(self, name: str, facts: dict[str, Any]) -> None: ...

    def note_probes(self, probes: dict[str, dict[str, Any]]) -> None: ...

    def note_release(self, name: str, live: str, passes: bool, last_look: datetime | None) -> bool:
        """Whether it has yet to be seen well, so that the next look should probe it."""

    def is_being_healed(self, name: str) -> bool: ...

    def downtimes(self, name: str) -> list[Downtime]:
        """Those of its dependencies, in the last day."""

    def has_incident(self, name: str, hint: str) -> bool: ...

    def selection(self, rule_key: str) -> list[Selected]: ...

    def save_selection(self, rule_key: str, selected: list[Selected]) -> None: ...
