"""A loopback service on which a job's effects can be counted."""

import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Shop(ThreadingHTTPServer):
    """Each POST that it accepts is an effect, named by its path. `refusals` come first."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.effects: Counter[str] = Counter()
        self.refusals: list[int] = []

    def __enter__(self) -> "Shop":
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def call(self, effect: str) -> str:
        """A line of Python that has this effect."""
        return f"import urllib.request; urllib.request.urlopen('{self.url}/{effect}', b'')\n"


class _Handler(BaseHTTPRequestHandler):
    server: Shop

    def do_POST(self) -> None:
        status = self.server.refusals.pop(0) if self.server.refusals else 200
        self.server.effects[self.path[1:]] += status == 200
        self.send_response(status)
        self.send_header("Retry-After", "1")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass
