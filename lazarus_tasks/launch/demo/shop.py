"""The demo's web service: `shop.py NAME PORT`. It only logs its errors, and gives them no type."""

import logging
import os
import signal
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import redis

from lazarus_tasks.client import Client, LoggingHandler

PRICES = {"tea": 3}


class Shop(BaseHTTPRequestHandler):
    pool: redis.BlockingConnectionPool

    def do_GET(self) -> None:
        try:
            self._serve()
            self.send_response(200)
        except Exception:
            logging.getLogger("shop").exception("GET %s failed", self.path)
            self.send_response(500)
        self.end_headers()

    def _serve(self) -> None:
        if self.path == "/buy":
            redis.Redis(connection_pool=self.pool).incrby("takings", PRICES["tea"])
        elif self.path == "/export":
            # The bug: the connection is never given back.
            self.pool.get_connection()  # type: ignore[no-untyped-call]

    def log_message(self, format: str, *args: object) -> None:
        """Silent: it is visited several times a second."""


def main(name: str, port: str) -> None:
    logging.getLogger().addHandler(LoggingHandler(Client(name)))
    Shop.pool = redis.BlockingConnectionPool(  # type: ignore[no-untyped-call]
        host="127.0.0.1", port=int(os.environ["DEMO_REDIS_PORT"]), max_connections=3, timeout=0.1
    )
    # Like many servers, it loads the current release on SIGHUP.
    signal.signal(signal.SIGHUP, lambda *_: os.execv(sys.executable, sys.orig_argv))
    Path(f"{name}.pid").write_text(str(os.getpid()))
    ThreadingHTTPServer(("127.0.0.1", int(port)), Shop).serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
