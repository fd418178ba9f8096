"""Lazarus's rates and delays."""

import time

from bench.kit import backlog
from bench.kit.events import FAULTS, Kind, storm
from bench.kit.lazarus import Lazarus, Worked, up
from bench.kit.load import expect
from bench.kit.programs import until
from bench.kit.receiver import Receiver
from bench.peers.round import Round

STORMS: dict[str, tuple[Kind, int]] = {
    "lists": ("repeats", 100),
    "varied": ("varied", 100),
    "single": ("repeats", 1),
}
# Events a message, and messages for each second that a storm lasts.
BACKLOGS = {"tasks": (1, 1500), "task-lists": (100, 150)}
# Each rages at 80% of the rate of the storm that it names.
AMID = {"amid-single": "single", "amid-lists": "lists"}


def measure(this: Round) -> None:
    if not this.wants(*STORMS, *BACKLOGS, *AMID, "idle", "distinct"):
        return
    names = [error.service for row in (*STORMS, *BACKLOGS) for error in storm(row)]
    names += [name for row in ("idle", *AMID) for name in this.faults(row)]
    with Receiver() as receiver:
        targets = {name: receiver.target(name) for name in names}
        with up(this.folder / "lazarus", {"targets": targets}) as lazarus:
            if this.wants("idle"):
                delays = receiver.delays(this.faults("idle"), lazarus.report)
                this.note_delays("idle", "Lazarus", delays)
            for row, (kind, size) in STORMS.items():
                if this.wants(row, *(amid for amid, base in AMID.items() if base == row)):
                    this.note_work(row, lazarus.weather(storm(row, kind), size, this.seconds))
                    _expect_twenty(lazarus, receiver, row)
            for row, (size, messages) in BACKLOGS.items():
                if this.wants(row):
                    this.note_work(row, _drain(lazarus, row, size, messages * this.seconds))
                    _expect_twenty(lazarus, receiver, row)
            for row in filter(this.wants, AMID):
                _amid_a_storm(this, lazarus, receiver, row)
            if this.wants("distinct"):
                errors = storm("distinct", "distinct")
                this.note_work("distinct", lazarus.weather(errors, 100, min(this.seconds, 2)))
                events, incidents = lazarus.stored(errors)
                expect(events == incidents, f"{events} different errors made {incidents} incidents")


def _expect_twenty(lazarus: Lazarus, receiver: Receiver, row: str) -> None:
    receiver.expect_one_each([error.service for error in storm(row)])
    incidents = lazarus.stored(storm(row))[1]
    expect(incidents == FAULTS, f"{FAULTS} errors made {incidents} incidents")
    # Or the next row would pay for this one's last checks.
    checked = {"recheckAt": {"$ne": None}, "status": "RESOLVED"}
    until(lambda: not lazarus.db.incidents.find_one(checked), "the last checks", 0.1)


def _drain(lazarus: Lazarus, row: str, size: int, messages: int) -> Worked:
    errors, broker = storm(row), lazarus.stack.broker_url
    events = [error.for_lazarus() for error in errors] * 5
    arguments = (events if size > 1 else events[n % FAULTS] for n in range(messages))
    backlog.park(broker, "lazarus.ingest", arguments)
    cpu, started = lazarus.cpu(), backlog.release(broker)
    lazarus.drained()
    ended = until(lambda: lazarus.stored(errors)[0] == size * messages, "every event")
    return Worked(size * messages, ended - started, lazarus.cost_since(cpu, size * messages))


def _amid_a_storm(this: Round, lazarus: Lazarus, receiver: Receiver, row: str) -> None:
    errors, top = storm(AMID[row]), this.figures[AMID[row], "Lazarus"]
    raging, before = lazarus.storm(errors, STORMS[AMID[row]][1]), lazarus.stored(errors)[0]
    with raging.raging(0.8 * top):
        time.sleep(0.5)
        this.note_delays(row, "Lazarus", receiver.delays(this.faults(row), lazarus.report))
    lazarus.drained()
    lazarus.expect_stored(errors, raging, before)
    this.note(f"{row} load", "Lazarus", 100 * raging.rate / top)
