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
from functools import partial
from typing import Any

import orjson
from celery.exceptions import CPendingDeprecationWarning
from celery.worker.consumer.consumer import Consumer
from celery.worker.state import maybe_shutdown
from redis import ResponseError

from lazarus_tasks.model.base import ulid, utcnow
from lazarus_tasks.outage.timers import LONGEST_COUNTDOWN
from lazarus_tasks.sources.celery_calls import USAGE
from lazarus_tasks.stages import ingest
from lazarus_tasks.store.connection import STORE_ERRORS
from lazarus_tasks.store.neighbours import INTAKE
from lazarus_tasks.store.presence import ANNOUNCE_EVERY
from lazarus_tasks.tasks.collector import Collector
from lazarus_tasks.tasks.node import Node
from lazarus_tasks.tasks.publish import publish
from lazarus_tasks.tasks.retry import complain_rarely, retry_until_stored
from lazarus_tasks.tasks.transport import ROUNDS, bury_junk
from lazarus_tasks.watch.watchdog import Watchdog

_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
# Such as `db.service` or `web/10.0.0.7:80`. Only a declared one is ever probed.
_TARGET = re.compile(r".{1,1000}")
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
        self._timer_entry: Any = None
        # A deployment may run no HTTP server, which otherwise would miss the scheduler.
        self._deputy = Watchdog(self.node.services, deputy=True)
        self._events_due = 0.0
        # A page of advice at each lost connection, about a setting that the app has chosen.
        warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)
        bury_junk[:] = [self._bury]
        self._collector = Collector(self.node.services, partial(publish, self.app))
        if "intake" in self.roles:
            self.wanted += INTAKE
            self._collector.start()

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
            if problem := _rebuild(message, self.strategies):
                self._refuse(message, problem)
            else:
                handle(message)

        return on_message

    def on_send_event_buffered(self) -> None:
        if (now := time.monotonic()) >= self._events_due:
            self._events_due = now + _EVENTS_WAIT
            self.timer.call_after(_EVENTS_WAIT, self._flush_events)

    def on_decode_error(self, message: Any, exc: Exception) -> None:
        self._refuse(message, f"body: cannot be unpacked; {USAGE}")

    def ensure_connected(self, conn: Any) -> Any:
        """Celery's own pauses grow to 30 s, which would outlast the outage by as much."""
        return conn.ensure_connection(
            lambda error, _: complain_rarely(f"Redis is away, so work waits: {error}"),
            interval_start=1,
            interval_step=0,
            interval_max=1,
            callback=maybe_shutdown,
        )

    def on_connection_error_after_connected(self, exc: Exception) -> None:
        """A Redis that refuses writes takes connections at once, so Celery's own would spin."""
        super().on_connection_error_after_connected(exc)
        if isinstance(exc, ResponseError):
            # Celery logs only `auth:` and the error's name, which redaction takes for a secret.
            complain_rarely(f"Redis refuses this worker, so work waits: {exc}")
            time.sleep(0.5)

    def shutdown(self) -> None:
        with suppress(*STORE_ERRORS):
            self._store.presence.leave(self.hostname)
        super().shutdown()

    def _announce(self) -> None:
        facts = {"roles": self.roles, "queues": self.wanted, "host": self.node.host}
        problem = " ".join(self._collector.problems) or None
        self.node.announce(self.hostname, facts | {"problem": problem})

    def _keep_house(self) -> None:
        self._announce()
        if "pipeline" in self.roles:
            self._deputy.look()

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


def _rebuild(message: Any, known: dict[str, Any]) -> str | None:
    """Returns what is wrong with the message, if it cannot be used."""
    task = message.headers.get("task")
    if not isinstance(task, str) or not task.startswith("lazarus.") or task not in known:
        return f"task: {str(task)[:80]!r} is not a task of Lazarus; {USAGE}"
    if message.errors or message.content_type != "application/json":
        return f"body: is {str(message.content_type)[:80]}, or cannot be unpacked; {USAGE}"
    given_id, eta = message.headers.get("id"), _countdown(message.headers.get("eta"))
    args = _ids_in(message, _TARGET if task == "lazarus.probe" else _ID)
    if len(args) != (0 if task in ROUNDS else 1):
        return f"args: on this queue, {task} is Lazarus's own, and takes only ids; {USAGE}"
    usable = isinstance(given_id, str) and _ID.fullmatch(given_id)
    task_id = given_id if usable else _name_of(message)
    message.headers = {
        "task": task,
        "id": task_id,
        "argsrepr": repr([arg if _ID.fullmatch(arg) else "…" for arg in args]),
        "kwargsrepr": "{}",
        "eta": eta,
    }
    message.body = orjson.dumps([args, {}, {}]).decode()
    message.content_encoding, message.properties = "utf-8", {}
    return None


def _ids_in(message: Any, shape: re.Pattern[str]) -> list[str]:
    with suppress(ValueError):
        match orjson.loads(message.body):
            case [list(args), *_] if all(isinstance(a, str) and shape.fullmatch(a) for a in args):
                return args
    return ["", ""]


def _countdown(eta: Any) -> str | None:
    with suppress(ValueError, TypeError, OverflowError):
        if datetime.fromisoformat(eta) - utcnow() <= 2 * LONGEST_COUNTDOWN:
            return str(eta)
    return None
