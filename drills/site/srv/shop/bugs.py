"""What can go wrong inside an instance. Each runs in a thread, and lasts as long as the process."""

import os
import signal
import threading
import time
from contextlib import ExitStack, suppress

from tasks import note

leaked = []


def deadlock(engine, stock):
    basket = threading.Lock()

    def the_other_way():
        with basket, stock:
            pass

    with stock:
        threading.Thread(target=the_other_way, daemon=True).start()
        while not basket.locked():
            time.sleep(0.01)
        basket.acquire()


def leak_connections(engine, stock):
    while len(leaked) < 5:
        leaked.append(engine.connect())


def crowd_the_pool(engine, stock):
    with ExitStack() as held:
        for _ in range(5):
            held.enter_context(engine.connect())
        time.sleep(4)


def leak_descriptors(engine, stock):
    """A few stay free: gunicorn replaces a worker that cannot even accept a connection."""
    with suppress(OSError):
        while True:
            leaked.append(os.open(os.devnull, os.O_RDONLY))
    for _ in range(14):
        os.close(leaked.pop())


def leak_memory(engine, stock):
    """At 1 GB the process is killed, as the kernel would do at a container's limit."""
    for _ in range(100):
        leaked.append(b"x" * 10_000_000)
        time.sleep(0.5)
    note("kernel", "killed")
    os.kill(os.getpid(), signal.SIGKILL)


def spin(engine, stock):
    while True:
        pass


def fork_a_helper(engine, stock):
    """It inherits the listening socket."""
    if os.fork() == 0:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        time.sleep(3600)
        os._exit(0)
