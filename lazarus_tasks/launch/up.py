"""`lazarus up`: everything in the foreground."""

import http.client
import json
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from lazarus_tasks.launch import access, parts, servers
from lazarus_tasks.launch.servers import State
from lazarus_tasks.launch.supervisor import Child, Supervisor, fork
from lazarus_tasks.launch.warm import warm_up
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.process import started_at
from lazarus_tasks.settings.addresses import configured_mongo, configured_redis
from lazarus_tasks.store.connection import INDEXES_WITHIN, create_first_user
from lazarus_tasks.tasks.node import Node
from lazarus_tasks.tasks.queues import DEFAULT_ROLES

_OWN_STORES_START_WITHIN, _OTHERS_ANSWER_WITHIN, _READY_WITHIN = 120, 10, 120


class Stopped(Exception):
    """A signal came while it was starting."""


def up(node: Node, port: int | None, with_flower: bool, on_ready: Callable[[State], None]) -> None:
    node.become("up")
    taken = (
        f"Another `lazarus up` is using {node.home.path}. Stop it, or give this one its own "
        "--data-dir and --port."
    )
    with node.home.lock(node.home.path, taken):
        supervisor = Supervisor(node.home.path / "processes.json")
        supervisor.clear_up()
        try:
            state = _start(node, supervisor, port, with_flower)
            on_ready(state)
            # Keeps the settings fresh for the next fork.
            supervisor.keep_running(node.live.get)
        except Stopped:
            pass
        finally:
            supervisor.stop()


def _start(node: Node, supervisor: Supervisor, port: int | None, with_flower: bool) -> State:
    settings, home, state = node.live.get(), node.home, node.home.state()
    if port is None:
        configured = not settings.place("server", "port").startswith("config/")
        port = settings.server.port if configured else state.get("port", settings.server.port)
    listener = access.listen(settings.server.host, port or servers.keep_port(state, "port"))
    state["port"], state["url"] = listener.getsockname()[1], access.url_of(listener)
    servers.keep_secret(state, "operatorToken")
    redis_url, mongo_url = configured_redis(settings), configured_mongo(settings)
    stores = [] if redis_url else [servers.redis(home, state, settings.ingestion)]
    stores += [] if mongo_url else [servers.mongo(home, state)]
    state["brokerUrl"] = redis_url or state["brokerUrl"]
    children = [
        Child("server", partial(parts.serve, node, listener), layer=2),
        Child("scheduler", partial(parts.schedule, node), layer=2),
        *(
            Child(
                f"worker {role}", partial(parts.work, node, [role]), patience=parts.HEALS_END_WITHIN
            )
            for role in DEFAULT_ROLES
        ),
    ]
    state.pop("flowerUrl", None)
    if with_flower:
        flower_port = servers.keep_port(state, "flowerPort")
        login = f"lazarus:{servers.keep_secret(state, 'flowerPassword')}"
        state["flowerUrl"] = f"http://{login}@127.0.0.1:{flower_port}"
        children.append(
            Child("flower", partial(parts.flower, node, "127.0.0.1", flower_port, login), 2)
        )
    home.save_state(state)
    access.operator_token(node)
    for child in children[1:]:
        child.run = partial(access.without, listener, child.run)
    supervisor.start(stores)
    warm_up()
    check = partial(_check_stores, node, state, not redis_url, not mongo_url)
    checker = fork("check", partial(access.without, listener, check))
    try:
        _wait(
            node, supervisor, lambda: _succeeded(checker), _OWN_STORES_START_WITHIN + INDEXES_WITHIN
        )
    finally:
        with suppress(ChildProcessError):
            if not os.waitpid(checker, os.WNOHANG)[0]:
                os.kill(checker, 9)
    supervisor.start(children)
    _wait(node, supervisor, lambda: _is_ready(state), _READY_WITHIN)
    return state


def _check_stores(node: Node, state: State, own_redis: bool, own_mongo: bool) -> None:
    store = node.services.store
    if own_mongo:
        port, password = state["mongoPort"], state["mongoPassword"]
        servers.wait_until(lambda: create_first_user(port, password), _OWN_STORES_START_WITHIN)
    if not own_redis and (unfit := store.redis_unfit()):
        raise LazarusError(unfit)
    # Only running workers can make room in a full Redis.
    redis_problem = partial(store.redis_problem, full_is_fine=True)
    for problem, own in ((redis_problem, own_redis), (store.mongo_problem, own_mongo)):
        patience = _OWN_STORES_START_WITHIN if own else _OTHERS_ANSWER_WITHIN
        if not servers.wait_until(lambda problem=problem: not problem(), patience):  # type: ignore[misc]
            raise LazarusError(f"{problem()}\nCheck `storage`, or leave it out to run your own.")
    if not own_mongo and (unfit := store.mongo_unfit()):
        raise LazarusError(unfit)
    if not own_redis and (neighbour := store.neighbours.problem()):
        raise LazarusError(neighbour)
    store.prepare()
    store.presence.forget_dead(socket.gethostname(), lambda pid: started_at(pid) is None)


def _succeeded(pid: int) -> bool:
    ended, status = os.waitpid(pid, os.WNOHANG)
    if ended and status:
        raise LazarusError("Lazarus did not start.")
    return bool(ended)


def _is_ready(state: State) -> bool:
    """Every part that `up` runs has reported in. Workers on other hosts are not waited for."""
    connection = http.client.HTTPConnection(state["url"].removeprefix("http://"), timeout=5)
    try:
        connection.request("GET", "/health")
        health = json.load(connection.getresponse())
    except (OSError, ValueError, http.client.HTTPException):
        return False
    finally:
        connection.close()
    working = not any("scheduler" in text or "canary" in text for text in health["problems"])
    flower = "flowerUrl" not in state or not servers.is_free(state["flowerPort"])
    return bool(health["status"] != "unhealthy" and working and flower)


def _wait(node: Node, supervisor: Supervisor, ready: Callable[[], bool], seconds: float) -> None:
    asked = time.monotonic()
    deadline = asked + seconds
    while not ready():
        if supervisor.stopping:
            raise Stopped
        for child in supervisor.dead():
            log = servers.log_of(node.home, child.name)
            where = f"{log} ends:\n{log.read_text()[-600:]}" if log.exists() else "See above."
            raise LazarusError(f"{child.name} stopped while starting. {where}")
        if time.monotonic() > deadline:
            raise LazarusError(f"Lazarus was not ready within {seconds:g}s. See the log above.")
        # On a slow machine, asking without pause would take the processor from what is starting.
        time.sleep(max(0.05, time.monotonic() - asked))
        asked = time.monotonic()
