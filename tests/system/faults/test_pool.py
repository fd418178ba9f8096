"""The heal worker's pool grows, and the death of a child ends neither it nor the other heals."""

import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from drills.faults.faults import frozen
from drills.faults.programs import is_alive
from tests.support import wait_for

PROGRAM = """
import os
from celery import Celery
from kombu.asynchronous import Hub
from lazarus_tasks.tasks.pool import Pool

app, hub = Celery(), Hub()
pool = Pool(1, threads=False, app=app, initargs=(app, "name"))
pool.start()
[child] = children = pool._pool._pool
try:
    {}
    pool.register_with_event_loop(hub)
    assert pool.did_start_ok() and children[0].is_alive()
finally:
    for each in children:
        each.terminate()
"""
GROWING = """
import signal
from celery import Celery
from kombu.asynchronous import Hub
from lazarus_tasks.tasks.pool import Pool

app, hub, begun = Celery(), Hub(), set()
pool = Pool(3, putlocks=False, threads=False, app=app, initargs=(app, "name"))
pool.start()
try:
    pool.register_with_event_loop(hub)
    for _ in range({tasks}):
        pool.apply_async(signal.pause, accept_callback=lambda pid, _: begun.add(pid))
    while len(begun) < {children}:
        next(hub.loop)
    assert (len(pool.info["processes"]), pool.num_processes) == ({children}, 3)
finally:
    for each in pool._pool._pool:
        each.terminate()
"""
NO_FORK = """
import errno, os, signal
from celery import Celery
from kombu.asynchronous import Hub
from lazarus_tasks.tasks.pool import Pool

def refuse():
    raise OSError(errno.{code}, "no room")

def submit():
    pool.apply_async(signal.pause, accept_callback=lambda pid, _: begun.add(pid))

app, hub, begun, fork = Celery(), Hub(), set(), os.fork
pool = Pool(3, putlocks=False, threads=False, app=app, initargs=(app, "name"))
pool.start()
try:
    pool.register_with_event_loop(hub)
    submit()
    os.fork = refuse
    submit()
    assert len(pool.info["processes"]) == 1
    os.fork = fork
    submit()
    while len(begun) < 2:
        next(hub.loop)
finally:
    for each in pool._pool._pool:
        if each.pid:
            each.terminate()
"""
DEATHS = {
    # Its pipe has closed, but the kernel has not yet ended it.
    "just before a reconnection": (
        "pool.register_with_event_loop(hub); "
        "pool._pool._event_process_exit(hub, child); hub.reset()"
    ),
    "before Redis refuses the first connection": (
        "os.kill(child.pid, 9); os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT); "
        "pool.flush()"
    ),
}


def test_a_child_dies_before_its_worker_has_reached_redis(stack):
    old = stack.part("worker heal")
    size = len(wait_for(old.children))

    def successor():
        with suppress(StopIteration, psutil.Error):
            new = stack.part("worker heal")
            return new != old and len(new.children()) >= size and new

    with frozen([stack.part("redis")]):
        old.kill()
        worker = wait_for(successor, 60)
        (child := worker.children()[0]).kill()
        wait_for(lambda: not is_alive(child))
    wait_for(lambda: not child.is_running(), 60)
    stack.redis().hdel("lazarus:canary", "heal")
    stack.redis().delete("lazarus:once:canary")
    wait_for(lambda: stack.redis().hexists("lazarus:canary", "heal"), 60)
    assert is_alive(worker)


@pytest.mark.parametrize("when", DEATHS)
def test_the_pool_outlives_a_child_that_dies(when):
    subprocess.run([sys.executable, "-c", PROGRAM.format(DEATHS[when])], check=True, timeout=120)


@pytest.mark.parametrize(("tasks", "children"), [(1, 1), (2, 2), (5, 3)])
def test_the_pool_grows_with_its_work_up_to_its_size(tasks, children):
    program = GROWING.format(tasks=tasks, children=children)
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


@pytest.mark.parametrize("code", ["ENOMEM", "EAGAIN"])
def test_the_pool_outlives_a_refused_fork_and_grows_later(code):
    subprocess.run([sys.executable, "-c", NO_FORK.format(code=code)], check=True, timeout=120)
