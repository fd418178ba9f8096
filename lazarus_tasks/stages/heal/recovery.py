"""A running action that nobody is working on: it waits for an answer, or its worker is gone."""

from datetime import datetime
from typing import Literal

from lazarus_tasks.healers import Fault, Reading
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import Outcome
from lazarus_tasks.model.remedy import Attempt
from lazarus_tasks.model.target import Lease, TargetState
from lazarus_tasks.outage.evidence import Seen
from lazarus_tasks.settings.policy import Step
from lazarus_tasks.stages.base import Wakeup
from lazarus_tasks.stages.heal import ending, lease
from lazarus_tasks.stages.heal.attempt import AttemptRunner, describe_error
from lazarus_tasks.stages.heal.work import Work

Found = Literal["resume", "untouched", "interrupted"]


def look_after(work: Work) -> list[Wakeup]:
    store, attempt_id = work.services.store, work.action.attempt_id
    assert attempt_id
    stored = store.history.get(attempt_id)
    found = store.targets.change(work.target, lambda state: _take_over(work, state, stored))
    if isinstance(found, datetime):
        if work.action.due_at and work.action.due_at <= utcnow():
            work.change(lambda _, action, __: setattr(action, "due_at", found))
        return work.wakeups
    # Read again: only now can nobody else be writing it.
    attempt, step = store.history.get(attempt_id) or ending.new_attempt(work), work.step()
    if attempt.settling_since and not attempt.proving_since:
        # Format 1 had no other waiting than this.
        attempt.proving_since = attempt.settling_since
    if found == "resume" and step and attempt.completed_at is None:
        AttemptRunner(work, step, attempt).after_waiting()
        return work.wakeups
    if attempt.completed_at is None:
        if found == "untouched":
            said = "its worker was lost before anything was touched"
            ending.conclude(work, attempt, Outcome.FAILED, said)
        else:
            _judge(work, step, attempt)
    ending.record(work, attempt)
    held = lease.held(store.targets.get(work.target), attempt_id)
    if held and (found == "resume" or lease.is_abandoned(work, held)):
        lease.release(work, attempt_id, ended=found != "resume")
    return work.wakeups


def _take_over(work: Work, state: TargetState, attempt: Attempt | None) -> Found | datetime:
    """What is left to do, or when to look again."""
    held, now = lease.held(state, work.action.attempt_id), utcnow()
    if held is None:
        charged = any(run.attempt_id == work.action.attempt_id for run in state.runs)
        return "interrupted" if charged else "untouched"
    if held.phase == "pending":
        until = attempt.pending_until if attempt and attempt.pending_until else held.expires_at
        answered = attempt and attempt.directive and attempt.directive.answer
        if now < until and not (answered and attempt and not attempt.proving_since):
            return until
        return _resume(work, held)
    if now < held.expires_at:
        return held.expires_at
    if held.phase == "checking":
        state.lease = None
        return "untouched"
    if held.phase == "applying" and work.host and held.effect and held.effect.id == held.attempt_id:
        # Only the worker was lost. The host knows what became of the change.
        return _resume(work, held)
    held.phase, held.expires_at = "orphaned", lease.expiry(work)
    return "interrupted"


def _resume(work: Work, held: Lease) -> Found:
    held.phase, held.expires_at = "applying", lease.expiry(work)
    held.machine, held.owner = lease.machine(), lease.this_process()
    return "resume"


def _judge(work: Work, step: Step | None, attempt: Attempt) -> None:
    """The effect may have happened, so it is never applied again: only the probe can tell."""
    attempt.applied_at = attempt.applied_at or attempt.started_at
    reading = Reading.cannot_tell("nothing can vouch for the result")
    if step and not work.action.undoes:
        executor, job = work.executor(step), work.job(step, attempt.id, snapshot=attempt.snapshot)
        with lease.renewed(work, attempt.id, work.healer.longest(job).total_seconds(), "orphaned"):
            try:
                reading = work.healer.prove(lambda: executor.verify(job))
                attempt.digest = executor.digest(job)
            except Exception as error:
                reading = Reading.cannot_tell(describe_error(error))
    attempt.evidence.append(f"verify: {reading.evidence}")
    work.seen = Seen.PRESENT if reading.fault is Fault.PRESENT else None
    outcome = Outcome.VERIFIED if reading.fault is Fault.GONE else Outcome.UNKNOWN
    if outcome is Outcome.VERIFIED and attempt.blind:
        outcome = Outcome.UNVERIFIED
    lost = f"The host {work.host} or its worker" if work.host else "Its worker"
    ending.conclude(work, attempt, outcome, f"{lost} was lost while applying; {reading.evidence}")
