"""Bare Celery on the same Redis: two prefork children, late acknowledgement, no task events."""

import sys

from celery import Celery
from redis import Redis

from bench.kit import backlog
from bench.kit.events import Error
from bench.kit.programs import free_port, running, until
from bench.kit.receiver import Receiver
from bench.peers.ours import BACKLOGS
from bench.peers.round import Round
from lazarus_tasks.launch.provision import find_server
from lazarus_tasks.launch.servers import is_free
from tests.support import ROOT

_NAME = "bare Celery"


def measure(this: Round) -> None:
    if not this.wants("idle", *BACKLOGS):
        return
    folder, port = this.folder / "bare", free_port()
    broker = f"redis://127.0.0.1:{port}/0"
    server = [find_server("redis-server"), "--bind", "127.0.0.1", "--port", port]
    worker = [sys.executable, "-m", "celery", "-A", "bench.peers.bare_app", "worker", "-c2"]
    with Receiver() as receiver, running([*server, "--appendonly", "yes", "--save", ""], folder):
        until(lambda: not is_free(port), "Redis")
        env = {"BARE_BROKER": broker, "BARE_RECEIVER": str(receiver.port), "PYTHONPATH": str(ROOT)}
        with (
            running([*worker, "--without-gossip", "--without-mingle"], folder, **env),
            Celery(broker=broker, set_as_current=False) as app,
            Redis.from_url(broker) as redis,
        ):

            def report(name: str) -> None:
                app.send_task("link", args=[Error(name).for_lazarus(), 5])

            receiver.delays(["warm-1", "warm-2"], report)
            this.note_delays("idle", _NAME, receiver.delays(this.faults("idle"), report))
            messages = BACKLOGS["tasks"][1] * this.seconds
            backlog.park(broker, "nothing", [Error("tasks").for_lazarus()] * messages)
            started = backlog.release(broker)
            ended = until(lambda: not redis.exists("celery", "unacked"), "the backlog", 0.01)
            this.note("tasks", _NAME, messages / (ended - started))
