"""A loopback server that records what it is sent, and answers as a test tells it to."""

import json
import threading
from collections import namedtuple
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

Request = namedtuple("Request", "path headers body status")


class StandIn:
    def __init__(self):
        self.requests = []
        self.directives = []
        # Gives a status, or a status and a body.
        self.answer = lambda path, body: 202
        self.headers = {}
        self.open = threading.Event()
        self.open.set()
        self.arrived = threading.Event()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                outer.arrived.set()
                outer.open.wait()
                answer = outer.answer(self.path, body)
                status, reply = answer if isinstance(answer, tuple) else (answer, {})
                outer.requests.append(Request(self.path, self.headers, body, status))
                self.reply(status, reply)

            def do_GET(self):
                outer.requests.append(Request(self.path, self.headers, b"", 200))
                items = [outer.directives.pop(0) for _ in range(len(outer.directives))]
                self.reply(200, {"items": items})

            def reply(self, status, reply):
                data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
                with suppress(OSError):
                    self.send_response(status)
                    self.send_header("Content-Length", str(len(data)))
                    # Without this, .NET may send its next request on the closing connection.
                    self.send_header("Connection", "close")
                    for header in outer.headers.items():
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(data)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def fail_with(self, answer):
        self.answer = lambda path, body: answer

    def recover(self):
        self.fail_with(202)

    def taken(self, path="/ingest"):
        bodies = [json.loads(r.body) for r in self.requests if r.path == path and r.status < 300]
        return [item for body in bodies for item in (body if isinstance(body, list) else [body])]

    def messages(self):
        return [event["message"] for event in self.taken()]

    def ask(self, name, **arguments):
        """Hand out a directive; gives the path at which its answer will arrive."""
        expiry = "2099-01-01T00:00:00Z"
        fields = {"id": name, "target": "t", "name": name, "arguments": arguments}
        self.directives.append({**fields, "expiresAt": expiry})
        return f"/directives/{name}"

    def close(self):
        self.open.set()
        self._server.shutdown()
        self._server.server_close()
