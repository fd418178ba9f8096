"""python -m bench.send_task: how long a report by `send_task` waits for its remedy.

The rate at which a backlog drains, beside a task that does nothing: python -m bench.peers tasks
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from celery import Celery

from bench.kit import backlog
from bench.kit.events import Error, word
from bench.kit.lazarus import Lazarus, up
from bench.kit.load import expect
from bench.kit.receiver import Receiver

FLOODS = {
    "one error": lambda _: Error("flood"),
    "different errors": lambda n: Error("flood", f"Step {word(n)} failed"),
}


def behind_a_flood(lazarus: Lazarus, receiver: Receiver, flood: list[Error], name: str) -> float:
    """Seconds from the moment at which all are queued, the critical one last, to its remedy."""
    broker, before = lazarus.stack.broker_url, lazarus.stored(flood[:1])[0]
    critical = Error(name).for_lazarus() | {"severity": "CRITICAL"}
    backlog.park(broker, "lazarus.ingest", [*(error.for_lazarus() for error in flood), critical])
    started = backlog.release(broker)
    waited = receiver.wait(name) - started
    lazarus.drained()
    stored = lazarus.stored(flood[:1])[0] - before
    expect(stored == len(flood), f"{len(flood)} were sent, and {stored} stored")
    return waited


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.send_task", description=__doc__)
    parser.add_argument("--flood", type=int, default=6000)
    parser.add_argument("--rounds", type=int, default=3)
    asked = parser.parse_args()
    lone = [f"lone-{n}" for n in range(10 * asked.rounds)]
    urgent = {kind: [f"{kind[:3]}-{n}" for n in range(asked.rounds)] for kind in FLOODS}
    with Receiver() as receiver, tempfile.TemporaryDirectory(prefix="lazarus-bench-") as folder:
        names = [*lone, *(name for names in urgent.values() for name in names)]
        config = {
            "targets": {name: receiver.target(name) for name in names},
            # Or a CRITICAL report would wait for a countdown, which is not what is measured.
            "safetyRules": {"SERVICE_DOWN": {"default": "AUTO", "overrides": []}},
        }
        with up(Path(folder), config) as lazarus, Celery(set_as_current=False) as app:
            app.conf.broker_write_url = lazarus.stack.broker_url
            delays = receiver.delays(
                lone, lambda name: app.send_task("lazarus.ingest", [Error(name).for_lazarus()])
            )
            print(f"A lone report to its remedy: median {statistics.median(delays):.0f} ms")
            for kind, error in FLOODS.items():
                waits = []
                for number, name in enumerate(urgent[kind]):
                    time.sleep(1)
                    flood = [error(number * asked.flood + n) for n in range(asked.flood)]
                    waits.append(behind_a_flood(lazarus, receiver, flood, name))
                print(
                    f"A critical report behind {asked.flood:,} messages of {kind}: median "
                    f"{statistics.median(waits):.2f} s, worst {max(waits):.2f} s (target: 3 s)"
                )


main()
