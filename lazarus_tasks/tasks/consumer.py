"""The first look at every message. Anyone who can write to the broker is only a reporter.

Each message is rebuilt from the little that Lazarus needs of it. So Flower never shows a sender's
text, and no header, callback or odd body reaches Celery's own code, where some end the worker.
"""

import hashlib
import re
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

import orjson
from celery.exceptions import CPendingDeprecationWarning
from celery.worker.consumer.consumer import Consumer
from celery.worker.state import maybe_shutdown

from lazarus_tasks.model.base import ulid, utcnow
from lazarus_tasks.outage.timers import LONGEST_COUNTDOWN
from lazarus_tasks.stages import ingest
from lazarus_tasks.stages.base import log
from lazarus_tasks.store.connection import STORE_ERRORS
from lazarus_tasks.store.neighbours import RESCUED, SHARED_QUEUE, is_foreign
from lazarus_tasks.store.presence import ANNOUNCE_EVERY
from lazarus_tasks.tasks.node import Node
from lazarus_tasks.tasks.retry import complain_rarely, retry_until_stored
from lazarus_tasks.tasks.transport import ROUNDS, bury_junk
from lazarus_tasks.watch.watchdog import Watchdog

_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_MOST_RETURNS = 3
# Flower hears of tasks this much later, and of many at once.
_EVENTS_WAIT, _EVENTS_AT_ONCE = 0.1, 300
_Consumer: Any = Consumer


class IntakeConsumer(_Consumer):  # type: ignore[misc]
    """Celery's consumer, with a look at each message and a word on whether it is alive."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.node: Node = self.app.node
        self.roles: list[str] = self.app.roles
        self.wanted: list[str] = list(self.app.amqp.queues.consume_from)
        self.neighbour: str | None = None
        self._timer_entry: Any = None
        # A deployment may run no HTTP server, which otherwise would miss the scheduler.
        self._deputy = Watchdog(self.node.services, deputy=True)
        self._events_due = 0.0
        # A page of advice at each lost connection, about a setting that the app has chosen.
        warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)
        bury_junk[:] = [self._bury]
        with suppress(*STORE_ERRORS):
            if SHARED_QUEUE in self.wanted and (problem := self._store.neighbours.problem()):
                self.neighbour = problem
                self.app.amqp.queues.deselect(SHARED_QUEUE)
                log.error("%s", problem)

    @property
    def _store(self) -> Any:
        return self.node.services.store

    def create_task_handler(self, *args: Any, **kwargs: Any) -> Callable[[Any], None]:
        """Called at each start and reconnection, both of which clear the timers."""
        handle = super().create_task_handler(*args, **kwargs)
        if self._timer_entry:
            self._timer_entry.cancel()
        self._timer_entry = self.timer.call_repeatedly(ANNOUNCE_EVERY, self._keep_house)
        self._announce()
        self.event_dispatcher.buffer_limit = _EVENTS_AT_ONCE

        def on_message(message: Any) -> None:
            task = message.headers.get("task") or _protocol_one_task(message)
            if is_foreign(task) and message.delivery_info["routing_key"] == SHARED_QUEUE:
                self._yield_to_neighbour(message)
            elif problem := self._crash_loop(message) or _rebuild(message, task, self.strategies):
                self._refuse(message, problem)
            else:
                handle(message)

        return on_message

    def on_send_event_buffered(self) -> None:
        if (now := time.monotonic()) >= self._events_due:
            self._events_due = now + _EVENTS_WAIT
            self.timer.call_after(_EVENTS_WAIT, self._flush_events)

    def on_decode_error(self, message: Any, exc: Exception) -> None:
        self._refuse(message, f"body: cannot be unpacked; {ingest.USAGE}")

    def ensure_connected(self, conn: Any) -> Any:
        """Celery's own pauses grow to 30 s, which would outlast the outage by as much."""
        return conn.ensure_connection(
            lambda error, _: complain_rarely(f"Redis is away, so work waits: {error}"),
            interval_start=1,
            interval_step=0,
            interval_max=1,
            callback=maybe_shutdown,
        )

    def shutdown(self) -> None:
        with suppress(*STORE_ERRORS):
            self._store.presence.leave(self.hostname)
        super().shutdown()

    def _announce(self) -> None:
        queues = [q for q in self.wanted if not (self.neighbour and q == SHARED_QUEUE)]
        facts = {"roles": self.roles, "queues": queues, "host": self.node.host}
        self.node.announce(self.hostname, facts | {"problem": self.neighbour})

    def _keep_house(self) -> None:
        with suppress(*STORE_ERRORS):
            if SHARED_QUEUE in self.wanted:
                self._mind_neighbour(self._store.neighbours.problem())
            if self.neighbour:
                self._store.neighbours.rescue_reports(RESCUED)
            if "pipeline" in self.roles:
                self._deputy.look()
        self._announce()

    def _mind_neighbour(self, problem: str | None) -> None:
        if problem and not self.neighbour:
            log.error("%s", problem)
            self.cancel_task_queue(SHARED_QUEUE)
        elif self.neighbour and not problem:
            log.info("The other Celery app has left; Lazarus reads the queue `celery` again")
            self.add_task_queue(SHARED_QUEUE)
        self.neighbour = problem

    def _yield_to_neighbour(self, message: Any) -> None:
        message.channel.qos.hand_back(message.delivery_tag)
        self._mind_neighbour(self._store.neighbours.problem() or self.neighbour)
        self._announce()

    def _crash_loop(self, message: Any) -> str | None:
        """A worker that is stopped hands its messages back too, so a few returns prove nothing."""
        if message.headers.get("redelivered") and message.headers.get("task") == "lazarus.ingest":
            with suppress(*STORE_ERRORS):
                if self._store.presence.count_return(_name_of(message)) > _MOST_RETURNS:
                    return "message: each worker that took it died or hung; see Lazarus's log"
        return None

    def _refuse(self, message: Any, why: str) -> None:
        if self._bury(why, _body_text(message), _name_of(message)):
            message.ack()

    def _bury(self, why: str, raw: Any, origin: str = "") -> bool:
        letter = (origin or ulid(), why, raw)
        with suppress(*STORE_ERRORS):
            retry_until_stored(lambda: ingest.dead_letter(self.node.services, [letter]))
            return True
        return False


