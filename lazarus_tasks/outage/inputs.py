"""What a decision may ask about. The stages and `replay` each supply one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, cached_property

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.silence import Silence
from lazarus_tasks.model.target import LatestProbe, Stop, TargetState
from lazarus_tasks.outage import silences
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
    one_off_silences: Callable[[], Sequence[Silence]] = tuple
    # For a host with a token: it has run before, and is not heard now.
    host_is_away: Callable[[str], bool] = lambda _: False
    # The targets that a decision is waiting to have probed.
    wanted_probes: set[str] = field(default_factory=set)

    @cached_property
    def silences(self) -> list[Silence]:
        return silences.planned(self.settings, self.one_off_silences(), self.now)

    @cached_property
    def silences_on(self) -> Callable[[str], list[Silence]]:
        return cache(lambda name: silences.covering(name, self.silences, self.settings, self.now))

    def states_of(self, name: str) -> list[TargetState]:
        """The target's own, for an instance its declaration's, and one with its silences."""
        stored = [self.target_state(each) for each in dict.fromkeys((name, name.partition("/")[0]))]
        holds = [silences.as_hold(each) for each in self.silences_on(name)]
        return [*stored, TargetState(id=name, holds=holds)] if holds else stored
