"""One attempt: check, snapshot, apply, verify, and roll back if it failed."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Literal

from lazarus_tasks.healers import Applied, Ask, Declined, HealError, Job, Reading
from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.model.enums import ActionType, Outcome
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Obstacle, Reason
from lazarus_tasks.model.remedy import Action, Attempt, Directive, HealingResult
from lazarus_tasks.model.target import TargetState
from lazarus_tasks.outage import admission, breaker, guards, rollbacks
from lazarus_tasks.outage.admission import NotNeeded, Refusal
from lazarus_tasks.outage.evidence import Seen
from lazarus_tasks.outage.guards import Wait
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.settings.policy import Step
from lazarus_tasks.sources.events import storable
from lazarus_tasks.stages.base import log
from lazarus_tasks.stages.heal import ending, lease, proof
from lazarus_tasks.stages.heal.lease import persist
from lazarus_tasks.stages.heal.remote import Interrupted, RemoteStep, Unfinished
from lazarus_tasks.stages.heal.work import Work, seen_in
from lazarus_tasks.stages.hosts import HostAway, HostRefuses
from lazarus_tasks.store.connection import STORE_ERRORS, failed_store

_AFTER_AN_OUTAGE = timedelta(seconds=1)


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
        self.job = work.job(
            step,
            attempt.id,
            snapshot=snapshot,
            on_command=self._note_command,
            on_output=self._note_output,
        )
        self.longest = work.healer.longest(self.job).total_seconds()
        self._command_noted = False

    def from_the_start(self) -> None:
        self._guarded(self._begin)

    def after_waiting(self) -> None:
        """The application has answered or its time is up, or it is time for another look."""
        directive = self.attempt.directive
        self.job = replace(self.job, answer=directive.answer if directive else None)
        if self.attempt.proving_since:
            self._guarded(self._prove)
        elif isinstance(self.executor, RemoteStep) and directive is None:
            if self.attempt.blind:
                self.work.seen, self.work.action.blind = Seen.BLIND, True
            self._guarded(partial(self._apply, self.executor.outcome))
        else:
            self._guarded(self._take_answer)

    def _guarded(self, part: Callable[[], None]) -> None:
        with lease.renewed(self.work, self.attempt.id, self.longest, "checking", "applying"):
            try:
                part()
            except STORE_ERRORS as error:
                if self.attempt.applied_at is None:
                    # A write whose answer was lost may have said `applying`, which is not so.
                    wait = Wait(
                        Obstacle.STORE,
                        f"{failed_store(error)} was away",
                        utcnow() + _AFTER_AN_OUTAGE,
                    )
                    return persist(lambda: self._step_back(wait, recorded=True))
                if self.attempt.proving_since or self.work.host:
                    return self._wait_until(utcnow() + _AFTER_AN_OUTAGE)
                self._fail("MongoDB or Redis failed in the middle of the attempt")
            except (HostAway, HostRefuses, Unfinished, Interrupted) as error:
                self._mind_host(error)
            except HealError as error:
                self.attempt.declined = self.attempt.applied_at is None
                self._fail(str(error), final=error.final)
            except Exception as error:
                self._fail(describe_error(error))

    def _mind_host(self, error: LazarusError) -> None:
        again = utcnow() + _AFTER_AN_OUTAGE
        if self.attempt.applied_at is None:
            obstacle: Wait | Refusal = Wait(Obstacle.TARGET, str(error), again)
            if isinstance(error, HostRefuses):
                obstacle = Refusal(Reason.CANNOT_RUN, self.work.services.intake.clean(str(error)))
            persist(lambda: self._step_back(obstacle, recorded=True))
        elif isinstance(error, HostRefuses):
            self._fail(str(error), final=True)
        elif isinstance(error, Interrupted):
            # The next wake-up finds it as it would after a lost worker.
            self._wait_until(utcnow(), "orphaned")
        else:
            # Nobody has seen whether it stayed up meanwhile.
            self.attempt.up_since = None
            self._wait_until(again)

    def _begin(self) -> None:
        work, attempt = self.work, self.attempt
        reading = self._check()
        attempt.evidence.append(f"check: {reading.evidence}")
        if reading.wait and not work.action.cleanup:
            return self._step_back(Wait(Obstacle.TARGET, reading.evidence, utcnow() + reading.wait))
        work.seen = seen_in(reading)
        verdict = admission.after_check(
            work.incident, work.action, work.seen, work.services.inputs()
        )
        if isinstance(verdict, NotNeeded):
            work.share_probe(reading)
            return self._end(Outcome.NOT_NEEDED, verdict.why or reading.evidence)
        if obstacle := verdict or self._breaker():
            return self._step_back(obstacle)
        admission.note_check(work.incident, work.action, work.seen, utcnow())
        attempt.blind = work.action.blind
        self._keep_evidence()
        if not self.undone:
            attempt.snapshot = storable(self.executor.snapshot(self.job))
            self.job = replace(self.job, snapshot=attempt.snapshot)
        self._save()
        asked, inputs = time.monotonic(), work.services.inputs()
        stop, state = admission.stops(work.action, inputs), inputs.target_state(work.target)
        if obstacle := stop or self.store.targets.change(work.target, self._commit, state):
            return self._step_back(obstacle, recorded=True)
        if time.monotonic() - asked > work.services.settings.healing.lease.total_seconds():
            # Frozen or cut off for that long, it may have been given up, or the target halted.
            return self._step_back(
                Wait(Obstacle.LEASE, "its lease ran out", utcnow()), recorded=True
            )
        return self._apply(self.executor.rollback if self.undone else self.executor.apply)

    def _apply(self, change: Callable[[Job], Applied | Ask | str]) -> None:
        attempt = self.attempt
        attempt.applied_at = attempt.applied_at or utcnow()
        try:
            done = change(self.job)
        except (HostAway, HostRefuses, Declined) as error:
            attempt.applied_at = None
            self._amend_run(guards.mark_declined if isinstance(error, Declined) else guards.refund)
            raise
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
        if done.first_start:
            attempt.first_start = True
            self._amend_run(guards.waive)
        return self._verify(done.message, done.metadata)

    def _amend_run(self, amend: Callable[[TargetState, str], None]) -> None:
        """Change what the target remembers of this attempt."""
        targets, attempt_id = self.store.targets, self.attempt.id
        persist(lambda: targets.change(self.work.target, lambda state: amend(state, attempt_id)))

    def _check(self) -> Reading:
        if not self.work.action.undoes:
            return self.executor.check(self.job)
        if self.undone is None or self.undone.rolled_back:
            return Reading.gone("it has been rolled back already, or its record has expired")
        if self.executor.digest(self.job) == self.undone.digest:
            if self.undone.digest is None:
                return Reading.cannot_tell("nothing shows whether it has been changed since")
            return Reading.cannot_tell("nobody has changed it since")
        if self.work.action.approved_by == rollbacks.AUTOMATIC or self.work.action.cleanup:
            return Reading.gone("it has been changed since, so it is left as it is")
        raise HealError("it has been changed since, and a rollback would undo that too", final=True)

    def _breaker(self) -> Wait | None:
        work, limits = self.work, self.work.services.settings.circuit_breaker
        if work.action.type == ActionType.ROLLBACK or work.action.cleanup:
            return None
        until = self.store.breakers.change(
            work.action.label,
            work.target,
            lambda state: breaker.admit(state, limits, utcnow()),
            limits.reset_timeout_ms,
        )
        return guards.open_breaker(until) if until else None

    def _keep_evidence(self) -> None:
        """Before the outage's first remedy, which would destroy it."""
        if not any(action.touched for action in self.work.incident.actions):
            self.attempt.kept = self.work.observer(self.job.step).evidence(self.job)

    def _commit(self, state: TargetState) -> Wait | None:
        """The last word before the effect: one write checks the stops and records `applying`."""
        work, now = self.work, utcnow()
        ours = lease.held(state, self.attempt.id)
        if ours is None or ours.phase != "checking":
            return Wait(Obstacle.LEASE, "its lease ran out", now)
        if not work.action.cleanup and (wait := guards.stopped(None, [state], now)):
            return wait
        ours.phase, ours.expires_at = "applying", lease.expiry(work)
        budget = guards.budget_of(work.services.settings, work.healer)
        guards.charge(
            state, work.action, admission.unit_of(work.incident, work.action), budget, now
        )
        return None

    def _step_back(self, obstacle: Wait | Refusal, recorded: bool = False) -> None:
        work = self.work
        if recorded:
            self.store.history.discard(self.attempt.id)
        work.change(lambda i, action, inputs: admission.turn_away(i, action, obstacle, inputs))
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
        self.attempt.evidence.append(f"answer: {answer.message or 'done'}")
        return self._verify(f"the application did {directive.name}", answer.metadata)

    def _verify(self, did: str, metadata: dict[str, Any]) -> None:
        attempt = self.attempt
        if self.undone:
            self.store.history.mark_rolled_back(self.undone.id)
            changed = self.job.answer or self.executor.digest(self.job) != self.undone.digest
            return self._end(Outcome.VERIFIED if changed else Outcome.UNVERIFIED, did)
        attempt.result = HealingResult(success=False, message=did, metadata=metadata)
        attempt.proving_since = utcnow()
        return self._prove()

    def _prove(self) -> None:
        attempt, did = self.attempt, self.attempt.result
        assert did
        verdict = proof.look(self.work, self.executor, self.job, attempt)
        if isinstance(verdict, datetime):
            return self._wait_until(verdict)
        attempt.evidence.append(f"verify: {verdict.said}")
        if verdict.outcome is Outcome.FAILED:
            return self._fail(f"{did.message}, but {verdict.said}", verdict.final)
        attempt.digest = self.executor.digest(self.job)
        return self._end(verdict.outcome, f"{did.message}; {verdict.said}", did.metadata)

    def _wait_until(
        self, until: datetime, phase: Literal["pending", "orphaned"] = "pending"
    ) -> None:
        """Free this worker. The lease stays, and whoever is woken next takes it over."""
        work = self.work

        def park(state: TargetState) -> None:
            if (ours := lease.held(state, self.attempt.id)) and ours.phase != "between":
                ours.phase, ours.expires_at = phase, until
                if phase == "pending":
                    ours.expires_at += work.services.settings.healing.lease

        def wait(incident: Incident, action: Action, inputs: Inputs) -> None:
            action.due_at, action.parked = until, True

        # The attempt first: once the lease says `pending`, another worker may read it.
        self.attempt.pending_until = until
        asks = self.attempt.directive is not None and self.attempt.proving_since is None
        writes = [self._save, lambda: self.store.targets.change(work.target, park)]
        # But an application can answer as soon as its directive is stored.
        for write in reversed(writes) if asks else writes:
            persist(write)
        persist(lambda: work.change(wait))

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

    def _note_output(self, text: str) -> None:
        self.attempt.output += text

    def _note_command(self, pid: int | None) -> None:
        """None while the next command's pid is not known."""
        with suppress(*STORE_ERRORS):
            command = lease.this_process(pid) if pid else None
            self.store.targets.note_command(self.work.target, self.attempt.id, command)
            self._command_noted = True
