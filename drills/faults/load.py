"""Senders, outages and an operator, all of whom try again until they are acknowledged."""

import itertools
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any

import httpx
from kombu.exceptions import KombuError

from drills.faults import targets
from drills.faults.programs import STORE_ERRORS, until
from drills.faults.rig import Rig
from drills.faults.verdict import Verdict

_PATIENCE = 600


class Way(StrEnum):
    HTTP = "over HTTP"
    # On replicated stores, the first waits for a replica, and the second is Celery as it comes.
    TASK = "by send_task"
    PLAIN_TASK = "by a plain send_task"


@dataclass
class Send:
    """One request or message: `size` events that say `name`, or one piece of junk."""

    name: str
    size: int
    by_queue: bool
    junk: bool = False
    done: bool = False
    # Whether a replica, if there is one, has surely had it. If not, when the primary took it.
    confirmed: bool = False
    taken_at: float = 0

    def event_id(self, number: int = 0) -> str:
        return f"{self.name}-{self.size}-{number}"


class Load:
    def __init__(self, rig: Rig, seed: int, verdict: Verdict) -> None:
        self._rig, self._verdict, self._random = rig, verdict, random.Random(seed)
        self._numbers = itertools.count()
        self._chores = self._to_send()
        self._turn = threading.Lock()
        self.sends: list[Send] = []
        self.clock_error = timedelta(0)
        # Incidents, by what the operator did to their action.
        self.approved: set[str] = set()
        self.rejected: set[str] = set()

    @contextmanager
    def running(self) -> Iterator[None]:
        done = threading.Event()

        def repeat(chore: Callable[[], None], pause: float) -> None:
            while not done.wait(pause):
                with self._verdict.noting_errors():
                    chore()

        chores = [*[(self._send_next, 0.4)] * 3, *[(self._outage, 1.1)] * 2, (self._decide, 0.7)]
        threads = [threading.Thread(target=repeat, args=chore, daemon=True) for chore in chores]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            done.set()
        for thread in threads:
            thread.join()

    def name(self, kind: str) -> str:
        return f"{kind}-{next(self._numbers)}-x"

    def report_outage(
        self, target: str, kind: str = "service_down", way: Way | None = None
    ) -> None:
        self._rig.targets.knock_over(target)
        self._send(self.name("outage"), 1, way, component=target, type=kind)

    def push(self, queue: str, junk: Callable[[str], bytes]) -> None:
        """Once only, since nothing marks a second piece as a repeat."""
        send = Send(self.name("junk"), 1, True, junk=True)
        self._rig.redis.lpush(queue, junk(send.name))
        send.taken_at = time.monotonic()
        self.sends.append(send)

    def plain_sender_gets_through(self) -> bool:
        send = Send(self.name("error"), 1, True)
        event = {"message": send.name, "fingerprint": send.name, "component": "noise"}
        if taken := self._send_task(self._rig.plain_sender, [event]):
            self.sends.append(send)
        return taken

    def operate(self, path: str, **body: Any) -> httpx.Response:
        server = self._random.choice(self._rig.servers)
        return self._judged(self._rig.http.post(f"{server}/api/{path}", json=body or None))

    def _to_send(self) -> Iterator[tuple[str, int]]:
        """In 1, 2 and 4, so that a loss and a repeat cannot cancel out."""
        while True:
            name = self.name("error")
            yield from ((name, size) for size in (1, 2, 4))

    def _send_next(self) -> None:
        with self._turn:
            name, size = next(self._chores)
        self._send(
            name, size, None, component="noise", severity=("ERROR", "WARN", "INFO")[size % 3]
        )

    def _outage(self) -> None:
        target = self._random.choice([*targets.ORDINARY, targets.REJECTED])
        if target in (targets.WATCHED, targets.REMOTE_WATCHED) and self._random.random() < 0.7:
            return self._rig.targets.knock_over(target)
        for _ in range(self._random.choice((1, 1, 2))):
            self.report_outage(target)
        # One outage has one remedy, so it takes an operator's trial to contend for the lease.
        if target in (*targets.AUTOMATIC, *targets.REMOTE) and self._random.random() < 0.4:
            with suppress(httpx.TransportError):
                self.operate("trials", target=target)
        return None

    def answer_pages(self, names: list[str]) -> None:
        """An outage that has gone to a person takes no remedy until they act, so someone must."""
        paged = {"status": "ESCALATED", "pageSent": True, "target": {"$in": names}, "halts": []}
        with suppress(httpx.TransportError, *STORE_ERRORS):
            for lead in list(self._rig.db.incidents.find(paged, {"claim": 1, "target": 1})):
                again = lead["claim"] and lead["target"] != targets.REJECTED
                act = "retry" if again else "resolve"
                if self.operate(f"incidents/{lead['_id']}/{act}").is_success:
                    self._verdict.figures["pages that the operator answered"] += 1

    def _decide(self) -> None:
        self.answer_pages([*targets.ORDINARY, targets.REJECTED, *self._rig.targets.spares])
        waiting = {"live": True, "target": {"$in": [targets.APPROVED, targets.REJECTED]}}
        with suppress(httpx.TransportError, *STORE_ERRORS):
            for incident in list(self._rig.db.incidents.find(waiting, {"actions": 1})):
                action = incident["actions"][-1]
                if action["status"] != "AWAITING_APPROVAL":
                    continue
                if action["target"] == targets.APPROVED:
                    self.approved.add(incident["_id"])
                    self.operate(f"actions/{action['id']}/approve")
                elif self.operate(f"actions/{action['id']}/reject").is_success:
                    # After an earlier action has run, the ledger could not tell the two apart.
                    self.rejected |= {incident["_id"]} if len(incident["actions"]) == 1 else set()

    def _send(self, name: str, size: int, way: Way | None, **fields: str) -> None:
        """With a way given, it goes through the first server, as a load balancer would have it."""
        servers = self._rig.servers[:1] if way else self._rig.servers
        by_queue = way is not Way.HTTP if way else self._random.random() < 0.5
        ways = [way] if way else [Way.TASK, Way.PLAIN_TASK] if by_queue else [Way.HTTP]
        self.sends.append(send := Send(name, size, by_queue))
        at = (datetime.now(UTC) + self.clock_error).isoformat()
        event = {"message": name, "fingerprint": name, "timestamp": at, **fields}
        events = [event | {"id": send.event_id(number)} for number in range(size)]

        def is_taken() -> bool:
            chosen = self._random.choice(ways)
            if taken := self._try(chosen, self._random.choice(servers), events):
                send.taken_at = time.monotonic()
                send.confirmed |= chosen is not Way.PLAIN_TASK
            return taken

        # Some are sent twice anyway, as when an answer is lost.
        for _ in range(2 if self._random.random() < 0.2 else 1):
            if not until(is_taken, _PATIENCE, 0.5):
                self._verdict.broken(4, f"{name} was not taken in {_PATIENCE} s")
        send.done = True

    def _try(self, way: Way, server: str, events: list[dict[str, str]]) -> bool:
        rig = self._rig
        if way is Way.HTTP:
            return self._judged(rig.http.post(f"{server}/ingest", json=events)).status_code == 202
        return self._send_task(rig.sender if way is Way.TASK else rig.plain_sender, events)

    def _send_task(self, app: Any, events: list[dict[str, str]]) -> bool:
        # By a slow clock, this has expired before it is sent.
        expires = datetime.now(UTC) + self.clock_error + timedelta(hours=1)
        with suppress(KombuError, OSError):
            app.send_task("lazarus.ingest", [events], expires=expires, retry=False)
            return True
        return False

    def _judged(self, answer: httpx.Response) -> httpx.Response:
        if answer.status_code == 503 and "Retry-After" in answer.headers:
            self._verdict.figures["answers of 503 with Retry-After"] += 1
        elif answer.status_code not in (200, 202, 409):
            self._verdict.broken(4, f"{answer.url.path}: {answer.status_code} {answer.text[:200]}")
        return answer
