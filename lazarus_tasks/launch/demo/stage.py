"""The demo's set: a scratch folder with five small services and a `lazarus up` of their own."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import psutil
import yaml

from lazarus_tasks import process
from lazarus_tasks.launch.provision import PACKAGES, find_server
from lazarus_tasks.launch.servers import keep_port, wait_until
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.settings.home import Home

SERVICES: dict[str, dict[str, Any]] = {
    "checkout": {"watch": "200ms", "failAfter": 2},
    "search": {"watch": "200ms", "failAfter": 2},
    "payments": {},
    "reports": {"ladders": {"service_down": [{"do": "RESTART_SERVICE", "safety": "GUARDED"}]}},
    "legacy": {"readyWithin": "1s"},
}


class Stage:
    def __init__(self, folder: Path, http: httpx.Client) -> None:
        self.folder, self._http = folder, http
        self._ports = {name: keep_port({}, "port") for name in SERVICES}
        self.state: dict[str, Any] = {}

    def command(self, name: str) -> list[str]:
        return [sys.executable, "-I", "service.py", name, str(self._ports[name])]

    def write_files(self) -> None:
        (self.folder / "service.py").write_bytes(
            Path(__file__).with_name("service.py").read_bytes()
        )
        targets = {
            name: {
                "kind": "service",
                "start": self.command(name),
                "pidFile": f"{name}.pid",
                "probe": {"http": f"http://127.0.0.1:{self._ports[name]}/", "timeout": "1s"},
                **own,
            }
            for name, own in SERVICES.items()
        }
        config = {
            "decision": {"autoApproveTimeout": "3s"},
            "notifications": {"channels": [{"type": "log"}]},
            "targets": targets,
        }
        (self.folder / "lazarus.yaml").write_text(yaml.safe_dump(config))

    def answering_pid(self, name: str) -> int | None:
        """Asked of the service itself, not of Lazarus."""
        with suppress(httpx.HTTPError):
            answer = self._http.get(f"http://127.0.0.1:{self._ports[name]}/", timeout=2)
            return int(answer.text) if answer.is_success else None
        return None

    def starts(self, name: str) -> list[int]:
        ledger = self.folder / f"{name}.starts"
        return [int(pid) for pid in ledger.read_text().split()] if ledger.exists() else []

    def api(self, path: str, body: Any = None, **query: str) -> Any:
        headers = {"Authorization": f"Bearer {self.state['operatorToken']}"}
        method, url = "GET" if body is None else "POST", self.state["url"] + path
        return self._http.request(method, url, json=body, params=query, headers=headers).json()

    def stop_services(self) -> None:
        for pid in (pid for name in SERVICES for pid in self.starts(name)):
            with suppress(psutil.Error):
                if Path((victim := psutil.Process(pid)).cwd()) == self.folder:
                    victim.kill()


@contextmanager
def set_up(tell: Callable[[str], None]) -> Iterator[Stage]:
    for program in PACKAGES:
        find_server(program)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="lazarus-demo-"))).resolve()
        stage = Stage(folder, stack.enter_context(httpx.Client(trust_env=False, timeout=30)))
        stack.callback(stage.stop_services)
        stage.write_files()
        # Never the user's own servers, tokens or channels.
        env = {
            k: v
            for k, v in os.environ.items()
            if not k.startswith("LAZARUS_") or k == "LAZARUS_CACHE_DIR"
        }
        log, started = folder / "up.log", time.monotonic()
        for name in SERVICES:
            process.spawn(stage.command(name), log=folder / "services.log", cwd=folder, env=env)
        if not wait_until(lambda: all(map(stage.answering_pid, SERVICES)), 30):
            raise LazarusError(
                f"The demo's services did not start:\n{(folder / 'services.log').read_text()}"
            )
        output = stack.enter_context(log.open("wb"))
        command = [sys.executable, "-m", "lazarus_tasks", "up", "--port", "0"]
        up = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
        stack.callback(up.wait)
        stack.callback(up.terminate)
        wait_until(lambda: "is ready" in log.read_text() or up.poll() is not None, 180)
        if "is ready" not in log.read_text():
            raise LazarusError(f"`lazarus up` did not start:\n{log.read_text()}")
        stage.state = Home(folder / ".lazarus").state()
        took = time.monotonic() - started
        tell(f"Five HTTP services and `lazarus up` started in {took:.1f}s, in {folder}")
        yield stage
