"""A balancer that sends each request to the next server, and can act at one exact moment."""

import http.client
import itertools
import socketserver
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler


@dataclass
class Trap:
    # Given the path, the request's body, and the answer's once the server has had the request.
    springs_at: object
    action: object
    sprung: threading.Event = field(default_factory=threading.Event)


class Balancer(socketserver.ThreadingUnixStreamServer):
    daemon_threads, request_queue_size = True, 128

    def __init__(self, path, ports):
        super().__init__(str(path), _Handler)
        self.ports, self.traps = itertools.cycle(ports), []
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()

    def trap(self, springs_at, action):
        """A request that it springs at is lost. An answer is still sent, after the action."""
        self.traps.append(Trap(springs_at, action))
        return self.traps[-1].sprung

    def springs(self, path, body, answer):
        for trap in self.traps:
            if not trap.sprung.is_set() and trap.springs_at(path, body, answer):
                trap.action()
                trap.sprung.set()
                return True
        return False


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.springs(self.path, body, None):
            return
        server = http.client.HTTPConnection("127.0.0.1", next(self.server.ports), timeout=60)
        with suppress(OSError, http.client.HTTPException):
            server.request(self.command, self.path, body, dict(self.headers))
            answer = server.getresponse()
            content = answer.read()
            self.server.springs(self.path, body, content)
            self.send_response(answer.status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)
        server.close()

    do_GET = do_POST

    def log_message(self, *_):
        pass
