"""Real services, killed or hung, until they answer again: under Lazarus and under Monit.

Both probe every second, wait a second for an answer, and act on the first failure.
"""

import random
import signal
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.kit.lazarus import up
from bench.kit.programs import answers, free_port, running, until
from bench.peers.round import Round
from tests.support import TOOLS

_FAULTS = {"killed": signal.SIGKILL, "hung": signal.SIGSTOP}
_APART = 0.35
_MONITRC = """
set daemon 1
set pidfile {0}/monit.pid
set idfile {0}/monit.id
set statefile {0}/monit.state
check process service with pidfile {0}/pid
  start program = "/bin/sh -c '{0}/run &'" with timeout 2 seconds
  stop program = "/bin/sh -c 'kill -9 $(cat {0}/pid)'"
  if failed host 127.0.0.1 port {1} protocol http with timeout 1 second then restart
"""


@dataclass(frozen=True)
class Service:
    folder: Path
    port: int
    fault: str

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/"

    def process(self) -> psutil.Process:
        return psutil.Process(int((self.folder / "pid").read_text()))

    def outage(self, after: float) -> float:
        time.sleep(after)
        old, broken = self.process(), time.perf_counter()
        old.send_signal(_FAULTS[self.fault])
        # Asking a hung server would fill its queue, and change what the probes see.
        until(lambda: _is_dead(old), "the old process to end")
        return (until(lambda: answers(self.url), "the service", 0.01) - broken) * 1000


def measure(this: Round) -> None:
    if not this.wants(*_FAULTS):
        return
    with _services(this, "watched") as services:
        targets = {
            service.folder.name: {
                "kind": "service",
                "start": [str(service.folder / "run")],
                "pidFile": str(service.folder / "pid"),
                "probe": {"http": service.url, "timeout": "1s"},
                "watch": "1s",
                "failAfter": 1,
            }
            for service in services
        }
        with up(this.folder / "watching", {"targets": targets}):
            _break(this, "Lazarus", services)
    with _services(this, "monitored") as services, ExitStack() as monits:
        # One Monit checks its services in turn, so each gets its own and waits for no other.
        for service in services:
            (control := service.folder / "monitrc").touch(0o600)
            control.write_text(_MONITRC.format(service.folder, service.port))
            monit = [TOOLS / "bin/monit", "-I", "-c", control]
            monits.enter_context(running(monit, service.folder))
        _break(this, "Monit", services)


def _break(this: Round, who: str, services: list[Service]) -> None:
    moments = [2 + n * _APART + random.random() for n in range(len(services))]
    with ThreadPoolExecutor(len(services)) as pool:
        outages = list(zip(services, pool.map(Service.outage, services, moments), strict=True))
    for fault in _FAULTS:
        this.note_delays(fault, who, [ms for service, ms in outages if service.fault == fault])


@contextmanager
def _services(this: Round, name: str) -> Iterator[list[Service]]:
    """Each is broken once, since a second fault so soon would rightly count as a relapse."""
    faults = [*_FAULTS] * (2 * this.seconds + 1)
    services = [Service(this.folder / f"{name}-{n}", free_port(), f) for n, f in enumerate(faults)]
    with ExitStack() as stack:
        for service in services:
            service.folder.mkdir()
            (script := service.folder / "run").touch(0o700)
            serve = f"{sys.executable} -m http.server -b 127.0.0.1 {service.port} >/dev/null 2>&1"
            script.write_text(f"#!/bin/sh\ncd {service.folder}\necho $$ >pid\nexec {serve}\n")
            stack.enter_context(running(["sh", "-c", "./run & wait"], service.folder))
            stack.callback(_kill, service)
        until(lambda: all(answers(service.url) for service in services), "the services", 0.1)
        yield services


def _kill(service: Service) -> None:
    with suppress(OSError, ValueError, psutil.Error):
        if Path((process := service.process()).cwd()) == service.folder:
            process.kill()


def _is_dead(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
