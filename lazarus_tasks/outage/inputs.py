"""What a decision may ask about, beyond its incident. The stages and `replay` each supply one."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.target import TargetState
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
    target_state: Callable[[str], TargetState]
    # Takes a place in the action queue for a declared target; False if there is none for it.
    take_place: Callable[[str], bool]
