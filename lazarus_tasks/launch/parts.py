"""The processes of a deployment: the server, a worker, the scheduler and Flower."""

import asyncio
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import uvicorn
from celery.beat import Service as Beat

from lazarus_tasks.launch.access import operator_token, without
from lazarus_tasks.launch.supervisor import Child, Supervisor, fork
from lazarus_tasks.launch.warm import warm_up
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.settings.addresses import addresses
from lazarus_tasks.stages.base import log
from lazarus_tasks.store.connection import STORE_ERRORS
from lazarus_tasks.store.presence import ANNOUNCE_EVERY
from lazarus_tasks.tasks.app import make_app, worker_name
from lazarus_tasks.tasks.node import Node
from lazarus_tasks.tasks.publish import publish
from lazarus_tasks.tasks.queues import queues_of
from lazarus_tasks.watch.direct import Direct
from lazarus_tasks.watch.discovery import Discovery
from lazarus_tasks.watch.findings import Findings
from lazarus_tasks.watch.silence import Silence
from lazarus_tasks.watch.watchdog import Watchdog
from lazarus_tasks.watch.watcher import Watcher
from lazarus_tasks.web.app import make_server
from lazarus_tasks.web.limits import bounded

_FLOWER_TASKS, _FLOWER_HEARS_EVERY = 2000, 5
HEALS_END_WITHIN = 20


def check_format(node: Node) -> None:
    """Newer data or an unfit Redis stops a process at once. An absent store may be back soon."""
    if unfit := node.services.store.redis_unfit():
        raise LazarusError(unfit)
    # More than once, since on a busy machine the first connection can time out.
    for _ in range(3):
        with suppress(*STORE_ERRORS):
            node.services.prepare()
            break


def serve(node: Node, listener: socket.socket) -> None:
    node.become("server")
    # The event loop waits this long for each turn while a large body is worked on beside it.
    sys.setswitchinterval(0.001)
    ingest_token = os.environ.get("LAZARUS_INGEST_TOKEN") or None
    app = make_server(node, operator_token(node), ingest_token, lambda: server.should_exit)
    config = uvicorn.Config(
        app,
        interface="asgi3",
        http=bounded(lambda: node.live.get().server.sender_timeout),
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=2,
    )
    server: uvicorn.Server = uvicorn.Server(config)
    _keep_announcing(node, "server")
    deputy = Watchdog(node.services, deputy=True)
    threading.Thread(target=_keep_doing, args=[deputy.look], daemon=True).start()
    server.run([listener])


def run_servers(node: Node, listener: socket.socket, processes: int) -> None:
    """They share the listener, so the kernel hands each connection to one of them."""
    if processes == 1:
        return serve(node, listener)
    run = partial(serve, node, listener)
    return _supervise(node, "servers", [Child(f"server {n + 1}", run) for n in range(processes)])


def work(node: Node, roles: Sequence[str], concurrency: int | None = None) -> None:
    app: Any = make_app(node, roles)
    options = {"concurrency": concurrency} if concurrency and app.conf.worker_pool != "solo" else {}
    worker = app.Worker(
        hostname=worker_name(roles, os.getpid()),
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        heartbeat_interval=_FLOWER_HEARS_EVERY,
        **options,
    )
    worker.start()
    raise SystemExit(worker.exitcode)


def run_workers(node: Node, roles: Sequence[str], concurrency: int | None) -> None:
    """Quick roles get a process each, so that neither a flood nor a slow heal starves another."""
    queues_of(roles, node.host)
    addresses(node.live.get(), node.home)
    quick = [role for role in roles if role in ("intake", "pipeline")]
    slow = [role for role in roles if role not in quick]
    crews = [[role] for role in quick] + ([slow] if slow else [])
    check_apart(node)
    warm_up()
    if len(crews) == 1 and not (node.host and slow):
        return work(node, crews[0], concurrency)
    children = [
        Child(
            f"worker {'+'.join(crew)}",
            partial(work, node, crew, concurrency),
            patience=HEALS_END_WITHIN,
        )
        for crew in crews
    ]
    if node.host and slow:
        children.append(Child("watch", partial(watch, node, None if "heal" in slow else slow)))
    return _supervise(node, "worker", children)


def check_apart(node: Node, listener: socket.socket | None = None) -> None:
    """A process that forks others must open no connection of its own."""
    if os.waitpid(fork("check", partial(without, listener, partial(check_format, node))), 0)[1]:
        raise LazarusError("Lazarus did not start.")


def _supervise(node: Node, part: str, children: list[Child]) -> None:
    node.become(part)
    supervisor = Supervisor()
    try:
        supervisor.start(children)
        supervisor.keep_running(node.live.get)
    finally:
        supervisor.stop()


def watch(node: Node, kinds: Collection[str] | None = None) -> None:
    node.become("watch")
    outlet = Direct(node.services, partial(publish, make_app(node)))
    Discovery(outlet).start()
    asyncio.run(Watcher(outlet, kinds).run())


def schedule(node: Node) -> None:
    """Celery beat for the sweep, the watcher of targets with no host, and the watchdog."""
    node.become("scheduler")
    app, services = make_app(node), node.services
    name, watchdog = _keep_announcing(node, "scheduler"), Watchdog(services)

    def beat() -> None:
        Beat(app, max_interval=1, scheduler_cls=app.conf.beat_scheduler).start()

    def leave(*_: object) -> None:
        with suppress(*STORE_ERRORS):
            services.store.presence.leave(name)
        # A probe in flight must not hold up the exit.
        os._exit(0)

    signal.signal(signal.SIGTERM, leave)
    signal.signal(signal.SIGINT, leave)
    for chore in (watchdog.look, beat):
        threading.Thread(target=_keep_doing, args=[chore], daemon=True).start()
    outlet = Direct(services, partial(publish, app))
    Discovery(outlet).start()
    asyncio.run(Watcher(outlet, chores=[Silence(services, Findings(outlet)).look]).run())


def flower(node: Node, address: str, port: int, login: str) -> None:
    from flower.app import Flower
    from flower.options import options
    from flower.urls import settings

    node.become("flower")
    options.address, options.port, options.basic_auth = address, port, [login]
    options.read_only, options.max_tasks = True, _FLOWER_TASKS
    # Our workers always send events, so Flower need not keep asking them to.
    options.enable_events, options.purge_offline_workers = False, 60
    server = Flower(capp=make_app(node), options=options, **settings)
    server.start_http_server()
    server.start()


def _keep_announcing(node: Node, role: str) -> str:
    """Returns the name under which this process says that it is alive."""
    name = worker_name([role], os.getpid())

    def announce() -> None:
        node.announce(name, {"roles": [role]})

    threading.Thread(target=_keep_doing, args=[announce], daemon=True).start()
    return name


def _keep_doing(chore: Callable[[], None]) -> None:
    while True:
        try:
            chore()
        except Exception as error:
            log.warning("The %s loop failed, and starts again: %s", chore.__name__, error)
        time.sleep(ANNOUNCE_EVERY)
