"""What many hosts cost, and how soon they heal: `python -m bench.hosts [HOSTS [AT_ONCE]]`.

Each host is a process of `lazarus host` with five watched targets, and connects through nginx and
TLS. The first is started as a user would start it. The others are forked from one process, so that
they share memory. They all take CPU time from the same machine as the server.
"""

import multiprocessing
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import yaml

from bench.kit.lazarus import Lazarus, up
from bench.kit.load import expect
from bench.kit.tables import number, show, spread
from tests.network import start_nginx, write_certificates
from tests.stack import APART, clean_environment
from tests.support import LAZARUS, free_port, wait_for

TARGETS, WATCH_SECONDS, LONE_FAULTS = 5, 10, 5
_STARTING = 3


def main(count: int = 200, at_once: int = 20) -> None:
    names = [f"host-{n}" for n in range(count)]
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as running:
        folder = Path(temporary)
        port = running.enter_context(_services(folder))
        own = {name: _targets(folder, name, port) for name in names}
        config = {
            "decision": APART,
            "safetyRules": {"service_down": "AUTO"},
            "hosts": {name: {"token": _token(name)} for name in names},
            "targets": {key: target for each in own.values() for key, target in each.items()},
        }
        lazarus = running.enter_context(up(folder / "server", config))
        seconds = min(20, 3 * count)
        alone = _cpu(lazarus, seconds)
        first = running.enter_context(_hosts(folder, own, lazarus))
        wait_for(lambda: _connected(lazarus) == count, 60 + 2 * count, "the hosts to connect")
        time.sleep(2 * WATCH_SECONDS)
        connected = _cpu(lazarus, seconds)
        show(
            ["Share of a core, at rest", "With no host", f"With {count} hosts"],
            [(part, f"{alone[part]:.1%}", f"{connected[part]:.1%}") for part in connected],
        )
        lone = [each for name in names[:LONE_FAULTS] for each in _heal(lazarus, folder, [name], 0)]
        together = _heal(lazarus, folder, names[:at_once], 1)
        show(
            ["Seconds until verified", "From the fault", "From its report"],
            [
                (title, *(spread(column) for column in zip(*times, strict=True)))
                for title, times in (
                    ("One at a time", lone),
                    (f"{len(together)} at once", together),
                )
            ],
        )
        expect(_connected(lazarus) == count, "a host was lost")
        peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{first}/status").read_text())[0]
        print(f"Each target is probed every {WATCH_SECONDS} s, and each remedy ran once.")
        print(f"The first host took at most {number(int(peak) / 1024)} MiB.")


def _token(name: str) -> str:
    return f"token-of-{name}-0123456789"


def _targets(folder: Path, host: str, port: int) -> dict[str, Any]:
    return {
        name: {
            "kind": "service",
            "host": host,
            "probe": {"http": f"http://127.0.0.1:{port}/{name}"},
            "restart": ["sh", "-c", "echo >> $0.runs; rm $0.down", f"{folder}/{name}"],
            "watch": f"{WATCH_SECONDS}s",
            "failAfter": 1,
            "logs": [f"{folder}/{name}.log"],
        }
        for name in (f"{host}-{n}" for n in range(TARGETS))
    }


@contextmanager
def _services(folder: Path) -> Iterator[int]:
    """One server for them all. Each is down while its file NAME.down exists."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(503 if (folder / f"{self.path[1:]}.down").exists() else 204)
            self.end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 1024

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@contextmanager
def _hosts(folder: Path, own: dict[str, Any], lazarus: Lazarus) -> Iterator[int]:
    """Yields the pid of the first."""
    ca, listen = write_certificates(folder, "127.0.0.1"), f"127.0.0.1:{free_port()}"
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(["lazarus_tasks.host.run", "httpcore", "__main__"])
    server = lazarus.stack.state["port"]
    started: list[Any] = [start_nginx(folder, listen, [f"127.0.0.1:{server}"])]
    try:
        for name, targets in own.items():
            # Started all at once, they would starve each other's probes on the shared cores.
            wait_for(lambda: len(started) - _connected(lazarus) <= _STARTING, 120, "a host")
            (config := folder / name / "lazarus.yaml").parent.mkdir()
            config.write_text(yaml.safe_dump({"logging": {"level": "WARNING"}, "targets": targets}))
            for target in targets:
                (folder / f"{target}.log").touch()
            words = ["host", name, "--url", f"https://{listen}", "--ca", str(ca), "-c", str(config)]
            if started[1:]:
                started.append(forks.Process(target=_be_host, args=[words]))
                started[-1].start()
            else:
                env = clean_environment(LAZARUS_HOST_TOKEN=_token(name))
                started.append(subprocess.Popen([*LAZARUS, *words], env=env))
        yield started[1].pid
    finally:
        for process in reversed(started):
            process.kill()


def _be_host(words: list[str]) -> None:
    from lazarus_tasks import cli

    os.environ["LAZARUS_HOST_TOKEN"], sys.argv[1:] = _token(words[1]), words
    cli.main()


def _connected(lazarus: Lazarus) -> int:
    return sum(1 for _ in lazarus.redis.scan_iter("lazarus:member:host@*", 10_000))


def _cpu(lazarus: Lazarus, seconds: float) -> dict[str, float]:
    before, began = lazarus.cpu(), time.monotonic()
    time.sleep(seconds)
    after, took = lazarus.cpu(), time.monotonic() - began
    shares = {part: (used - before[part]) / took for part, used in after.items()}
    return shares | {"all": sum(shares.values())}


def _heal(lazarus: Lazarus, folder: Path, hosts: list[str], which: int) -> list[tuple[float, ...]]:
    """Break one target on each, and wait for their own probes to notice."""
    names = [f"{host}-{which}" for host in hosts]
    # Or each fault would come at the same point between two probes.
    time.sleep(random.uniform(0, WATCH_SECONDS))
    broken = time.time()
    for name in names:
        (folder / f"{name}.down").touch()
    healed = {"target": {"$in": names}, "resolution": "verified"}
    wait_for(lambda: lazarus.db.incidents.count_documents(healed) == len(names), 600, "the heals")
    for name in names:
        expect((folder / f"{name}.runs").read_text() == "\n", f"{name} was restarted twice")

    def seconds(incident: dict[str, datetime]) -> tuple[float, ...]:
        ended = incident["resolvedAt"].timestamp()
        return ended - broken, ended - incident["firstSeen"].timestamp()

    return [seconds(incident) for incident in lazarus.db.incidents.find(healed)]


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
