"""`http_service.py NAME PORT` serves its pid, and notes each start in a file."""

import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(500 if Path(f"{sys.argv[1]}.broken").exists() else 200)
        self.end_headers()
        self.wfile.write(str(os.getpid()).encode())

    def log_message(self, format: str, *args: object) -> None:
        """Silent: it is probed several times a second."""


if __name__ == "__main__":
    Path(f"{sys.argv[1]}.pid").write_text(str(os.getpid()))
    with Path(f"{sys.argv[1]}.starts").open("a") as starts:
        starts.write(f"{os.getpid()}\n")
    HTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
