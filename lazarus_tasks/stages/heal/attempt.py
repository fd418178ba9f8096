"""One attempt: check, snapshot, apply, verify, and roll back if it failed."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from lazarus_tasks.healers import Applied, Ask, Fault, HealError, Reading
from lazarus_tasks.model.base import LazarusError, spell, utcnow
from lazarus_tasks.model.enums import ActionType, Outcome
from lazarus_tasks.model.remedy import Attempt, Directive, HealingResult
from lazarus_tasks.model.target import TargetState
from lazarus_tasks.outage import breaker, guards, outcomes, rollbacks
from lazarus_tasks.outage.guards import Wait
from lazarus_tasks.settings.policy import Step
from lazarus_tasks.sources.events import storable
from lazarus_tasks.stages.base import log
from lazarus_tasks.stages.heal import ending, lease
from lazarus_tasks.stages.heal.lease import persist
from lazarus_tasks.stages.heal.work import Work
from lazarus_tasks.store.connection import STORE_ERRORS, failed_store

_AFTER_AN_OUTAGE = timedelta(seconds=1)


def stops_above(work: Work) -> Wait | None:
    """The pause, and a hold on the whole declaration. The target's own come with its lease."""
    targets = work.services.store.targets
    whole = [targets.get(work.healer.name)] if work.target != work.healer.name else []
    return guards.stopped(targets.pause(), whole, utcnow())


def describe_error(error: Exception) -> str:
    if isinstance(error, LazarusError):
        return str(error)
    log.error("A healer raised an unexpected error", exc_info=error)
    return f"the healer raised {type(error).__name__}: {error}"


