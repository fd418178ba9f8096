"""What the programs share: `GET /name?argument=` calls `on_name`, and an exception is reported."""

import json
import os
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from socketserver import ThreadingMixIn
from typing import Any, ClassVar
from urllib.parse import parse_qsl, urlsplit

from drills.stack.programs.reporting import WAYS

_ADDRESSES = Path("../addresses.json")


class _Server(HTTPServer):
    request_queue_size = 64


class _Threaded(ThreadingMixIn, _Server):
    daemon_threads = True


class App:
    threaded: ClassVar[bool] = True

    def connect(self, addresses: dict[str, str]) -> None:
        self.reporter = WAYS[os.environ["REPORTS_BY"]](addresses)

    def on_connect(self) -> None:
        self.connect(json.loads(_ADDRESSES.read_text()))

    def on_health(self) -> bool:
        return True

    def on_complain(self, words: str) -> None:
        self.reporter.report(words)

    def on_send_again(self, same_id: str = "") -> None:
        self.reporter.send_again(bool(same_id))

    def serve(self) -> None:
        app = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                asked = urlsplit(self.path)
                try:
                    answer = getattr(app, f"on_{asked.path[1:]}")(**dict(parse_qsl(asked.query)))
                except Exception as error:
                    app.reporter.report(error)
                    answer = False
                with suppress(ConnectionError):
                    self.send_response(500 if answer is False else 200)
                    self.end_headers()
                    self.wfile.write(str(answer).encode())

            def log_message(self, format: str, *args: Any) -> None:
                pass

        # At its first start, Lazarus is not up yet.
        if _ADDRESSES.exists():
            self.on_connect()
        server = _Threaded if self.threaded else _Server
        server(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever(3600)
