"""python -m bench.growth [FOLDER]: what an event costs at ten times the usual size.

Storing a million incidents takes minutes. In FOLDER they are kept for the next run.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import console
from bench.kit.events import Error, Json, Kind, signatures, storm, word
from bench.kit.lazarus import Lazarus, up
from bench.kit.load import expect
from bench.kit.programs import call, until
from bench.kit.receiver import Receiver
from bench.kit.tables import number, show

_STORMS: dict[str, tuple[Kind, int]] = {
    "Repeats": ("repeats", 3),
    "Repeats with their own ids": ("varied", 3),
    "All different": ("distinct", 2),
}
_RESTART_TAKES, _HEALS_A_WORKER = 0.25, 10
_console: Any = console


def _store_a_million(folder: Path) -> None:
    with _console.filled(folder, 1_000_000):
        pass
    # Or the next configuration, whose targets are others, would be held back as a rename.
    for record in folder.glob(".lazarus/in-force-*.json"):
        record.unlink()


def _at_size(folder: Path, targets: int, more_signatures: int) -> dict[str, str]:
    run = word(int(time.time()))
    faults = [f"{run}-new-{n}" for n in range(20)]
    names = faults + [e.service for kind in ("repeats", "varied") for e in storm(f"{run}-{kind}")]
    names += [f"service-{n}" for n in range(targets - len(names))]
    with Receiver() as receiver:
        declared = {name: receiver.target(name) for name in names}
        with up(
            folder, {"targets": declared, "signatures": signatures(more_signatures)}
        ) as lazarus:
            stored = lazarus.db.incidents.estimated_document_count()
            found = {"Incidents stored before": f"{stored:,}", "Targets": f"{targets:,}"}
            found["Signatures beyond the shipped ones"] = f"{more_signatures:,}"
            delays = receiver.delays(faults, lazarus.report)
            found["Report to remedy, idle, median ms"] = number(statistics.median(delays))
            for title, (kind, seconds) in _STORMS.items():
                worked = lazarus.weather(storm(f"{run}-{kind}", kind), 100, seconds)
                found[f"{title}: events/s"] = number(worked.rate)
                found[f"{title}: CPU µs an event"] = number(sum(worked.cost.values()))
    return found


def _large_events(lazarus: Lazarus) -> Iterator[list[str]]:
    for size, events in ((10_000, 200), (100_000, 40), (1_000_000, 10)):
        errors = [Error(f"large-{size}", f"the step {word(n)} failed") for n in range(events)]
        line = '  File "/srv/shop/orders.py", line {}, in submit\n    charge(order)\n'
        trace = "".join(line.format(n) for n in range(size // 60))[: size * 95 // 100]
        before = lazarus.cpu()
        for n, error in enumerate(errors):
            event = error.for_lazarus() | {"stackTrace": f"{trace}\n{word(n)}Error"}
            call(f"{lazarus.stack.url}/ingest", event)
        lazarus.drained()
        millis = sum(lazarus.cost_since(before, events).values()) / 1000
        expect(lazarus.stored(errors) == (events, events), "large events were lost")
        yield [f"{size // 1000:,}", number(millis), number(millis * 1e6 / size)]


def _heals_beside_a_stall(folder: Path, receiver: Receiver) -> Iterator[list[str]]:
    """Agents that never come back fill `up`'s own heal worker, so only added workers heal."""
    crews = (1, 2, 4)
    batches = {crew: [f"slow-{crew}-{n}" for n in range(crew * _HEALS_A_WORKER)] for crew in crews}
    targets: Json = {name: receiver.target(name) for names in batches.values() for name in names}
    for target in targets.values():
        target["restart"][-1] = f"sleep {_RESTART_TAKES}; {target['restart'][-1]}"
    stall = ["sh", "-c", "touch stalled; until [ -e go ]; do sleep 0.5; done"]
    stuck = {f"agent-{n}": {"kind": "agent", "restart": stall, "timeout": "1h"} for n in range(3)}
    config = {"targets": targets | stuck, "healing": {"concurrency": 1}}
    with up(folder, config | {"safetyRules": {"agent_crash": {"default": "AUTO"}}}) as lazarus:
        stack, workers = lazarus.stack, 0
        try:
            crash = {"type": "agent_crash", "context": {"agentName": "one"}}
            for name in stuck:
                stack.report(component=name, **crash)
            until((folder / "stalled").exists, "the stall")
            for crew, names in batches.items():
                for _ in range(crew - workers):
                    stack.also_run("worker", "service", "--concurrency", "1")
                workers = crew
                _wait_for_workers(lazarus, crew)
                started = time.perf_counter()
                stack.post("/ingest", [Error(name).for_lazarus() for name in names])
                took = max(map(receiver.wait, names)) - started
                receiver.expect_one_each(names)
                yield [str(crew), number(len(names) / took)]
            running = {action["target"] for action in stack.actions(status="RUNNING")}
            expect(running & stuck.keys(), "the stall ended early")
        finally:
            (folder / "go").touch()


def _wait_for_workers(lazarus: Lazarus, crew: int) -> None:
    members = "lazarus:member:service-*"
    until(lambda: len(lazarus.redis.keys(members)) == crew, "the workers", 0.1)


def main(kept: str = "") -> None:
    with tempfile.TemporaryDirectory(prefix="lazarus-bench-") as scratch, Receiver() as receiver:
        folder = Path(scratch)
        if not (million := Path(kept) if kept else folder / "large").exists():
            _store_a_million(million)
        usual, large = _at_size(folder / "usual", 100, 0), _at_size(million, 1000, 1000)
        show(["", "Usual", "Large"], ([title, usual[title], large[title]] for title in usual))
        with up(folder / "usual", {}) as lazarus:
            show(["A new event of KB", "CPU ms", "CPU µs a KB"], _large_events(lazarus))
        heals = _heals_beside_a_stall(folder / "stall", receiver)
        show(["Service workers", f"Heals/s, of {_RESTART_TAKES} s each"], heals)


if __name__ == "__main__":
    main(*sys.argv[1:])
