"""A target as the drill knows it: how to declare it, start it, use it and end it."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any, ClassVar, TypeVar
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import psutil

from drills.stack import ledger
from tests.integrations.healers.chromium import Shop
from tests.integrations.opencode.models import ModelServer
from tests.support import ROOT, free_port

T = TypeVar("T")
_HTTP = build_opener(ProxyHandler({}))
_PORTS: set[int] = set()


class DrillError(Exception):
    """The drill itself could not go on."""


def until(condition: Callable[[], T], seconds: float) -> T:
    """The condition's first truthy value, or its last. It is asked less often as time passes."""
    began = time.monotonic()
    while not (value := condition()) and (waited := time.monotonic() - began) < seconds:
        time.sleep(min(0.1 + waited / 30, 1))
    return value


def unused_port() -> int:
    while (port := free_port()) in _PORTS:
        pass
    _PORTS.add(port)
    return int(port)


class Subject:
    family: ClassVar[str]
    program: ClassVar[str]
    # Members of a family take turns.
    ways: ClassVar[tuple[str, ...]]
    # What it is called when someone else starts the program.
    restart: ClassVar[str] = "START"

    def __init__(self, root: Path, number: int, models: ModelServer, shop: Shop) -> None:
        self.name, self.number = f"{self.family}-{number}", number
        self.folder, self.models, self.shop = root / self.name, models, shop
        self.port = unused_port()
        self.log = self.folder / f"{self.name}.log"
        self.command = ledger.noting(
            self.restart, sys.executable, "-m", f"drills.stack.programs.{self.program}"
        )
        self.env = {
            "PYTHONPATH": str(ROOT),
            "HOME": str(self.folder),
            "PORT": str(self.port),
            "REPORTS_BY": self.ways[number % len(self.ways)],
        }
        self._children: list[subprocess.Popen[bytes]] = []
        self.folder.mkdir()
        self.log.touch()
        (self.folder / ledger.LEDGER).touch()
        self.prepare()

    def prepare(self) -> None:
        """Write its files."""

    def declaration(self) -> dict[str, Any]:
        raise NotImplementedError

    def start(self) -> None:
        self.spawn(self.command)
        if not until(lambda: self.ask("health"), 120):
            raise DrillError(f"{self.name} did not start; see {self.folder / 'output'}")

    def connect(self) -> None:
        self.ask("connect", 120)

    def works(self) -> bool:
        return self.ask("work") is not None

    def damage(self) -> str | None:
        """What is wrong with it, at a time when nothing should be."""
        return None if until(self.works, 10) else "it does not work"

    def mend(self) -> None:
        """What a person does when Lazarus has not healed it."""
        self.end()
        self.prepare()
        self.start()

    def ask(self, what: str, seconds: float = 20, /, **query: str) -> str | None:
        url = f"http://127.0.0.1:{self.port}/{what}?{urlencode(query)}"
        try:
            with _HTTP.open(url, timeout=seconds) as answer:
                return str(answer.read().decode())
        except (OSError, HTTPException):
            return None

    def lines(self) -> list[ledger.Line]:
        return ledger.read(self.folder)

    def process(self, started_as: str | None = None) -> psutil.Process:
        return psutil.Process(int((self.folder / f"{started_as or self.restart}.pid").read_text()))

    def spawn(self, command: list[str], output: Path | None = None) -> subprocess.Popen[bytes]:
        env = self.env | {"PATH": "/usr/bin:/bin", "BY_HAND": "started"}
        with (output or self.folder / "output").open("ab") as file:
            child = subprocess.Popen(
                command, cwd=self.folder, env=env, stdout=file, stderr=file, start_new_session=True
            )
        self._children.append(child)
        return child

    def end(self) -> None:
        """Every process that wrote in its ledger, unless its pid has gone to another since."""
        family = []
        for pid in {line.pid for line in self.lines()}:
            with suppress(psutil.Error):
                if Path((process := psutil.Process(pid)).cwd()) == self.folder:
                    family += [process, *process.children(recursive=True)]
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        for child in self._children:
            child.kill()
            child.wait()

    def as_process(self) -> dict[str, Any]:
        return {
            "start": self.command,
            "pidFile": str(self.folder / f"{self.restart}.pid"),
            "cwd": str(self.folder),
            "env": self.env,
            "probe": {"http": f"http://127.0.0.1:{self.port}/health"},
        }
