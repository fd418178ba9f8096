"""Plain `lazarus up`, with durability, redaction and Flower on."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from bench.kit.events import Error, Json
from bench.kit.load import Storm, expect, in_lists
from bench.kit.programs import call, cpu_seconds, until
from tests.stack import Stack


@dataclass(frozen=True)
class Worked:
    events: int
    seconds: float
    # Microseconds of CPU time an event, by part.
    cost: dict[str, float]

    @property
    def rate(self) -> float:
        return self.events / self.seconds


class Lazarus:
    def __init__(self, stack: Any) -> None:
        self.stack = stack
        self.process = psutil.Process(stack.process.pid)
        self.redis = stack.redis()
        self.db = stack.mongo().get_default_database()

    def report(self, service: str) -> None:
        call(f"{self.stack.url}/ingest", Error(service).for_lazarus())

    def storm(self, errors: list[Error], size: int) -> Storm:
        events = [error.for_lazarus() for error in errors]
        return Storm(
            f"{self.stack.url}/ingest", in_lists(events, size) if size > 1 else events, size
        )

    def drained(self) -> float:
        """A batch is deleted after its last write to MongoDB."""
        waiting = ("celery", "lazarus:parcels", "lazarus:batches")
        return until(lambda: not self.redis.exists(*waiting), "the backlog to drain", 0.01)

    def stored(self, errors: list[Error]) -> tuple[int, int]:
        """Events and incidents, as MongoDB has them."""
        theirs = {"component": {"$in": [error.service for error in errors]}}
        sums = {"_id": None, "events": {"$sum": "$count"}, "incidents": {"$sum": 1}}
        found = next(self.db.incidents.aggregate([{"$match": theirs}, {"$group": sums}]), None)
        return (found["events"], found["incidents"]) if found else (0, 0)

    def weather(self, errors: list[Error], size: int, seconds: int) -> Worked:
        """From the first request until the last event is in MongoDB."""
        before, cpu = self.stored(errors)[0], self.cpu()
        started = time.perf_counter()
        storm = self.storm(errors, size).run(seconds)
        took = self.drained() - started
        cost = self.cost_since(cpu, storm.sent)
        return Worked(self.expect_stored(errors, storm, before), took, cost)

    def expect_stored(self, errors: list[Error], storm: Storm, before: int = 0) -> int:
        stored = self.stored(errors)[0] - before
        counts = f"{storm.sent} sent, {storm.accepted} accepted, {stored} stored"
        expect(storm.accepted <= stored <= storm.sent, counts)
        return stored

    def parts(self) -> dict[str, psutil.Process]:
        running = json.loads((self.stack.data_dir / "processes.json").read_text())
        return {part["name"]: psutil.Process(part["pid"]) for part in running}

    def cpu(self) -> dict[str, float]:
        """Seconds by part, with the commands that each has run."""
        used = {name: cpu_seconds(process) for name, process in self.parts().items()}
        return used | {"up": sum(self.process.cpu_times()[:2])}

    def cost_since(self, before: dict[str, float], events: int) -> dict[str, float]:
        used = self.cpu()
        return {part: (used[part] - before.get(part, 0)) / events * 1e6 for part in used}


@contextmanager
def up(folder: Path, config: Json) -> Iterator[Lazarus]:
    stack: Any = Stack
    with stack(folder, config, flower=True) as started:
        lazarus = Lazarus(started)
        with lazarus.db.client, lazarus.redis:
            yield lazarus
