"""What the drill breaks: `lazarus up`, and a second server, scheduler and set of workers.

The second set reaches Redis and MongoDB through proxies. Like a service manager, the rig starts
again whichever of the four programs has ended.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import httpx
import psutil
import pymongo
import redis
import yaml
from pymongo.errors import PyMongoError

import lazarus_tasks
from drills.faults.pager import Pager
from drills.faults.proxy import Proxy
from drills.faults.targets import Targets, configuration
from lazarus_tasks.launch.servers import keep_port

STORE_ERRORS = (redis.RedisError, PyMongoError)
ROLES = ("intake", "pipeline", "heal")
DISK_SIZE = 4 << 30


def until(condition: Callable[[], object], seconds: float, pause: float = 0.1) -> bool:
    """A store or a server that does not answer counts as not yet."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(*STORE_ERRORS, httpx.TransportError):
            if condition():
                return True
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)


class Program:
    def __init__(self, folder: Path, env: Mapping[str, str], *args: str) -> None:
        self._folder, self._env, self._args = folder, env, args
        self.log = folder / f"{args[0]}.log"
        self._start()

    def _start(self) -> None:
        with self.log.open("ab") as log:
            self._read, self._ready = log.tell(), False
            command = [sys.executable, "-m", "lazarus_tasks", *self._args]
            self.process = psutil.Popen(
                command,
                cwd=self._folder,
                env=self._env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def keep_running(self) -> None:
        if self.process.poll() is not None:
            self._start()

    def is_ready(self) -> bool:
        """For `up`, which says so."""
        if not self._ready:
            with self.log.open("rb") as log:
                log.seek(self._read)
                self._ready = b"Lazarus is ready" in log.read()
        return self._ready and is_alive(self.process)

    def family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return [self.process, *self.process.children(recursive=True)]
        return []


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Rig:
    def __init__(self, folder: Path, lease: float, mount: bool, python_path: str = "") -> None:
        self.folder, self.lease, self._mount = folder, lease, mount
        self.data = folder / ".lazarus"
        self.programs: dict[str, Program] = {}
        self._seen: set[psutil.Process] = set()
        self._closing = threading.Event()
        self._exits = ExitStack()
        kept = ("LAZARUS_CACHE_DIR",)
        self._env = {k: v for k, v in os.environ.items() if k in kept or k[:8] != "LAZARUS_"}
        # The processes run the very code that the drill was started from.
        source = str(Path(lazarus_tasks.__file__).parent.parent)
        self._env["PYTHONPATH"] = os.pathsep.join(filter(None, (python_path, source)))

    def __enter__(self) -> Self:
        try:
            self._open()
        except BaseException:
            self._exits.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def _open(self) -> None:
        self.data.mkdir(parents=True, mode=0o700)
        self.mounted = self._mount and self.mount(f"size={DISK_SIZE},mode=700")
        if self.mounted:
            self._exits.callback(lambda: subprocess.run(["umount", "-l", self.data], check=False))
        self.targets, self.pager = Targets(self.folder), Pager()
        self._exits.callback(self.pager.close)
        config = configuration(self.pager.url, self.lease)
        (self.folder / "lazarus.yaml").write_text(yaml.safe_dump(config))
        self._exits.callback(self._stop_programs)
        self.up = Program(self.folder, self._env, "up", "--port", "0", "--no-flower")
        self.programs["up"] = self.up
        until(lambda: self.up.is_ready() or not is_alive(self.up.process), 300)
        if not self.up.is_ready():
            raise RuntimeError(f"`lazarus up` did not start:\n{self.up.log.read_text()[-2000:]}")
        self._join(json.loads((self.data / "state.json").read_text()))
        keeper = threading.Thread(target=self._keep, daemon=True)
        keeper.start()
        self._exits.callback(keeper.join)
        self._exits.callback(self._closing.set)
        if not until(self.is_complete, 300):
            raise RuntimeError(f"The second set of workers did not start; see {self.folder}")

    def _join(self, state: dict[str, Any]) -> None:
        self.broker_url: str = state["brokerUrl"]
        self._addresses = (self.broker_url, state["mongoUrl"])
        self.redis: Any = redis.Redis.from_url(self.broker_url, socket_timeout=5, retry=None)
        mongo: Any = pymongo.MongoClient(
            state["mongoUrl"], tz_aware=True, serverSelectionTimeoutMS=1000
        )
        self.db = mongo.lazarus
        self.proxies = {"Redis": Proxy(self.broker_url), "MongoDB": Proxy(state["mongoUrl"])}
        port = keep_port({}, "port")
        self.servers = [state["url"], f"http://127.0.0.1:{port}"]
        token = {"Authorization": f"Bearer {state['operatorToken']}"}
        self.http = httpx.Client(headers=token, timeout=20, trust_env=False)
        for closeable in (self.redis, mongo, self.http, *self.proxies.values()):
            self._exits.callback(closeable.close)
        env = self._env | {
            "LAZARUS_REDIS_URL": self.proxies["Redis"].url,
            "LAZARUS_MONGO_URL": self.proxies["MongoDB"].url,
        }
        for args in (["serve", "--port", str(port)], ["worker"], ["scheduler"]):
            self.programs[args[0]] = Program(self.folder, env, *args)

    def mount(self, options: str) -> bool:
        command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", str(self.data)]
        with suppress(OSError):
            return not subprocess.run(command, capture_output=True, check=False).returncode
        return False

    def is_complete(self) -> bool:
        """Two of everything have reported in."""
        status = self.http.get(f"{self.servers[1]}/api/status").json()
        roles = [role for worker in status.get("workers", ()) for role in worker["roles"]]
        return all(roles.count(role) >= 2 for role in (*ROLES, "scheduler"))

    def is_back(self) -> bool:
        """A fault is over once the stores answer and `up` runs, whatever Lazarus makes of it."""
        state = json.loads((self.data / "state.json").read_text())
        if (state["brokerUrl"], state["mongoUrl"]) != self._addresses:
            raise RuntimeError("`up` has moved Redis or MongoDB to another port")
        self.db.command("ping")
        return bool(self.redis.ping() and self.up.is_ready())

    def parts(self, name: str) -> list[psutil.Process]:
        """The live processes of `redis`, `mongo`, `server`, `scheduler` or a worker's role."""
        found: list[psutil.Process] = []
        with suppress(OSError, psutil.Error):
            if self.up.is_ready():
                found += [child for child in self.up.process.children() if _is(child, name)]
        with suppress(psutil.Error):
            if name in ROLES:
                found += [c for c in self.programs["worker"].process.children() if _is(c, name)]
        if program := self.programs.get({"server": "serve"}.get(name, name)):
            found.append(program.process)
        return [process for process in found if is_alive(process)]

    def everything(self) -> list[psutil.Process]:
        """Lazarus's own processes, without the commands that they run."""
        family = (member for program in self.programs.values() for member in program.family())
        return [member for member in family if not _title(member).startswith(_COMMANDS)]

    def remember(self) -> None:
        """Whatever a killed `up` leaves behind is the drill's to end."""
        self._seen = {*filter(is_alive, self._seen), *self.everything()}

    def dump(self) -> None:
        with suppress(*STORE_ERRORS):
            for name in ("incidents", "healing_history", "targets", "dead_letters"):
                lines = (json.dumps(found, default=str) + "\n" for found in self.db[name].find())
                (self.folder / f"{name}.jsonl").write_text("".join(lines))
            (self.folder / "notices.json").write_text(json.dumps(self.pager.notices, indent=1))

    def _keep(self) -> None:
        while not self._closing.wait(0.3):
            for program in self.programs.values():
                program.keep_running()

    def _stop_programs(self) -> None:
        family = [member for program in self.programs.values() for member in program.family()]
        doomed = [*family, *self._seen]
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        until(lambda: not any(map(is_alive, doomed)), 30)
        for program in self.programs.values():
            program.process.wait()


_COMMANDS = ("sh ", "sleep", "seq", "yes", "head", "rm ")


def _title(process: psutil.Process) -> str:
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def _is(process: psutil.Process, name: str) -> bool:
    title = _title(process)
    program = Path(title.partition(" ")[0]).name
    if name in ("redis", "mongo"):
        return program.startswith(name)
    return title.startswith((f"lazarus {name}", f"lazarus worker {name}", f"[celeryd: {name}-"))
