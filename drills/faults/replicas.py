"""Three Redis with their Sentinels, and three MongoDB, started by the scripts of the Compose file.

Each member has a machine of its own, so that both primaries can be lost while both quorums stand.
"""

import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import pymongo
import redis

from drills.faults.network import Network
from drills.faults.programs import STORE_ERRORS
from lazarus_tasks.launch.provision import find_server

_DEPLOY = Path(__file__).parents[2] / "deploy" / "failover"
_SECRETS = ("REDIS_PASSWORD", "LAZARUS_SENTINEL_PASSWORD", "MONGO_PASSWORD", "MONGO_KEY")


class Members:
    """The three machines of one store."""

    name: str
    servers: tuple[str, ...]

    def __init__(self, network: Network, data: Path, logs: Path) -> None:
        self._network, self._data, self._logs = network, data, logs
        self._path = [str(find_server(name).parent) for name in ("redis-server", "mongod")]
        self.machines = self.names()
        self.addresses = [network.address[machine] for machine in self.machines]
        self.env = {name: secrets.token_hex(16) for name in _SECRETS}
        self.env |= {f"MACHINE_{n}": address for n, address in enumerate(self.addresses, 1)}
        self._running: dict[str, list[psutil.Popen]] = {}
        self._clients: dict[str, Any] = {}

    @classmethod
    def names(cls) -> list[str]:
        return [f"{cls.servers[0]}-{number}" for number in (1, 2, 3)]

    def is_primary(self, machine: str) -> bool:
        """By its own word."""
        raise NotImplementedError

    def is_whole(self) -> bool:
        raise NotImplementedError

    def primary(self, but: str | None = None) -> str | None:
        for machine in self.machines:
            with suppress(*STORE_ERRORS):
                if machine != but and self.is_primary(machine):
                    return machine
        return None

    def start(self, machine: str) -> None:
        env = self.env | {
            "THIS_MACHINE": self._network.address[machine],
            "PATH": os.pathsep.join([*self._path, os.defpath]),
        }
        self._running[machine] = []
        for server in self.servers:
            (folder := self._data / machine / server).mkdir(parents=True, exist_ok=True)
            command = ["sh", str(_DEPLOY / "start-store.sh"), server]
            log = self._logs / f"{server}-{machine[-1]}.out"
            with self._network.inside(machine), log.open("ab") as out:
                started = psutil.Popen(
                    command, cwd=folder, env=env, stdout=out, stderr=out, start_new_session=True
                )
            self._running[machine].append(started)

    @contextmanager
    def killed(self, machine: str) -> Iterator[None]:
        self._kill(machine)
        yield
        self.start(machine)

    def _kill(self, machine: str) -> None:
        for process in self._running.pop(machine):
            process.kill()
            process.wait()

    def close(self) -> None:
        for client in self._clients.values():
            client.close()
        for machine in list(self._running):
            self._kill(machine)


class RedisMembers(Members):
    name, servers = "Redis", ("redis", "sentinel")

    @property
    def url(self) -> str:
        login = f":{self.env['REDIS_PASSWORD']}@"
        return ";".join(f"sentinel://{login}{address}:26379/0" for address in self.addresses)

    @property
    def sentinel_password(self) -> str:
        return self.env["LAZARUS_SENTINEL_PASSWORD"]

    def _ask(self, machine: str, port: int, password: str) -> Any:
        quick: dict[str, Any] = {"socket_timeout": 1, "socket_connect_timeout": 1, "retry": None}
        if (key := f"{machine}:{port}") not in self._clients:
            address = self._network.address[machine]
            self._clients[key] = redis.Redis(address, port, password=password, **quick)
        return self._clients[key]

    def _replication(self, machine: str) -> Any:
        return self._ask(machine, 6379, self.env["REDIS_PASSWORD"]).info("replication")

    def is_primary(self, machine: str) -> bool:
        return bool(self._replication(machine)["role"] == "master")

    def is_whole(self) -> bool:
        """Each Sentinel, too, must know all the others, or it could not fail over."""
        if not (primary := self.primary()):
            return False
        for machine in self.machines:
            sentinel = self._ask(machine, 26379, self.sentinel_password)
            known = sentinel.sentinel_master("lazarus")
            others = [*sentinel.sentinel_slaves("lazarus"), *sentinel.sentinel_sentinels("lazarus")]
            # One that still recalls an old primary as such could later undo a fail-over to it.
            well = [it for it in others if it["flags"] == it.get("role-reported", "sentinel")]
            if (known["ip"], known["flags"], len(well)) != (
                self._network.address[primary],
                "master",
                4,
            ):
                return False
        return bool(self._replication(primary).get("min_slaves_good_slaves") == 2)


class MongoMembers(Members):
    name, servers = "MongoDB", ("mongo",)

    @property
    def url(self) -> str:
        login, hosts = f"lazarus:{self.env['MONGO_PASSWORD']}", ",".join(self.addresses)
        return f"mongodb://{login}@{hosts}/lazarus?replicaSet=lazarus&authSource=admin"

    def initiate(self) -> None:
        with self._network.inside(self.machines[0]):
            command = [sys.executable, str(_DEPLOY / "initiate.py")]
            subprocess.run(command, env=self.env, stdout=subprocess.DEVNULL, check=True)

    def _hello(self, machine: str) -> Any:
        if machine not in self._clients:
            address = self._network.address[machine]
            self._clients[machine] = pymongo.MongoClient(
                address, directConnection=True, timeoutMS=1000, serverSelectionTimeoutMS=1000
            )
        return self._clients[machine].admin.command("hello")

    def is_primary(self, machine: str) -> bool:
        return bool(self._hello(machine)["isWritablePrimary"])

    def is_whole(self) -> bool:
        """One that has written in the primary's term has undone what it wrote alone."""
        said = [self._hello(machine) for machine in self.machines]
        if sum(each["isWritablePrimary"] for each in said) != 1:
            return False
        serving = all(each["isWritablePrimary"] or each["secondary"] for each in said)
        return serving and len({each["lastWrite"]["opTime"]["t"] for each in said}) == 1
