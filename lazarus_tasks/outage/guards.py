"""What stands between an approved action and its target."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import ActionType
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.model.target import PastAttempt, Stop, TargetState
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Budget, Target

ON_HOLD = "is on hold"
RECENT = timedelta(minutes=5)
# Whatever lifts a stop also wakes what waits for it; these only cover a wake-up that got lost.
_WHILE_STOPPED = timedelta(seconds=60)
_WHILE_BUSY = timedelta(seconds=4)
_TRUST_SAMPLE, _TRUST_FAILURES = 5, 3
_KEPT_RUNS = 50


@dataclass(frozen=True)
class Wait:
    reason: str
    until: datetime


def stopped(pause: Stop | None, states: Iterable[TargetState], now: datetime) -> Wait | None:
    """`states` are the target's own and, for an instance, its declaration's."""
    stops = [("healing is paused", pause)]
    for state in states:
        stops.append((f"{state.id} is halted", state.halt))
        stops += [(f"{state.id} {ON_HOLD}", hold) for hold in state.holds]
    for what, stop in stops:
        if stop and stop.covers(now):
            until = min(stop.until or now + _WHILE_STOPPED, now + _WHILE_STOPPED)
            return Wait(f"{what} (by {stop.by}{': ' if stop.reason else ''}{stop.reason})", until)
    return None


def busy(state: TargetState, now: datetime) -> Wait | None:
    """A lease that expired before anything was touched is simply free."""
    lease = state.lease
    if lease is None or (lease.phase == "checking" and lease.expires_at <= now):
        return None
    if lease.phase == "orphaned":
        reason = (
            f"an interrupted heal may still be running (pid {lease.owner.pid} on {lease.machine}); "
            f"if it is not, run `lazarus resume {state.id}`"
        )
        return Wait(reason, now + _WHILE_BUSY)
    return Wait(f"another heal is running on {state.id}", now + _WHILE_BUSY)


def budget_of(settings: Settings, target: Target) -> Budget:
    return target.budget or settings.healing.budget


def spent(state: TargetState, budget: Budget, now: datetime) -> set[str]:
    """The remedies in the period, whatever came of them. Retries and later steps are not extra."""
    return {run.run_id for run in _remedies(state) if run.charged and now - run.at < budget.per}


def _remedies(state: TargetState) -> list[PastAttempt]:
    """A reconnect that fails is how a dead browser is found: the respawn after it is the remedy."""
    return [r for r in state.runs if not (r.failed and r.action == ActionType.CDP_RECONNECT)]


def over_budget(state: TargetState, action: Action, budget: Budget, now: datetime) -> str | None:
    used = spent(state, budget, now)
    if action.type == ActionType.ROLLBACK or action.run_id in used or len(used) < budget.max:
        return None
    return (
        f"{state.id} has used its budget of {budget.max} remedies in {spell(budget.per)}, so "
        f"something else is wrong; `lazarus reset {state.id}` restores the budget"
    )


def charge(
    state: TargetState, action: Action, attempt_id: str, budget: Budget, now: datetime
) -> None:
    if action.type != ActionType.ROLLBACK:
        old = len(state.runs) - _KEPT_RUNS
        state.runs = [r for i, r in enumerate(state.runs) if i >= old or now - r.at < budget.per]
        run = PastAttempt(at=now, attempt_id=attempt_id, run_id=action.run_id, action=action.type)
        state.runs.append(run)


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
