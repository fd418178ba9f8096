"""The intake worker's thread that packs waiting reports into parcels, and wakes a task for each."""

import threading
import time
from collections.abc import Callable
from datetime import timedelta
from itertools import takewhile

from lazarus_tasks.model.enums import Priority
from lazarus_tasks.stages.base import Services, Wakeup, log
from lazarus_tasks.store import neighbours, parcels
from lazarus_tasks.store.connection import STORE_ERRORS
from lazarus_tasks.store.neighbours import INTAKE, SHARED_QUEUE, lists_of
from lazarus_tasks.store.presence import ANNOUNCE_EVERY
from lazarus_tasks.store.strays import Strays
from lazarus_tasks.tasks.retry import complain_rarely
from lazarus_tasks.watch import canary

# Redis can wait on one list at a time without popping. Those of kombu's priorities are polled.
_POLL, _WHILE_BUSY, _BLOCK = 0.25, 0.005, 3
_LOST = timedelta(seconds=10)


class Collector:
    def __init__(self, services: Services, publish: Callable[[list[Wakeup]], None]) -> None:
        self._store, self._publish = services.store, publish
        self._strays = Strays(self._store.redis)
        self._idle, self._arrived = threading.Event(), threading.Event()
        self._started, self._next_chores = time.monotonic(), 0.0
        self._neighbour: str | None = None
        self.problems: list[str] = []

    def start(self) -> None:
        threading.Thread(target=_forever, args=[self._turn], daemon=True).start()
        for queue in INTAKE:
            threading.Thread(target=_forever, args=[self._listen, queue], daemon=True).start()

    def _listen(self, queue: str) -> None:
        self._idle.wait()
        if queue not in self._queues():
            time.sleep(_POLL)
        elif self._store.parcels.wait_for(queue, _BLOCK):
            self._idle.clear()
            self._arrived.set()

    def _queues(self) -> list[str]:
        return [queue for queue in INTAKE if not (self._neighbour and queue == SHARED_QUEUE)]

    def _turn(self) -> None:
        self._arrived.clear()
        chores_are_due = time.monotonic() >= self._next_chores
        if chores_are_due:
            self._mind_neighbour(self._store.neighbours.problem())
        outcome, name = self._pack()
        if outcome == "packed":
            self._publish([_wakeup(name)])
        elif outcome == "empty":
            self._idle.set()
            self._arrived.wait(_POLL)
        else:
            time.sleep(_WHILE_BUSY)
        if chores_are_due:
            self._do_chores(worker_is_busy=outcome == "busy")

    def _pack(self) -> tuple[parcels.Packing, str]:
        lists = lists_of(self._queues())
        outcome, name = self._store.parcels.pack(lists)
        if outcome != "unclear":
            return outcome, name
        # Junk and protocol 1 are ours too, but only a closer look tells them from a neighbour's.
        oldest = self._store.neighbours.oldest(name)
        cleared = list(takewhile(lambda item: not neighbours.foreign_task(item), oldest))
        if not cleared:
            self._mind_neighbour(self._store.neighbours.problem())
        return self._store.parcels.pack(lists, cleared)

    def _mind_neighbour(self, problem: str | None) -> None:
        if problem and not self._neighbour:
            log.error("%s", problem)
        elif self._neighbour and not problem:
            log.info("The other Celery app has left; Lazarus reads the queue `celery` again")
        self._neighbour = problem

    def _do_chores(self, worker_is_busy: bool) -> None:
        store, age = self._store, time.monotonic() - self._started
        awaited = canary.is_awaited(store, age)
        self._next_chores = time.monotonic() + (_POLL if awaited else ANNOUNCE_EVERY)
        if self._neighbour:
            store.neighbours.rescue_reports()
        self.problems = list(filter(None, (self._neighbour, self._strays.problem())))
        self._publish([_wakeup(name) for name in store.parcels.overdue(_LOST)])
        if (awaited and not worker_is_busy) or store.presence.first_in("canary", canary.EVERY):
            self._publish([_wakeup(canary.NAME)])


def _wakeup(parcel: str) -> Wakeup:
    return Wakeup("ingest", parcel, Priority.CRITICAL, queue=parcels.QUEUE)


def _forever(step: Callable[..., None], *args: str) -> None:
    while True:
        try:
            step(*args)
        except STORE_ERRORS as error:
            complain_rarely(f"Redis is away or full, so reports stay queued: {error}")
            time.sleep(0.5)
        except Exception:
            log.exception("Collecting reports met an unexpected error")
            time.sleep(ANNOUNCE_EVERY)
