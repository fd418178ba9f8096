"""Where every contestant's remedy arrives. `/act/NAME` is a remedy, and turns `/up/NAME` green."""

import json
import socket
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Self

from bench.kit.events import Json
from bench.kit.load import expect


class Receiver:
    def __init__(self) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.remedies: Counter[str] = Counter()
        self.probed: dict[str, list[float]] = defaultdict(list)
        self._arrived: dict[str, float] = {}
        self._news = threading.Condition()

    def __enter__(self) -> Self:
        threading.Thread(target=self._serve, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def target(self, name: str) -> Json:
        """A service for Lazarus, which is down until its restart command has run."""
        call = rf"printf 'GET /act/{name} HTTP/1.0\r\n\r\n' >/dev/tcp/127.0.0.1/{self.port}"
        probe = {"http": f"{self.url}/up/{name}"}
        return {"kind": "service", "restart": ["bash", "-c", call], "probe": probe}

    def wait(self, name: str) -> float:
        with self._news:
            expect(self._news.wait_for(lambda: name in self._arrived, 60), f"no remedy for {name}")
        return self._arrived[name]

    def delays(self, names: Iterable[str], report: Callable[[str], object]) -> list[float]:
        """Milliseconds from sending each new fault to the arrival of its remedy."""
        found = []
        for name in names:
            time.sleep(0.08)
            sent = time.perf_counter()
            report(name)
            found.append((self.wait(name) - sent) * 1000)
        return found

    def expect_one_each(self, names: list[str]) -> None:
        for name in names:
            self.wait(name)
            expect(self.remedies[name] == 1, f"{name} got {self.remedies[name]} remedies")

    def _serve(self) -> None:
        with suppress(OSError):
            while True:
                connection = self._listener.accept()[0]
                with connection, suppress(OSError, IndexError, ValueError):
                    connection.settimeout(1)
                    status = self._answer(connection)
                    head = b"HTTP/1.1 %d -\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
                    connection.sendall(head % status)

    def _answer(self, connection: socket.socket) -> int:
        with connection.makefile("rb") as stream:
            _, verb, name = stream.readline().split()[1].decode().split("/")
            length = 0
            while header := stream.readline().strip().lower():
                if header.startswith(b"content-length:"):
                    length = int(header[15:])
            body = stream.read(length)
        if verb == "up":
            self.probed[name].append(time.perf_counter())
            return 200 if name in self._arrived or name.startswith("well") else 503
        name = name or json.loads(body)["groupLabels"]["instance"]
        with self._news:
            self._arrived.setdefault(name, time.perf_counter())
            self.remedies[name] += 1
            self._news.notify_all()
        return 200
