import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.stack import Stack
from tests.support import wait_for

READER, ALICE = "read-only-token-0123456789", "alices-own-token-0123456789"
SERVICES = (
    *("asked", "linked", "refused", "put-off", "late", "deaf", "steady", "shaky", "trusted"),
    *("held", "watched", "seen", "tired", "quiet", "named", "reloaded", "told", "measured"),
)


class Hooks(ThreadingHTTPServer):
    """Stands in for chat services. A path answers as `moods` says: a status, or "hang"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.taken, self.tried, self.moods, self.over = [], [], {}, threading.Event()

    def got(self, path="/pager", **fields):
        return [
            body
            for at, body in self.taken
            if at == path and all(body.get(key) == value for key, value in fields.items())
        ]

    def first(self, path="/pager", **fields):
        return wait_for(lambda: self.got(path, **fields), 90, f"{fields} at {path}")[0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        mood = self.server.moods.get(self.path, 200)
        self.server.tried.append((self.path, body))
        if mood == "hang":
            self.server.over.wait()
            return
        if mood == 200:
            self.server.taken.append((self.path, body))
        self.send_response(mood)
        if mood == 429:
            self.send_header("Retry-After", "600")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture(scope="package")
def hooks():
    with Hooks() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()


def service(name, **more):
    """It is up while the file of its name is there."""
    return {
        "kind": "service",
        "restart": ["touch", f"{name}.up"],
        "probe": {"command": ["test", "-e", f"{name}.up"]},
        "readyWithin": "200ms",
        "ladders": {kind: ["RESTART_SERVICE"] for kind in ("config_error", "disk_full")},
        **more,
    }


@pytest.fixture(scope="package")
def config(hooks):
    """service_down is AUTO, disk_full GUARDED, and config_error MANUAL."""
    targets = {name: service(name) for name in SERVICES}
    targets["shaky"] |= {"restart": ["true"], "budget": {"max": 50, "per": "1h"}}
    targets["trusted"] |= {"budget": {"max": 50, "per": "1h"}}
    targets["tired"] |= {"budget": {"max": 1, "per": "1h"}}
    targets["watched"] |= {"mode": "observe"}
    targets["told"] |= {"restart": [sys.executable, "-c", "print('\\x1b[2Jno'); exit(3)"]}
    return {
        "server": {"pingUrl": f"{hooks.url}/ping"},
        "ingestion": {"ignore": ["harmless noise"]},
        "detection": {"relapseWindow": "0s"},
        "decision": {"autoApproveTimeout": "1s"},
        "healing": {"maxRetries": 1},
        "safetyRules": {
            "DISK_FULL": {"default": "GUARDED", "overrides": []},
            "CONFIG_ERROR": {"default": "MANUAL", "overrides": []},
            "SERVICE_DOWN": {"default": "AUTO", "overrides": []},
        },
        "operators": {"alice": {"token": ALICE}, "wall": {"token": READER, "readOnly": True}},
        "notifications": {
            "digestEvery": "2s",
            "channels": [
                {"type": "log"},
                {"type": "webhook", "name": "pager", "url": f"{hooks.url}/pager"},
            ],
        },
        "targets": targets,
    }


@pytest.fixture(scope="package")
def stack(tmp_path_factory, config):
    with Stack(tmp_path_factory.mktemp("operator"), config) as running:
        yield running


def breaks(stack, name, kind="service_down", message="it is down", **wanted):
    """Take a service down, report it, and wait for the new incident."""
    (stack.folder / f"{name}.up").unlink(missing_ok=True)
    earlier = {incident["id"] for incident in stack.incidents(component=name)}
    stack.report(message, component=name, type=kind)
    return stack.incident(lambda found: found["id"] not in earlier, component=name, **wanted)


def is_up(stack, name):
    return (stack.folder / f"{name}.up").exists()
