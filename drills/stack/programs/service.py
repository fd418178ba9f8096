"""A web service with several ways to go wrong."""

import importlib
import mmap
import os
import resource
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from drills.stack.programs.app import App

_MEGABYTE = 1 << 20


class Service(App):
    def __init__(self) -> None:
        self._pool = threading.Lock()
        self._leaked: list[mmap.mmap] = []
        self._busy_until = 0.0
        self._version = Path("release").read_text().split()[1]

    def on_health(self) -> bool:
        return time.monotonic() > self._busy_until and not self._pool.locked()

    def on_work(self) -> str:
        if self._pool.locked():
            raise RuntimeError("every connection of the pool is in use")
        # Never written to, so it costs address space and no time.
        bytes(256 * _MEGABYTE)
        return "done"

    def on_crash(self) -> None:
        try:
            Path("release").read_text().split()[7]
        except IndexError as error:
            self.reporter.report(error)
            self.reporter.flush()
        os._exit(1)

    def on_wedge(self) -> None:
        self._pool.acquire()

    def on_stumble(self, seconds: str) -> None:
        self._busy_until = time.monotonic() + float(seconds)

    def on_leak(self) -> None:
        resource.setrlimit(resource.RLIMIT_AS, (4096 * _MEGABYTE,) * 2)
        with suppress(OSError, MemoryError):
            while True:
                self._leaked.append(mmap.mmap(-1, 64 * _MEGABYTE))
        del self._leaked[-2:]

    def on_export(self) -> None:
        importlib.import_module("invoice_export")

    def on_convert(self) -> None:
        subprocess.run(["./convert"], check=True)

    def on_stock(self) -> None:
        with closing(sqlite3.connect("stock.db")) as database:
            database.execute("select * from sqlite_master")


if __name__ == "__main__":
    Service().serve()
