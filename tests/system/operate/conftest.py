import copy
import json
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.stack import Stack
from tests.support import wait_for, write_config

READER, ALICE = "read-only-token-0123456789", "alices-own-token-0123456789"
SERVICES = (
    *(
        "asked",
        "alone",
        "linked",
        "refused",
        "put-off",
        "late",
        "deaf",
        "steady",
        "shaky",
        "trusted",
    ),
    *("held", "watched", "seen", "tired", "quiet", "reloaded", "told", "measured"),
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
    targets["edited"] = {"kind": "file", "path": "edited.json"}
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
def _running(tmp_path_factory, config):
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


@pytest.fixture
def stack(_running):
    """One test's pages must not count towards the next one's storm."""
    with _running.mongo() as client:
        client.lazarus.channels.update_many({}, {"$set": {"paces": {}}})
    return _running


def reconfigure(stack, config):
    """Returns once every process must have noticed: each looks twice a second."""
    write_config(stack.folder, config)
    wait_for(lambda: time.time() - stack.config.stat().st_ctime > 0.9)


@contextmanager
def changed(stack, config):
    """Gives a copy of the configuration to edit, and puts the usual one back afterwards."""
    try:
        yield copy.deepcopy(config)
    finally:
        reconfigure(stack, config)


def story(stack, about):
    return stack.get("/api/why", about=about)


def kinds(stack, incident):
    return [entry["kind"] for entry in story(stack, incident["id"])["timeline"]]
