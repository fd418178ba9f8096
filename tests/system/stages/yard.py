"""Services for tests to break. Each keeps its own ledger, so that no test trusts Lazarus's word."""

import os
import signal
import sys
from contextlib import suppress

import httpx
import psutil

from tests.support import free_port, wait_for
from tests.system.stages import http_service

NOTE = 'echo "$LAZARUS_ATTEMPT" >> "$LAZARUS_TARGET$LAZARUS_INSTANCE.ledger"'
MEND = 'touch "$LAZARUS_TARGET$LAZARUS_INSTANCE.up"'


def service(name, then=MEND, **more):
    """It is up while the file NAME.up exists."""
    probe = {"command": ["test", "-e", f"{name}.up"], "timeout": "20s"}
    return {"kind": "service", "restart": ["sh", "-c", f"{NOTE}; {then}"], "probe": probe, **more}


def at_level(safety, name, **more):
    return service(
        name, ladders={"service_down": [{"do": "RESTART_SERVICE", "safety": safety}]}, **more
    )


def until_told(name):
    """For `then`: the restart lasts until the test creates NAME.go."""
    return f"until [ -e {name}.go ]; do sleep 0.05; done; {MEND}"


def http_target(name, **more):
    port = free_port()
    start = [sys.executable, "-I", http_service.__file__, name, str(port)]
    probe = {"http": f"http://127.0.0.1:{port}/", "timeout": "1s"}
    return {"kind": "service", "start": start, "pidFile": f"{name}.pid", "probe": probe, **more}


def answering_pid(target):
    with suppress(httpx.HTTPError):
        return int(httpx.get(target["probe"]["http"], trust_env=False).text)
    return None


def stop_http(stack, name):
    with suppress(FileNotFoundError, ProcessLookupError, psutil.Error):
        pid = int((stack.folder / f"{name}.pid").read_text())
        if name in psutil.Process(pid).cmdline():
            os.kill(pid, signal.SIGKILL)


def restarts(stack, name):
    ledger = stack.folder / f"{name}.ledger"
    return len(ledger.read_text().splitlines()) if ledger.exists() else 0


def outage(stack, name, message="it is down", **more):
    (stack.folder / f"{name}.up").unlink(missing_ok=True)
    return stack.report(message, component=name, type="service_down", **more)


def mend(stack, name):
    (stack.folder / f"{name}.up").touch()


def let_go(stack, name):
    (stack.folder / f"{name}.go").touch()


def held_back(stack, name, why):
    return stack.action(lambda action: why in (action["waitingFor"] or ""), target=name)


def story(incident):
    return "\n".join(entry["text"] for entry in incident["timeline"])


def wait_restarts(stack, name, count):
    wait_for(lambda: restarts(stack, name) == count, 60, f"{count} restarts of {name}")
