"""Rounds of faults under load. After each, the senders pause and the recovery is timed."""

import random
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import psutil

from drills.faults import outages
from drills.faults.counting import Books
from drills.faults.faults import KINDS, Kind, Scene
from drills.faults.healing import Heals
from drills.faults.load import Load
from drills.faults.outages import OUTAGES, Outage
from drills.faults.rig import Rig, until
from drills.faults.verdict import Verdict

ACTIONS_MOVE_WITHIN, EVENTS_COUNTED_WITHIN = 10, 90
_A_ROUND = 50
# A dead letter or a count may be on its way to MongoDB while a worker waits out a timeout.
_SURELY_DRAINED = 6


@dataclass(frozen=True)
class Round:
    faults: Sequence[Kind]
    outage: Outage | None = None


def plan(faults: int, seed: int) -> list[Round]:
    """Every kind in proportion to its weight, and at least once if there are enough faults."""
    dice, total = random.Random(seed), sum(kind.weight for kind in KINDS)
    watched = [OUTAGES[n % len(OUTAGES)] for n in range(faults // (_A_ROUND * 3 // 2))]
    count = faults - len(watched)
    kinds = [kind for kind in KINDS for _ in range(max(1, int(count * kind.weight / total)))]
    kinds += dice.choices(KINDS, [kind.weight for kind in KINDS], k=max(0, count - len(kinds)))
    kinds = dice.sample(kinds, count)
    parts = [kinds[at : at + _A_ROUND] for at in range(0, count, _A_ROUND)]
    before: list[Outage | None] = [*watched, *[None] * (len(parts) - len(watched))]
    return [Round(*pair) for pair in zip(parts, dice.sample(before, len(parts)), strict=True)]


class Drill:
    """`slack` multiplies every time limit, for a machine that has other work to do.

    Within a round, faults begin `apart` seconds from each other on average, and overlap.
    """

    def __init__(self, rig: Rig, seed: int, slack: float = 1, apart: float = 0.5) -> None:
        self._apart = apart
        self.verdict = verdict = Verdict()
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
                )
            self.heals.audit_bait()
            self.heals.finish()
            self.recover()
            self.heals.audit_ledgers()
            self.books.audit()
        return self.verdict

    def play(self, each: Round) -> None:
        rig, at, threads = self._rig, 0.0, []
        if each.outage and not until(rig.is_complete, 120 * self.slack):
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
            for thread in threads:
                thread.join()
            if not until(rig.is_back, 300):
                raise RuntimeError(f"Redis, MongoDB or `up` did not come back; see {rig.folder}")
            over = datetime.now(UTC)
        self.recover(over)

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
