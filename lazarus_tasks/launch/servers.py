"""Lazarus's own Redis and MongoDB: on loopback, with generated passwords."""

import os
import random
import secrets
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lazarus_tasks.launch.provision import find_server
from lazarus_tasks.launch.supervisor import Child, log
from lazarus_tasks.settings.home import Home, write_private
from lazarus_tasks.settings.pipeline import Ingestion

State = dict[str, Any]
_PORT_FREED_WITHIN = 5


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def keep_port(state: State, key: str) -> int:
    """Last time's port if it is free. New ones lie below the range of outgoing connections."""
    port = last = state.get(key)
    if last:
        # A server that has just been ended holds its port until its last thread is gone.
        wait_until(lambda: is_free(last), _PORT_FREED_WITHIN)
    while not (port and is_free(port)):
        port = random.SystemRandom().randrange(20_000, 32_000)
    if last and port != last:
        log.warning("Port %d is taken, so %s is now %d; tell whoever uses it", last, key, port)
    state[key] = port
    return int(port)


def keep_secret(state: State, key: str) -> str:
    return str(state.setdefault(key, secrets.token_hex(20)))


def redis(home: Home, state: State, ingestion: Ingestion) -> Child:
    port, password = keep_port(state, "redisPort"), keep_secret(state, "redisPassword")
    state["brokerUrl"] = f"redis://:{password}@127.0.0.1:{port}/0"
    folder = home.path / "redis"
    settings = [
        "bind 127.0.0.1",
        f"port {port}",
        f"requirepass {password}",
        "appendonly yes",
        "appendfsync everysec",
        'save ""',
        # Nothing else holds back a plain send_task. Past these limits, it raises in the sender.
        f"maxmemory {max(4 * ingestion.max_backlog, 2**30)}",
        "maxmemory-policy noeviction",
        f"proto-max-bulk-len {max(8 * ingestion.max_request_size, 2**27)}",
    ]
    write_private(folder / "redis.conf", "\n".join([*settings, ""]).encode())
    return _server("redis", [str(find_server("redis-server")), "./redis.conf"], folder)


def mongo(home: Home, state: State) -> Child:
    port, password = keep_port(state, "mongoPort"), keep_secret(state, "mongoPassword")
    state["mongoUrl"] = f"mongodb://lazarus:{password}@127.0.0.1:{port}/lazarus?authSource=admin"
    folder = home.path / "mongo"
    (folder / "data").mkdir(parents=True, exist_ok=True, mode=0o700)
    argv = [
        str(find_server("mongod")),
        *("--dbpath", str(folder / "data"), "--bind_ip", "127.0.0.1", "--port", str(port)),
        *("--auth", "--nounixsocket", "--quiet", "--wiredTigerCacheSizeGB", "0.25"),
        # The default of 33,000 sessions takes 60 MB. A connection needs at most two.
        *("--maxConns", "2000", "--wiredTigerEngineConfigString", "session_max=4500"),
        *("--setParameter", "diagnosticDataCollectionEnabled=false"),
    ]
    return _server("mongo", argv, folder)


def log_of(home: Home, name: str) -> Path:
    return home.path / name / "server.log"


def wait_until(ready: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not ready():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _server(name: str, argv: list[str], folder: Path) -> Child:
    def run() -> None:
        os.chdir(folder)
        os.umask(0o077)
        file = Path("server.log")
        if file.exists():
            file.replace("server.log.1")
        output = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.execv(argv[0], argv)

    return Child(name, run, layer=0, patience=30)
