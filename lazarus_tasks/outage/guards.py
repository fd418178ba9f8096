"""What stands between an approved action and its target."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import ActionType
from lazarus_tasks.model.outage import Obstacle
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.model.target import PastAttempt, Stop, TargetState
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Budget, Target

RECENT = timedelta(minutes=5)
# Whatever lifts a stop also wakes what waits for it; these only cover a wake-up that got lost.
_WHILE_STOPPED = timedelta(seconds=60)
_WHILE_BUSY = timedelta(seconds=4)
_TRUST_SAMPLE, _TRUST_FAILURES = 5, 3
_KEPT_RUNS = 50


@dataclass(frozen=True)
class Wait:
    obstacle: Obstacle
    reason: str
    until: datetime


def stopped(pause: Stop | None, states: Sequence[TargetState], now: datetime) -> Wait | None:
    """`states` are the target's own and, for an instance, its declaration's."""
    halts = [(f"{state.id} is halted", state.halt) for state in states]
    return (
        _first(Obstacle.PAUSE, [("healing is paused", pause)], now)
        or _first(Obstacle.HALT, halts, now)
        or on_hold(states, now)
    )


def on_hold(states: Sequence[TargetState], now: datetime) -> Wait | None:
    holds = [(f"{state.id} is on hold", hold) for state in states for hold in state.holds]
    return _first(Obstacle.HOLD, holds, now)


def _first(
    obstacle: Obstacle, stops: Sequence[tuple[str, Stop | None]], now: datetime
) -> Wait | None:
    for what, stop in stops:
        if stop and stop.covers(now):
            until = min(stop.until or now + _WHILE_STOPPED, now + _WHILE_STOPPED)
            why = f"{what} (by {stop.by}{': ' if stop.reason else ''}{stop.reason})"
            return Wait(obstacle, why, until)
    return None


def busy(state: TargetState, now: datetime, run_id: str | None = None) -> Wait | None:
    """A lease that expired with nothing in the middle of being touched is simply free."""
    lease = state.lease
    if lease is None or (lease.phase in ("checking", "between") and lease.expires_at <= now):
        return None
    if lease.phase == "between" and lease.run_id == run_id:
        return None
    if lease.phase == "orphaned":
        where = "on its host" if lease.effect else f"pid {lease.owner.pid} on {lease.machine}"
        reason = (
            f"an interrupted heal may still be running ({where}); "
            f"if it is not, run `lazarus resume {state.id}`"
        )
        return Wait(Obstacle.ORPHAN, reason, now + _WHILE_BUSY)
    return another_heal(state, now)


def another_heal(state: TargetState, now: datetime) -> Wait:
    return Wait(Obstacle.LEASE, f"another heal is running on {state.id}", now + _WHILE_BUSY)


def open_breaker(until: datetime) -> Wait:
    return Wait(Obstacle.BREAKER, "its circuit breaker is open", until)


def budget_of(settings: Settings, target: Target) -> Budget:
    return target.budget or settings.healing.budget


def spent(state: TargetState, budget: Budget, now: datetime) -> set[str]:
    """The remedies in the period, whatever came of them. Retries and later steps are not extra."""
    charged = (run for run in _remedies(state) if run.charged and now - run.at < budget.per)
    return {run.unit or run.run_id for run in charged}


def _remedies(state: TargetState) -> list[PastAttempt]:
    """A reconnect that fails is how a dead browser is found: the respawn after it is the remedy."""
    return [r for r in state.runs if not (r.failed and r.action == ActionType.CDP_RECONNECT)]


def over_budget(state: TargetState, unit: str, budget: Budget, now: datetime) -> str | None:
    used = spent(state, budget, now)
    if unit in used or len(used) < budget.max:
        return None
    return (
        f"{state.id} has used its budget of {budget.max} remedies in {spell(budget.per)}, so "
        f"something else is wrong; `lazarus reset {state.id}` restores the budget"
    )


def charge(state: TargetState, action: Action, unit: str, budget: Budget, now: datetime) -> None:
    if action.type == ActionType.ROLLBACK or action.cleanup:
        return
    assert action.attempt_id
    # Of a long burst, only the latest attempts are needed.
    old = len(state.runs) - _KEPT_RUNS
    state.runs = [
        run
        for number, run in enumerate(state.runs)
        if number >= old or (now - run.at < budget.per and run.unit != unit)
    ]
    state.runs.append(
        PastAttempt(
            at=now,
            attempt_id=action.attempt_id,
            run_id=action.run_id,
            unit=unit,
            action=action.label,
        )
    )


def refund(state: TargetState, attempt_id: str) -> None:
    """For an attempt that turns out not to have touched the target."""
    state.runs = [run for run in state.runs if run.attempt_id != attempt_id]


def waive(state: TargetState, attempt_id: str) -> None:
    for run in state.runs:
        run.charged &= run.attempt_id != attempt_id


def mark_declined(state: TargetState, attempt_id: str) -> None:
    """It costs no budget, and still counts against the action's right to AUTO."""
    waive(state, attempt_id)
    for run in state.runs:
        run.declined |= run.attempt_id == attempt_id


def touches(state: TargetState) -> list[PastAttempt]:
    return [run for run in state.runs if not run.declined]


def mark_failed(state: TargetState, attempt_id: str) -> None:
    for run in state.runs:
        run.failed |= run.attempt_id == attempt_id


def recent_runs(state: TargetState, now: datetime) -> list[PastAttempt]:
    return [run for run in state.runs if now - run.at < RECENT]


def demoted(state: TargetState) -> dict[str, str]:
    """The actions that no longer deserve AUTO here, and why. A remedy counts by its last try."""
    failed: dict[str, dict[str, bool]] = {}
    for run in _remedies(state):
        if not (state.trusted_since and run.at < state.trusted_since):
            failed.setdefault(run.action, {})[run.run_id] = run.failed
    return {
        action: f"{action} failed or did not last {sum(last)} of the last {len(last)} times here"
        for action, runs in sorted(failed.items())
        if sum(last := list(runs.values())[-_TRUST_SAMPLE:]) >= _TRUST_FAILURES
    }
