"""Running other programs, and metering them."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil

from bench.kit.load import expect
from lazarus_tasks.launch.servers import keep_port


@contextmanager
def running(argv: Sequence[object], folder: Path, **env: str) -> Iterator[psutil.Process]:
    """The program and its process group end with the block."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "output.log").open("ab") as log:
        started = subprocess.Popen(
            [str(word) for word in argv],
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": str(folder), **env},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield psutil.Process(started.pid)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(started.pid, signal.SIGKILL)
        started.wait()


def free_port() -> int:
    """Below the range of outgoing connections, of which a storm leaves thousands behind."""
    return keep_port({}, "port")


def until(condition: Callable[[], object], what: str, every: float = 0.02) -> float:
    """Returns the moment at which it held."""
    deadline = time.perf_counter() + 180
    while not condition():
        expect(time.perf_counter() < deadline, f"timed out waiting for {what}")
        time.sleep(every)
    return time.perf_counter()


def call(url: str, body: Any = None) -> bytes:
    """On a connection of its own, as a report from a service that was quiet until now comes."""
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc, timeout=60)) as connection:
        if body is None:
            connection.request("GET", parts.path)
        else:
            headers = {"Content-Type": "application/json"}
            connection.request("POST", parts.path, json.dumps(body).encode(), headers)
        answer = connection.getresponse()
        if answer.status >= 400:
            raise HTTPException(f"{url} answered {answer.status}: {answer.read()[:300]!r}")
        return answer.read()


def answers(url: str) -> bool:
    try:
        call(url)
    except (OSError, HTTPException):
        return False
    return True


def _family(root: psutil.Process) -> list[psutil.Process]:
    return [root, *root.children(recursive=True)]


def cpu_seconds(root: psutil.Process) -> float:
    used = 0.0
    for member in _family(root):
        with suppress(psutil.Error):
            used += sum(member.cpu_times()[:4])
    return used


def pss_mib(*roots: psutil.Process) -> float:
    total = 0
    for member in (member for root in roots for member in _family(root)):
        with suppress(psutil.Error):
            total += member.memory_full_info().pss
    return total / 2**20
