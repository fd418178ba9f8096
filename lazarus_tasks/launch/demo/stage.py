"""The demo's site, in a scratch folder: two web services, their Redis, visitors and a Lazarus."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any

import httpx
import psutil

from lazarus_tasks import process
from lazarus_tasks.launch.demo import pager
from lazarus_tasks.launch.provision import PACKAGES, find_server
from lazarus_tasks.launch.servers import keep_port, wait_until
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.settings.home import Home

SHOPS = {"orders": "shop.py", "catalog": "current/shop.py"}
PROGRAMS = (*SHOPS, "redis")


class Stage:
    def __init__(self, folder: Path, http: httpx.Client) -> None:
        self.folder, self._http = folder, http
        self.ports = {name: keep_port({}, "port") for name in (*PROGRAMS, "lazarus")}
        self.url = f"http://127.0.0.1:{self.ports['lazarus']}"
        self.pages: list[str] = []

    def write_files(self) -> None:
        for name in ("shop.py", "deploy.sh", "lazarus.yaml"):
            shutil.copyfile(Path(__file__).with_name(name), self.folder / name)
        source = (self.folder / "shop.py").read_text()
        for release, text in (("v1", source), ("v2", source.replace('{"tea"', '{"Tea"'))):
            (self.folder / release).mkdir()
            (self.folder / release / "shop.py").write_text(text)
        (self.folder / "current").symlink_to("v1")
        (self.folder / "redis.conf").write_text(
            f'bind 127.0.0.1\nport {self.ports["redis"]}\npidfile redis.pid\nsave ""\n'
        )

    def environment(self, pager_url: str) -> dict[str, str]:
        """Never with the user's own servers, tokens or channels."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("LAZARUS_") or name == "LAZARUS_CACHE_DIR"
        }
        return inherited | {
            "LAZARUS_URL": self.url,
            "LAZARUS_SPOOL_DIR": str(self.folder / "spool"),
            "DEMO_PYTHON": sys.executable,
            "DEMO_REDIS_SERVER": str(find_server("redis-server")),
            "DEMO_PAGER_URL": pager_url,
            **{f"DEMO_{name.upper()}_PORT": str(self.ports[name]) for name in PROGRAMS},
        }

    def start_programs(self, env: dict[str, str]) -> None:
        log = self.folder / "programs.log"
        commands = [[sys.executable, SHOPS[name], name, str(self.ports[name])] for name in SHOPS]
        for command in (*commands, [env["DEMO_REDIS_SERVER"], "redis.conf"]):
            process.spawn(command, log=log, cwd=self.folder, env=env)
        if not wait_until(lambda: all(self.get(name, "/buy") == 200 for name in SHOPS), 60):
            raise LazarusError(f"The demo's programs did not start:\n{log.read_text()}")

    def stop_programs(self) -> None:
        for name in PROGRAMS:
            with suppress(OSError, ValueError, psutil.Error):
                if Path((program := psutil.Process(self.pid(name))).cwd()) == self.folder:
                    program.kill()

    def pid(self, name: str) -> int:
        return int((self.folder / f"{name}.pid").read_text())

    def get(self, name: str, path: str) -> int | None:
        """The status that the service itself answers with, if it answers."""
        with suppress(httpx.HTTPError):
            return self._http.get(f"http://127.0.0.1:{self.ports[name]}{path}").status_code
        return None

    def visit(self, until: Event) -> None:
        while not until.wait(0.2):
            for name in SHOPS:
                self.get(name, "/buy")

    def api(self, path: str) -> Any:
        token = Home(self.folder / ".lazarus").state()["operatorToken"]
        return self._http.get(self.url + path, headers={"Authorization": f"Bearer {token}"}).json()


@contextmanager
def set_up(tell: Callable[[str], None]) -> Iterator[Stage]:
    for program in PACKAGES:
        find_server(program)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="lazarus-demo-"))).resolve()
        stage = Stage(folder, stack.enter_context(httpx.Client(trust_env=False, timeout=30)))
        env = stage.environment(stack.enter_context(pager.receiving(stage.pages)))
        log, started = folder / "up.log", time.monotonic()
        stage.write_files()
        stack.callback(stage.stop_programs)
        stage.start_programs(env)

        output = stack.enter_context(log.open("wb"))
        options = ["--no-flower", "--port", str(stage.ports["lazarus"])]
        command = [sys.executable, "-m", "lazarus_tasks", "up", *options]
        up = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
        stack.callback(up.wait)
        stack.callback(up.terminate)
        wait_until(lambda: "is ready" in log.read_text() or up.poll() is not None, 180)
        if "is ready" not in log.read_text():
            raise LazarusError(f"`lazarus up` did not start:\n{log.read_text()}")

        closing = Event()
        visitors = Thread(target=stage.visit, args=[closing], daemon=True)
        visitors.start()
        stack.callback(visitors.join)
        stack.callback(closing.set)
        tell(
            f"Two web services (orders and catalog), their Redis and `lazarus up` started in "
            f"{time.monotonic() - started:.0f}s. Visitors are buying from both. Some waits are "
            f"shortened in {folder / 'lazarus.yaml'}."
        )
        yield stage
