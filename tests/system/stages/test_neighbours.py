"""A second, real Celery app beside Lazarus loses no task."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from celery import Celery

from tests.stack import Stack, clean_environment
from tests.support import free_port, lazarus, wait_for

APP = """
import sys
from celery import Celery
app = Celery(broker=open("broker").read())
@app.task(name="shop.note")
def note(n):
    with open("done", "a") as done:
        print(n, file=done)
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("neighbours"), {}) as running:
        yield running


@contextmanager
def neighbour(folder, broker):
    (folder / "shop.py").write_text(APP)
    (folder / "broker").write_text(broker)
    command = [
        sys.executable,
        "-m",
        "celery",
        "-A",
        "shop",
        "worker",
        "-P",
        "solo",
        "--without-mingle",
    ]
    worker = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        yield
    finally:
        worker.terminate()
        worker.wait(60)


def send(broker, numbers):
    with Celery(broker=broker, set_as_current=False) as app:
        for n in numbers:
            app.send_task("shop.note", args=[n])


def done(folder):
    ledger = folder / "done"
    return sorted(map(int, ledger.read_text().split())) if ledger.exists() else []


def test_on_another_database_both_just_work(stack, tmp_path):
    broker = stack.broker_url.removesuffix("/0") + "/1"
    with neighbour(tmp_path, broker):
        send(broker, range(20))
        stack.send_task({"message": "ours", "component": "apart"})
        wait_for(lambda: done(tmp_path) == list(range(20)), 90)
        stack.incident(component="apart")
        assert stack.get("/health")["status"] == "healthy"


def test_on_the_same_database_lazarus_gives_way(stack, tmp_path):
    send(stack.broker_url, range(20))
    problems = wait_for(lambda: stack.get("/health")["problems"])
    assert "shop.note" in problems[0]
    assert "is free" in problems[0]
    stack.send_task({"message": "ours", "component": "together"})
    stack.incident(component="together")

    outside = {"LAZARUS_REDIS_URL": stack.broker_url, "LAZARUS_MONGO_URL": stack.state["mongoUrl"]}
    for command in (["check"], ["up", "--port", free_port()]):
        refused = lazarus(*command, cwd=tmp_path, env=clean_environment(**outside))
        assert refused.returncode == 1
        assert "Another Celery app uses Redis database 0" in refused.stdout + refused.stderr

    with neighbour(tmp_path, stack.broker_url):
        wait_for(lambda: done(tmp_path) == list(range(20)), 90)
        wait_for(lambda: "workers is running" in str(stack.get("/health")["problems"]))
        send(stack.broker_url, range(20, 40))
        wait_for(lambda: done(tmp_path) == list(range(40)), 60)
    wait_for(lambda: stack.get("/health")["status"] == "healthy")
    stack.send_task({"message": "ours again", "component": "alone"})
    stack.incident(component="alone")
