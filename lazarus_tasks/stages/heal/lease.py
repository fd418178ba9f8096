"""The lease that keeps heals of one target apart."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from pathlib import Path

import psutil

from lazarus_tasks import process
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.target import Lease, Process, TargetState
from lazarus_tasks.stages.base import log, wake_waiting
from lazarus_tasks.stages.heal.work import Work
from lazarus_tasks.store.connection import AWAY


@cache
def machine() -> str:
    """Names the space in which a pid means something: two containers can share a host name."""
    try:
        space = Path("/proc/self/ns/pid").readlink().name.strip("pid:[]")
    except OSError:
        return socket.gethostname()
    return f"{socket.gethostname()}#{space}"


def this_process(pid: int | None = None) -> Process:
    pid = pid or os.getpid()
    return Process(pid=pid, since=process.started_at(pid))


def expiry(work: Work) -> datetime:
    return utcnow() + work.services.settings.healing.lease


def held(state: TargetState, attempt_id: str | None) -> Lease | None:
    return state.lease if state.lease and state.lease.attempt_id == attempt_id else None


def is_abandoned(lease: Lease, command_timeout: float) -> bool:
    """Its owner and its command are known to be dead. A command past its timeout is killed."""
    if lease.machine != machine() or process.is_running(lease.owner.pid, lease.owner.since):
        return False
    command = lease.command
    if command is None or not process.is_running(command.pid, command.since):
        return True
    if time.time() - psutil.boot_time() - (command.since or 0) > command_timeout:
        process.kill_group(command.pid)
    return False


def release(work: Work, attempt_id: str, wake: bool = True) -> None:
    """One that stepped back wakes nobody, or two that wait would wake each other without end."""

    def drop(state: TargetState) -> bool:
        if ours := held(state, attempt_id) is not None:
            state.lease = None
        return ours

    if work.services.store.targets.change(work.target, drop) and wake:
        work.nudges += wake_waiting(work.services, work.target, limit=2)


@contextmanager
def renewed(work: Work, attempt_id: str, longest: float, *phases: str) -> Iterator[None]:
    """Renew the lease meanwhile. A healer that hangs for good takes its process with it."""
    done, deadline = threading.Event(), time.monotonic() + longest
    every = work.services.settings.healing.lease.total_seconds() / 4

    def renew() -> None:
        while not done.wait(every):
            if time.monotonic() > deadline:
                log.error("%s: %s hangs; ending its worker process", work.target, work.action.type)
                os._exit(1)
            with suppress(*AWAY):
                work.services.store.targets.renew(
                    work.target, attempt_id, list(phases), expiry(work)
                )

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        done.set()
