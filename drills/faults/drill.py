"""Rounds of faults under load. After each, the senders pause and the recovery is timed."""

import random
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from datetime import UTC, datetime

import psutil

from drills.faults import casualties, outages
from drills.faults.counting import Books
from drills.faults.failovers import Failover, Failovers
from drills.faults.faults import Kind, Scene
from drills.faults.healing import Heals
from drills.faults.load import Load
from drills.faults.plan import Round
from drills.faults.programs import until
from drills.faults.replicated import ReplicatedRig
from drills.faults.rig import Rig
from drills.faults.verdict import Verdict

ACTIONS_MOVE_WITHIN, EVENTS_COUNTED_WITHIN = 10, 90
# A dead letter or a count may be on its way to MongoDB while a worker waits out a timeout.
_SURELY_DRAINED = 6


class Drill:
    """`slack` multiplies every time limit, for a machine that has other work to do.

    Within a round, faults begin `apart` seconds from each other on average, and overlap.
    """

    def __init__(
        self,
        rig: Rig,
        seed: int,
        slack: float = 1,
        apart: float = 0.4,
        verdict: Verdict | None = None,
    ) -> None:
        self._apart = apart
        self.verdict = verdict = verdict or Verdict()
        self._rig, self._dice, self.slack = rig, random.Random(seed), slack
        self.load = Load(rig, seed, verdict)
        self.books = Books(rig, self.load, verdict)
        self.heals = Heals(rig, self.load, verdict, EVENTS_COUNTED_WITHIN * slack)
        self._scene = Scene(rig, self.load, self.books)

    def run(self, rounds: Sequence[Round], say: Callable[[str], object] = print) -> Verdict:
        with self.verdict.noting_errors():
            self.heals.lay_bait()
            for number, each in enumerate(rounds, 1):
                began = time.monotonic()
                self.play(each)
                say(
                    f"Round {number} of {len(rounds)}: {time.monotonic() - began:.0f} s, "
                    f"{self.verdict.faults.total()} faults and {len(self.verdict.breaches)} "
                    f"breaches so far, load average {psutil.getloadavg()[0]:.1f}"
                    + (f" ({each.failover.name})" if each.failover else "")
                )
            self.heals.audit_bait()
            self.heals.finish()
            self.recover()
            self.heals.audit_ledgers()
            self.books.audit()
        casualties.audit(self._rig, self.verdict)
        return self.verdict

    def play(self, each: Round) -> None:
        rig, at, threads = self._rig, 0.0, []
        if (each.outage or each.failover) and not until(rig.is_complete, 120 * self.slack):
            self.verdict.broken(3, "a worker or scheduler that was killed never came back")
        self.heals.tempt()
        with self.load.running():
            if each.outage:
                outages.watch(rig, each.outage, self.verdict, self.slack)
            for kind in each.faults:
                at += self._dice.expovariate(1 / self._apart)
                dice = random.Random(self._dice.random())
                threads.append(threading.Timer(at, self.strike, [kind, dice]))
                threads[-1].daemon = True
                threads[-1].start()
            if each.failover:
                self._fail_over(each.failover)
            for thread in threads:
                thread.join()
            if not until(rig.is_back, 300):
                raise RuntimeError(f"Redis, MongoDB or `up` did not come back; see {rig.folder}")
            over = datetime.now(UTC)
        self.recover(over)

    def _fail_over(self, failover: Failover) -> None:
        assert isinstance(self._rig, ReplicatedRig)
        # Reports and heals are under way by then.
        time.sleep(self._dice.uniform(2, 4))
        Failovers(self._rig, self.load, self.books, self.verdict).play(failover, self.slack)

    def strike(self, kind: Kind, dice: random.Random) -> None:
        def attempt() -> bool:
            with (
                suppress(psutil.Error),
                self._scene.locks[kind.needs] if kind.needs else nullcontext(),
            ):
                return kind.strike(self._scene, dice)
            return False

        with self.verdict.noting_errors():
            if not until(attempt, 300, 0.2):
                raise RuntimeError(f"For 300 s, there was no chance to {kind.name}")
            self.verdict.faults[kind.name] += 1

    def recover(self, over: datetime | None = None) -> None:
        since, verdict = over or datetime.now(UTC), self.verdict
        worst, counted, drained = (0.0, ""), None, None

        def has_recovered() -> bool:
            nonlocal worst, counted, drained
            passed = (datetime.now(UTC) - since).total_seconds()
            late = self.heals.longest_overdue(since)
            worst = max(worst, late)
            if counted is None:
                drained = (drained or passed) if self.books.is_drained() else None
                if not self.books.missing():
                    counted = passed
                elif drained and passed - drained > _SURELY_DRAINED:
                    counted = drained
            # Less than a second late may be just an action on its ordinary way.
            return counted is not None and late[0] < min(1, passed / 2)

        until(has_recovered, 2 * EVENTS_COUNTED_WITHIN * self.slack, 0.25)
        events = 2 * EVENTS_COUNTED_WITHIN * self.slack if counted is None else counted
        if over:
            verdict.took("after a round until the last overdue action moved", worst[0])
            verdict.took("after a round until the last event was counted", events)
        if worst[0] > ACTIONS_MOVE_WITHIN * self.slack:
            verdict.broken(3, f"{worst[1]} was overdue for {worst[0]:.1f} s")
        if events > EVENTS_COUNTED_WITHIN * self.slack:
            verdict.broken(3, f"events were in flight for {events:.0f} s")
        self.books.close_round()
