"""What the drill breaks: `lazarus up`, and a second server, scheduler and set of workers.

The second set reaches Redis and MongoDB through proxies. Like a service manager, the rig starts
again whichever program has ended. Two `lazarus host` reach a server each, through proxies too.
"""

import json
import os
import signal
import subprocess
import threading
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

import httpx
import psutil
import pymongo
import redis
import yaml
from celery import Celery

import lazarus_tasks
from drills.faults.pager import Pager
from drills.faults.programs import STORE_ERRORS, Program, is_alive, send, until
from drills.faults.proxy import Proxy
from drills.faults.targets import HOSTS, Targets, configuration
from lazarus_tasks.launch.servers import keep_port

ROLES = ("intake", "pipeline", "heal")
DISK_SIZE = 4 << 30


class Rig:
    def __init__(
        self, folder: Path, lease: float, mount: bool, python_path: str = "", spares: int = 0
    ) -> None:
        self.folder, self.lease, self._mount, self._spares = folder, lease, mount, spares
        self._address = self._second_address = "127.0.0.1"
        # The pids that a fault has ended.
        self.struck: set[int] = set()
        self.data = folder / ".lazarus"
        self.programs: dict[str, Program] = {}
        self.proxies: dict[str, Proxy] = {}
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
        storage = self._prepare_stores()
        self.targets, self.pager = Targets(self.folder, self._spares), Pager(self._address)
        self._exits.callback(self.pager.close)
        config = configuration(self.targets.names, self.pager.url, self.lease) | {
            "storage": storage
        }
        (self.folder / "lazarus.yaml").write_text(yaml.safe_dump(config))
        self._exits.callback(self._stop_programs)
        self.up = Program(self.folder, self._env, "up", "--port", "0", "--no-flower")
        self.programs["up"] = self.up
        until(lambda: self.up.is_ready() or not is_alive(self.up.process), 300)
        if not self.up.is_ready():
            raise RuntimeError(f"`lazarus up` did not start:\n{self.up.log.read_text()[-2000:]}")
        self._join(json.loads((self.data / "state.json").read_text()))
        self._start_hosts(config["hosts"])
        keeper = threading.Thread(target=self._keep, daemon=True)
        keeper.start()
        self._exits.callback(keeper.join)
        self._exits.callback(self._closing.set)
        if not until(self.is_complete, 300):
            raise RuntimeError(f"The second set of workers did not start; see {self.folder}")

    def _prepare_stores(self) -> dict[str, Any]:
        """Returns the configuration's `storage`. With none, `up` runs its own."""
        return {}

    def _connect(self, state: dict[str, Any]) -> dict[str, str]:
        """Makes the drill's own clients, and returns the second set's variables."""
        broker, mongo_url = self._addresses = state["brokerUrl"], state["mongoUrl"]
        self.redis: Any = redis.Redis.from_url(broker, socket_timeout=5, retry=None)
        mongo: Any = pymongo.MongoClient(mongo_url, tz_aware=True, serverSelectionTimeoutMS=1000)
        self.db = mongo.lazarus
        self.sender: Any = Celery(broker=broker, set_as_current=False)
        self.plain_sender: Any = self.sender
        self.proxies |= {"Redis": Proxy(broker), "MongoDB": Proxy(mongo_url)}
        for closeable in (self.redis, mongo, *self.proxies.values()):
            self._exits.callback(closeable.close)
        return {
            "LAZARUS_REDIS_URL": self.proxies["Redis"].url,
            "LAZARUS_MONGO_URL": self.proxies["MongoDB"].url,
        }

    def _second_machine(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _join(self, state: dict[str, Any]) -> None:
        env, port = self._env | self._connect(state), keep_port({}, "port")
        self.servers = [state["url"], f"http://{self._second_address}:{port}"]
        token = {"Authorization": f"Bearer {state['operatorToken']}"}
        self.http = httpx.Client(headers=token, timeout=20, trust_env=False)
        self._exits.callback(self.http.close)
        serve = ["serve", "--host", self._second_address, "--port", str(port)]
        for args in (serve, ["worker"], ["scheduler"]):
            self.programs[args[0]] = Program(self.folder, env, *args, machine=self._second_machine)

    def _start_hosts(self, hosts: dict[str, Any]) -> None:
        for (name, host), server in zip(hosts.items(), self.servers, strict=True):
            self.proxies[name] = link = Proxy(server)
            self._exits.callback(link.close)
            env = self._env | {"LAZARUS_HOST_TOKEN": host["token"]}
            args = ("host", name, "--url", link.url, "--data-dir", str(self.folder / name))
            self.programs[name] = Program(self.folder, env, *args, name=name)

    def end(self, processes: list[psutil.Process], how: signal.Signals) -> bool:
        self.struck |= {process.pid for process in processes}
        return send(processes, how)

    def mount(self, options: str) -> bool:
        command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", str(self.data)]
        with suppress(OSError):
            return not subprocess.run(command, capture_output=True, check=False).returncode
        return False

    def is_complete(self) -> bool:
        """Two of everything have reported in."""
        status = self.http.get(f"{self.servers[1]}/api/status").json()
        roles = [role for worker in status.get("workers", ()) for role in worker["roles"]]
        hosts = {worker.get("host") for worker in status.get("workers", ())}
        return hosts >= set(HOSTS) and all(roles.count(it) >= 2 for it in (*ROLES, "scheduler"))

    def is_back(self) -> bool:
        """A fault is over once the stores answer and `up` runs, whatever Lazarus makes of it."""
        if not self._keeps_its_ports():
            raise RuntimeError("`up` has moved Redis or MongoDB to another port")
        self.db.command("ping")
        return bool(self.redis.ping() and self.up.is_ready())

    def _keeps_its_ports(self) -> bool:
        state = json.loads((self.data / "state.json").read_text())
        return (state["brokerUrl"], state["mongoUrl"]) == self._addresses

    def parts(self, name: str) -> list[psutil.Process]:
        """The live processes of `redis`, `mongo`, `server`, `scheduler`, a host or a role."""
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
