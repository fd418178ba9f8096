"""What a decision may ask about. The stages and `replay` each supply one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.target import LatestProbe, Stop, TargetState
from lazarus_tasks.outage.ledger import Ledger
from lazarus_tasks.settings.schema import Settings


class Conflict(LazarusError):
    """The request came too late: something else has already been decided."""


class Invalid(LazarusError):
    """The request can never be met as it stands."""


class NotFound(LazarusError):
    pass


@dataclass(frozen=True)
class Inputs:
    settings: Settings
    now: datetime
    incidents: Ledger
    target_state: Callable[[str], TargetState]
    # Takes a place in the action queue for a declared target; False if there is none for it.
    take_place: Callable[[str], bool]
    latest_probe: Callable[[str], LatestProbe | None]
    pause: Callable[[], Stop | None]
    # The targets that a decision is waiting to have probed.
    wanted_probes: set[str] = field(default_factory=set)

    def states_of(self, name: str) -> list[TargetState]:
        """The target's own and, for an instance, its declaration's."""
        return [self.target_state(each) for each in dict.fromkeys((name, name.partition("/")[0]))]