def _name_of(message: Any) -> str:
    """The same at each delivery."""
    text = f"{message.delivery_tag} {_body_text(message)}"
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).hexdigest()


def _body_text(message: Any) -> str:
    body = message.body
    return body if isinstance(body, str) else bytes(body or b"").decode(errors="replace")


def _protocol_one_task(message: Any) -> Any:
    with suppress(ValueError, TypeError, KeyError):
        return orjson.loads(message.body)["task"]
    return None


def _rebuild(message: Any, task: Any, known: dict[str, Any]) -> str | None:
    """Returns what is wrong with the message, if it cannot be used."""
    if not isinstance(task, str) or not task.startswith("lazarus.") or task not in known:
        return f"task: {str(task)[:80]!r} is not a task of Lazarus; {ingest.USAGE}"
    if message.errors or message.content_type != "application/json":
        return f"body: is {str(message.content_type)[:80]}, or cannot be unpacked; {ingest.USAGE}"
    given_id, eta = message.headers.get("id"), None
    if task == "lazarus.ingest":
        # As one string, which no hook of the JSON decoder looks into.
        args = [_body_text(message)]
        shown = f"({len(args[0]):,} characters of reports)"
    else:
        args, eta = _ids_in(message), _countdown(message.headers.get("eta"))
        shown = repr(args)
        if len(args) != (0 if task in ROUNDS else 1):
            return f"args: {task} is Lazarus's own, and takes only ids; {ingest.USAGE}"
    usable = isinstance(given_id, str) and _ID.fullmatch(given_id)
    task_id = given_id if usable else _name_of(message)
    message.headers = {
        "task": task,
        "id": task_id,
        "argsrepr": shown,
        "kwargsrepr": "{}",
        "eta": eta,
    }
    message.body = orjson.dumps([args, {}, {}]).decode()
    message.content_encoding, message.properties = "utf-8", {}
    return None


def _ids_in(message: Any) -> list[str]:
    with suppress(ValueError):
        match orjson.loads(message.body):
            case [list(args), *_] if all(isinstance(a, str) and _ID.fullmatch(a) for a in args):
                return args
    return ["", ""]


def _countdown(eta: Any) -> str | None:
    with suppress(ValueError, TypeError, OverflowError):
        if datetime.fromisoformat(eta) - utcnow() <= 2 * LONGEST_COUNTDOWN:
            return str(eta)
    return None
