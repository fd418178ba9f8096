"""Work that waits for a host runs in threads of that host's own, and so delays no other's."""

import threading
import time
from collections.abc import Callable, Hashable

from lazarus_tasks.operate import inspection
from lazarus_tasks.stages.base import Services, log

_waiting: dict[str, dict[Hashable, Callable[[], None]]] = {}
_threads: dict[str, int] = {}
_lock = threading.Lock()


def host_for(services: Services, task: str, subject: str) -> str | None:
    """The host with a token that this task would call."""
    settings, name = services.settings, None
    if not settings.hosts:
        return None
    if task == "heal" and (incident := services.store.incidents.get(subject)):
        name = incident.target
    elif task == "inspect":
        name = inspection.subject(services, subject)
    elif task == "probe":
        name = subject
    return settings.token_host(settings.target(name))


def hand_over(host: str, key: Hashable, work: Callable[[], None], most: int) -> None:
    """Like the message that it came by, this is only a wake-up: the sweep repeats a lost one."""
    with _lock:
        _waiting.setdefault(host, {})[key] = work
        if _threads.get(host, 0) < most:
            threading.Thread(target=_work_off, args=[host], daemon=True).start()
            _threads[host] = _threads.get(host, 0) + 1


def finish(seconds: float) -> None:
    """Before the process ends."""
    with _lock:
        for waiting in _waiting.values():
            waiting.clear()
    deadline = time.monotonic() + seconds
    while any(_threads.copy().values()) and time.monotonic() < deadline:
        time.sleep(0.05)


def _work_off(host: str) -> None:
    while True:
        with _lock:
            if not (waiting := _waiting[host]):
                _threads[host] -= 1
                return
            work = waiting.pop(next(iter(waiting)))
        try:
            work()
        except Exception:
            log.exception("Work for the host %s met an unexpected error", host)
