"""Is a managed target well? The manager's word and the target's own probe, taken together."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from lazarus_tasks.healers.managers.base import SETTLED, Exit, Phase, State
from lazarus_tasks.healers.reading import Fault, Reading
from lazarus_tasks.model.base import spell

_WHILE_STOPPED = timedelta(seconds=15)

Probe = Callable[[], Reading | None]


def health(state: State, probe: Probe, ready_within: timedelta) -> Reading:
    """`probe` answers None if the target has none."""
    if state.phase is Phase.STOPPED:
        return Reading.leave_alone(f"{said(state)}, so it is left alone", _WHILE_STOPPED)
    if state.phase is Phase.CHANGING:
        return Reading.leave_alone(said(state))
    if state.phase is Phase.FAILED and state.exit == Exit(0) and probe() is None:
        # Only a probe shows that it is meant to go on running. A job must not be run again.
        return Reading.leave_alone(f"{said(state)}, so it may have finished", _WHILE_STOPPED)
    if state.phase not in (Phase.RUNNING, Phase.UNCHECKED):
        return Reading.present(said(state))
    reading = probe()
    if reading is None:
        return Reading.leave_alone(_too_early(state)) if _unproven(state) else _well(state)
    booting = state.uptime is not None and state.uptime < ready_within
    if reading.fault is Fault.PRESENT and (booting or state.phase is Phase.UNCHECKED):
        return Reading.leave_alone(f"{_too_early(state)}: {reading.evidence}")
    if reading.fault is Fault.PRESENT:
        return replace(reading, evidence=f"{reading.evidence}, though {state.detail}")
    return reading


def after_restart(state: State, probe: Probe) -> Reading:
    """Here a failing probe counts, however young the target is. The caller keeps the time."""
    if state.phase in (Phase.FAILED, Phase.STOPPED):
        return Reading.present(said(state), final=True)
    if state.phase is Phase.CHANGING:
        # A start that has already ended once is no slow start.
        return Reading.present(said(state)) if state.exit else Reading.leave_alone(said(state))
    if state.phase not in (Phase.RUNNING, Phase.UNCHECKED):
        return Reading.present(said(state))
    if reading := probe():
        return reading
    if state.phase is Phase.UNCHECKED:
        return Reading.leave_alone(_too_early(state))
    return Reading.present(_too_early(state)) if _unproven(state) else _well(state)


def _unproven(state: State) -> bool:
    young = state.uptime is not None and state.uptime < SETTLED
    return state.phase is Phase.UNCHECKED or (young and not state.checked)


def _well(state: State) -> Reading:
    return Reading.gone(state.detail)


def _too_early(state: State) -> str:
    if state.uptime is None:
        return state.detail
    return f"{state.detail}, and it started only {spell(state.uptime)} ago"


def said(state: State) -> str:
    return f"{state.detail}; it {state.exit}" if state.exit else state.detail
