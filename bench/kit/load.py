"""Storms, sent by wrk."""

import json
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.kit.events import Json

_SCRIPT = Path(__file__).with_name("load.lua")


class Miscount(Exception):
    """A contestant did not do the work, so its figure would mean nothing."""


def expect(holds: object, what: str) -> None:
    if not holds:
        raise Miscount(what)


@dataclass
class Storm:
    """Counts are of events. wrk hangs up on its last requests: they are sent but not accepted."""

    url: str
    bodies: Sequence[Json | list[Json]]
    size: int = 1
    connections: int = 16
    sent: int = 0
    accepted: int = 0
    seconds: float = 0

    @property
    def rate(self) -> float:
        return self.accepted / self.seconds

    def run(self, seconds: int) -> "Storm":
        with self._wrk(seconds, 0):
            pass
        return self

    @contextmanager
    def raging(self, events_a_second: float = 0) -> Iterator[None]:
        with self._wrk(3600, events_a_second / self.size) as wrk:
            try:
                yield
            finally:
                wrk.send_signal(signal.SIGINT)

    @contextmanager
    def _wrk(self, seconds: int, requests_a_second: float) -> Iterator[subprocess.Popen[str]]:
        with tempfile.NamedTemporaryFile("w") as file:
            file.writelines(json.dumps(body) + "\n" for body in self.bodies)
            file.flush()
            command = ["wrk", "-t1", f"-c{self.connections}", f"-d{seconds}s", "--timeout", "30s"]
            command += ["-s", str(_SCRIPT), self.url, "--", file.name, str(requests_a_second)]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
                yield wrk
                sent, accepted, failed, micros = map(int, wrk.communicate()[0].split()[-4:])
        expect(not failed, f"{failed} requests to {self.url} failed")
        self.sent, self.accepted = sent * self.size, accepted * self.size
        self.seconds = micros / 1e6


def in_lists(events: list[Json], size: int) -> list[list[Json]]:
    """Bodies that hold the events in rotation."""
    return [[event] for event in events] if size == 1 else [(events * size)[:size]]