class AttemptRunner:
    def __init__(self, work: Work, step: Step, attempt: Attempt | None = None) -> None:
        self.work, self.store, self.executor = work, work.services.store, work.executor(step)
        self.attempt = attempt = attempt or ending.new_attempt(work)
        self.undone = self.store.history.get(work.action.undoes) if work.action.undoes else None
        snapshot = (self.undone or attempt).snapshot
        self.job = work.job(step, attempt.id, snapshot=snapshot, on_command=self._note_command)
        self.longest = work.healer.longest(self.job).total_seconds()
        self._command_noted = False

    def from_the_start(self) -> None:
        self._guarded(self._begin)

    def after_waiting(self) -> None:
        """The application has answered, or the time for that, or for errors to stop, is up."""
        self._guarded(self._settle if self.attempt.settling_since else self._take_answer)

    def _guarded(self, part: Callable[[], None]) -> None:
        with lease.renewed(self.work, self.attempt.id, self.longest, "checking", "applying"):
            try:
                part()
            except STORE_ERRORS as error:
                if self.attempt.applied_at is None:
                    # A write whose answer was lost may have said `applying`, which is not so.
                    wait = Wait(f"{failed_store(error)} was away", utcnow() + _AFTER_AN_OUTAGE)
                    return persist(lambda: self._step_back(wait, recorded=True))
                self._fail("MongoDB or Redis failed in the middle of the attempt")
            except Exception as error:
                self._fail(
                    describe_error(error), final=isinstance(error, HealError) and error.final
                )

    def _begin(self) -> None:
        work, attempt = self.work, self.attempt
        reading = self._check()
        attempt.evidence.append(f"check: {reading.evidence}")
        if reading.wait:
            return self._step_back(Wait(reading.evidence, utcnow() + reading.wait))
        if reading.fault is Fault.GONE and not work.action.forced:
            return self._end(Outcome.NOT_NEEDED, reading.evidence)
        if reading.fault is Fault.PRESENT:
            work.fault_seen = True
        if obstacle := self._admit():
            return self._step_back(obstacle)
        if not self.undone:
            attempt.snapshot = storable(self.executor.snapshot(self.job))
            self.job = replace(self.job, snapshot=attempt.snapshot)
        self._save()
        asked = time.monotonic()
        if obstacle := stops_above(work) or self.store.targets.change(work.target, self._commit):
            return self._step_back(obstacle, recorded=True)
        if time.monotonic() - asked > work.services.settings.healing.lease.total_seconds():
            # Frozen or cut off for that long, it may have been given up, or the target halted.
            return self._step_back(Wait("its lease ran out", utcnow()), recorded=True)
        attempt.applied_at = utcnow()
        done = self.executor.rollback(self.job) if self.undone else self.executor.apply(self.job)
        if not self._command_noted:
            # Whatever now runs under this attempt's name is a service, and holds nothing up.
            self._note_command(os.getpid())
        done = Applied(done) if isinstance(done, str) else done
        attempt.undo_at = utcnow() + done.undo_after if done.undo_after else None
        if isinstance(done, Ask):
            until = utcnow() + done.within
            arguments = storable(done.arguments)
            attempt.directive = Directive(name=done.name, arguments=arguments, expires_at=until)
            attempt.evidence.append(f"apply: asked the application to {done.name}")
            return self._wait_until(until)
        attempt.evidence.append(f"apply: {done.message}")
        return self._verify(done.message, done.metadata)

    def _check(self) -> Reading:
        if not self.work.action.undoes:
            return self.executor.check(self.job)
        if self.undone is None or self.undone.rolled_back:
            return Reading.gone("it has been rolled back already, or its record has expired")
        if self.executor.digest(self.job) == self.undone.digest:
            return Reading.cannot_tell("nobody has changed it since")
        if self.work.action.approved_by == rollbacks.AUTOMATIC:
            return Reading.gone("it has been changed since, so it is left as it is")
        raise HealError("it has been changed since, and a rollback would undo that too", final=True)

    def _admit(self) -> Wait | str | None:
        """A Wait, or why the action must not run at all."""
        work, settings, now = self.work, self.work.services.settings, utcnow()
        if work.action.type == ActionType.ROLLBACK:
            return None
        budget, limits = guards.budget_of(settings, work.healer), settings.circuit_breaker
        if over := guards.over_budget(
            self.store.targets.get(work.target), work.action, budget, now
        ):
            return over
        until = self.store.breakers.change(
            work.action.type,
            work.target,
            lambda b: breaker.admit(b, limits, now),
            limits.reset_timeout_ms,
        )
        return Wait("its circuit breaker is open", until) if until else None

    def _commit(self, state: TargetState) -> Wait | None:
        """The last word before the effect: one write checks the stops and records `applying`."""
        work, now = self.work, utcnow()
        ours = lease.held(state, self.attempt.id)
        if ours is None or ours.phase != "checking":
            return Wait("its lease ran out", now)
        if wait := guards.stopped(None, [state], now):
            return wait
        ours.phase, ours.expires_at = "applying", lease.expiry(work)
        budget = guards.budget_of(work.services.settings, work.healer)
        guards.charge(state, work.action, self.attempt.id, budget, now)
        return None

    def _step_back(self, obstacle: Wait | str, recorded: bool = False) -> None:
        work = self.work
        if recorded:
            self.store.history.discard(self.attempt.id)
        if isinstance(obstacle, Wait):
            work.change(
                lambda i, action, inputs: outcomes.hold_back(i, action, obstacle, inputs.now)
            )
        else:
            work.change(lambda i, action, inputs: outcomes.refuse(i, action, obstacle, inputs.now))
        lease.release(work, self.attempt.id, wake=False)

    def _take_answer(self) -> None:
        directive = self.attempt.directive
        if directive is None:
            return self._fail("the worker was lost before it had asked the application")
        if directive.answer is None:
            what = "did not answer" if directive.taken_at else "never fetched"
            return self._fail(f"the application {what} the directive {directive.name} in time")
        answer = directive.answer
        if not answer.success:
            why = f"the application failed: {answer.error or answer.message}"
            return self._fail(why, final=answer.escalate)
        self.job = replace(self.job, answer=answer)
        self.attempt.evidence.append(f"answer: {answer.message or 'done'}")
        return self._verify(f"the application did {directive.name}", answer.metadata)

    def _verify(self, did: str, metadata: dict[str, Any]) -> None:
        attempt, healer = self.attempt, self.work.healer
        if self.undone:
            self.store.history.mark_rolled_back(self.undone.id)
            changed = self.job.answer or self.executor.digest(self.job) != self.undone.digest
            return self._end(Outcome.VERIFIED if changed else Outcome.UNVERIFIED, did)
        reading = healer.prove(lambda: self.executor.verify(self.job))
        attempt.evidence.append(f"verify: {reading.evidence}")
        if reading.fault is Fault.PRESENT:
            return self._fail(f"{did}, but {reading.evidence}")
        attempt.digest = self.executor.digest(self.job)
        if healer.proof.errors_stop and self.work.action.step == len(self.work.action.plan) - 1:
            attempt.result = HealingResult(success=False, message=did, metadata=metadata)
            attempt.settling_since = utcnow()
            return self._settle()
        outcome = Outcome.VERIFIED if reading.fault is Fault.GONE else Outcome.UNVERIFIED
        return self._end(outcome, f"{did}; {reading.evidence}", metadata)

    def _settle(self) -> None:
        """The errors must stop within `readyWithin`, and stay away for `errorsStop`."""
        since, result, healer = self.attempt.settling_since, self.attempt.result, self.work.healer
        assert since and result
        last, quiet = max(self.work.incident.last_seen, since), healer.proof.errors_stop
        if last - since > healer.ready_within:
            return self._fail(f"{result.message}, but errors went on for {spell(last - since)}")
        if utcnow() < last + quiet:
            return self._wait_until(last + quiet)
        # A service that has died reports no errors either.
        if (reading := self.executor.verify(self.job)).fault is Fault.PRESENT:
            return self._fail(f"{result.message}, but it did not stay up: {reading.evidence}")
        self.attempt.evidence.append(f"verify: no error for {spell(quiet)}")
        said = f"{result.message}; no error for {spell(quiet)}"
        return self._end(Outcome.VERIFIED, said, result.metadata)

    def _wait_until(self, until: datetime) -> None:
        """Free this worker. The lease stays, and whoever is woken next takes it over."""
        work = self.work

        def park(state: TargetState) -> None:
            if ours := lease.held(state, self.attempt.id):
                ours.phase, ours.expires_at = (
                    "pending",
                    until + work.services.settings.healing.lease,
                )

        self.attempt.pending_until = until
        persist(lambda: self.store.targets.change(work.target, park))
        persist(self._save)
        persist(lambda: work.change(lambda _, action, __: setattr(action, "due_at", until)))

    def _fail(self, why: str, final: bool = False) -> None:
        attempt = self.attempt
        attempt.final = final or self.work.action.type == ActionType.ROLLBACK
        if attempt.applied_at and attempt.snapshot is not None and not attempt.directive:
            self._note_command(None)
            try:
                undone = self.executor.rollback(self.job)
                if isinstance(undone, str):
                    attempt.rolled_back, why = True, f"{why}. Rolled back: {undone}"
            except Exception as error:
                why = f"{why}. The rollback failed too: {describe_error(error)}"
        self._end(Outcome.FAILED, why)

    def _end(self, outcome: Outcome, said: str, metadata: dict[str, Any] | None = None) -> None:
        ending.conclude(self.work, self.attempt, outcome, said, metadata)
        persist(lambda: ending.record(self.work, self.attempt))
        persist(lambda: lease.release(self.work, self.attempt.id))

    def _save(self) -> None:
        ending.save(self.work, self.attempt)

    def _note_command(self, pid: int | None) -> None:
        """None while the next command's pid is not known."""
        with suppress(*STORE_ERRORS):
            command = lease.this_process(pid) if pid else None
            self.store.targets.note_command(self.work.target, self.attempt.id, command)
            self._command_noted = True
