import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify.channels import active
from tests.support import T0, settings_from

LINK = "https://lazarus.example/a/01ACT?expires=1&signature=a_b-c"
SECRET = "s3cr3tT0ken"
MARKUP = (
    "@everyone x@here <!channel> <@123> <@&4> @octocat <https://bad.example|click> "
    "[click](https://bad.example) <img src=x> **bold** ```\n# heading\n```` \x1b[31mred\x00\ud800"
)


def notice(kind="escalated", **fields):
    usual = {"id": "N1", "at": T0, "title": "checkout is down", "body": "3 restarts failed"}
    return Notice(kind=kind, **{**usual, "incident_id": "I1", "link": LINK, **fields})


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Handler(BaseHTTPRequestHandler):
    def chunks(self):
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size + 2)[:-2]
        self.rfile.readline()

    def handle_any(self):
        if self.headers["Transfer-Encoding"] == "chunked":
            body = b"".join(self.chunks())
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        self.server.requests.append(request)
        status, headers, answer = self.server.answer(request)
        content = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        self.send_response(status)
        usual = {"Content-Length": len(content), "Content-Type": "application/json"}
        for name, value in (usual | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = handle_any

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    """Records each request, and replies with what `answer` returns: status, headers, body."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as web:
        web.requests, web.answer = [], lambda _: (200, {}, "ok")
        web.host = f"127.0.0.1:{web.server_port}"
        web.url = f"http://{web.host}/{SECRET}"
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        yield web
        web.shutdown()


@pytest.fixture
def configured(tmp_path):
    return lambda *channels: settings_from(tmp_path, {"notifications": {"channels": [*channels]}})


@pytest.fixture
def channel(configured):
    def one(type, **keys):
        [only] = active(configured({"type": type, **keys})).values()
        return only

    return one
