"""The lease that keeps heals of one target apart."""

import math
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import TypeVar

import psutil

from lazarus_tasks import process
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.target import Lease, Process, TargetState
from lazarus_tasks.outage import rungs
from lazarus_tasks.stages.base import log
from lazarus_tasks.stages.changes import wake_waiting
from lazarus_tasks.stages.heal.remote import has_ended
from lazarus_tasks.stages.heal.work import Work
from lazarus_tasks.store.connection import STORE_ERRORS

T = TypeVar("T")
# How long an attempt that has touched its target keeps trying to record that.
PERSISTENCE = 600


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
    return Process(pid=pid, since=process.started_at(pid), boot=process.boot_id())


def expiry(work: Work) -> datetime:
    return utcnow() + work.services.settings.healing.lease


def held(state: TargetState, attempt_id: str | None) -> Lease | None:
    return state.lease if state.lease and state.lease.attempt_id == attempt_id else None


def longest_command(work: Work) -> timedelta:
    """On this target, whichever step it belongs to."""
    ladders = (*work.healer.ladders.values(), *work.services.settings.ladders.values())
    steps = (step for rungs in ladders for rung in rungs for step in rung.steps)
    return max([work.healer.timeout, *(step.timeout for step in steps if step.timeout)])


def is_abandoned(work: Work, lease: Lease) -> bool:
    """Its owner and its command are known to be dead. A command past its timeout is killed."""
    if lease.effect:
        return bool(work.host and has_ended(work.services, work.host, work.target, lease.effect))
    if lease.machine != machine():
        return False
    if lease.owner.boot not in (None, process.boot_id()):
        return True
    if process.is_running(lease.owner.pid, lease.owner.since):
        return False
    command = lease.command
    if command is None:
        return not _runs_unrecorded(work, lease)
    if not process.is_running(command.pid, command.since):
        return True
    age = time.time() - psutil.boot_time() - (command.since or 0)
    if age > longest_command(work).total_seconds():
        process.kill_group(command.pid)
    return False


def _runs_unrecorded(work: Work, lease: Lease) -> bool:
    """A command starts before its pid can be recorded, but its environment names its attempt.

    It is never killed: what is found this way may be the restarted service itself.
    """
    incident = work.services.store.incidents.get(lease.incident_id)
    undone = (a.undoes for a in (incident.actions if incident else ()) if a.id == lease.action_id)
    attempt_id = next(undone, None) or lease.attempt_id
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            leads = os.getsid(pid) == pid
            if leads and psutil.Process(pid).environ().get("LAZARUS_ATTEMPT") == attempt_id:
                return True
    return False


def persist(write: Callable[[], T], seconds: float = PERSISTENCE) -> T:
    """Outlast an outage: otherwise a known result would be recorded as unknown."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return write()
        except STORE_ERRORS:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


@contextmanager
def disowned_on_error(work: Work) -> Iterator[None]:
    """This process lives on to do other work, and must not be taken for one that still applies."""

    def disown(state: TargetState) -> None:
        if (lease := state.lease) and (lease.machine, lease.owner.pid) == (machine(), os.getpid()):
            lease.owner.since = None

    try:
        yield
    except Exception:
        persist(lambda: work.services.store.targets.change(work.target, disown), math.inf)
        raise


def release(work: Work, attempt_id: str | None, wake: bool = True, ended: bool = False) -> None:
    """A rung with more to do keeps it. With no attempt, only what the rung had kept is let go.

    One that stepped back wakes nobody, or two that wait would wake each other without end.
    A change on a host keeps the target held, unless it is known to have `ended`.
    """
    run_id = work.action.run_id
    goes_on = rungs.is_under_way(work.incident, run_id)

    def drop(state: TargetState) -> bool:
        lease = state.lease
        kept = lease is not None and lease.phase == "between" and lease.run_id == run_id
        if lease is None or not (kept or held(state, attempt_id)):
            return False
        if lease.effect and lease.effect.may_be_running and not ended:
            lease.phase = "orphaned"
            return False
        lease.effect = None
        if goes_on:
            lease.phase, lease.command = "between", None
            lease.expires_at = expiry(work) + work.services.settings.healing.worker_wait
        else:
            state.lease = None
        return not goes_on

    if work.services.store.targets.change(work.target, drop) and wake:
        work.wakeups += wake_waiting(work.services, work.target, limit=2)


@contextmanager
def bounded(what: str, seconds: float, host: str | None = None) -> Iterator[None]:
    """A healer that hangs for good takes its process with it, which the pool replaces.

    Each call to a host has a time limit of its own, and shares its process with other hosts'.
    """

    def end() -> None:
        log.error("%s hangs; ending its worker process", what)
        os._exit(1)

    timer = threading.Timer(seconds, end)
    timer.daemon = True
    if host is None:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def renewed(work: Work, attempt_id: str, longest: float, *phases: str) -> Iterator[None]:
    done = threading.Event()
    every = work.services.settings.healing.lease.total_seconds() / 4

    def renew() -> None:
        while not done.wait(every):
            with suppress(*STORE_ERRORS):
                work.services.store.targets.renew(
                    work.target, attempt_id, list(phases), expiry(work)
                )

    threading.Thread(target=renew, daemon=True).start()
    try:
        with bounded(f"{work.target}: {work.action.type}", longest + PERSISTENCE, work.host):
            yield
    finally:
        done.set()
