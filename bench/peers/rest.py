"""Lazarus at rest, with 100 targets watched every 10 seconds."""

import statistics
import subprocess
import time

from bench.kit.lazarus import up
from bench.kit.load import expect
from bench.kit.programs import pss_mib
from bench.kit.receiver import Receiver
from bench.peers.round import Round
from tests.support import LAZARUS

_TARGETS, _EVERY = 100, 10


def measure(this: Round) -> None:
    if not this.wants("rest"):
        return
    this.note("help", "Lazarus", statistics.median(_help() for _ in range(5)))
    with Receiver() as receiver:
        watched = receiver.target("well") | {"watch": f"{_EVERY}s"}
        targets = {f"service-{n}": dict(watched) for n in range(_TARGETS)}
        started = time.perf_counter()
        with up(this.folder / "resting", {"targets": targets}) as lazarus:
            this.note("ready", "Lazarus", time.perf_counter() - started)
            time.sleep(4)
            before = lazarus.cpu()
            time.sleep(_EVERY)
            this.costs["rest"] = cost = lazarus.cost_since(before, _TARGETS)
            this.note("cpu", "Lazarus", 100 * sum(cost.values()) * _TARGETS / 1e6 / _EVERY)
            this.note("memory", "Lazarus", pss_mib(lazarus.process))
            probed = lazarus.redis.hlen("lazarus:probes")
            expect(probed == _TARGETS, f"{probed} of {_TARGETS} targets were probed")


def _help() -> float:
    started = time.perf_counter()
    subprocess.run([*LAZARUS, "--help"], check=True, capture_output=True)
    return time.perf_counter() - started
