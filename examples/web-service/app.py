"""A web service that knows nothing of Lazarus."""

import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Hello(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"hello from process {os.getpid()}\n".encode())

    def log_message(self, *_):
        pass


server = HTTPServer(("127.0.0.1", int(os.environ.get("PORT", 8080))), Hello)
Path("app.pid").write_text(str(os.getpid()))
server.serve_forever()
