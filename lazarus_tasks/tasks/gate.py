"""The first look at every message. Anyone who can write to the broker is only a reporter.

Each message is rebuilt from the little that Lazarus needs of it. So Flower never shows a sender's
text, and no header, callback or odd body reaches Celery's own code, where some end the worker.
"""

import binascii
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

import orjson
from celery.worker.consumer.consumer import Consumer
from kombu.transport import redis as kombu_redis
from kombu.utils.imports import symbol_by_name

from lazarus_tasks.model.base import ulid, utcnow
from lazarus_tasks.rules.timers import LONGEST_COUNTDOWN
from lazarus_tasks.stages import ingest
from lazarus_tasks.stages.base import log
from lazarus_tasks.store.connection import AWAY
from lazarus_tasks.store.neighbours import SHARED_QUEUE, is_foreign
from lazarus_tasks.store.presence import ANNOUNCE_EVERY
from lazarus_tasks.tasks.node import Node
from lazarus_tasks.tasks.queues import RESCUED

_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_ARGUMENTS = {"lazarus.sweep": 0, "lazarus.notify": 0}
_Consumer: Any = Consumer
_Channel: Any = kombu_redis.Channel
_Transport: Any = symbol_by_name("kombu.transport.redis:Transport")

# kombu makes its transport by name, so the worker leaves here what that needs to keep junk.
bury_junk: list[Callable[[str, Any], None]] = []


class Channel(_Channel):  # type: ignore[misc]
    def _brpop_read(self, **options: Any) -> Any:
        try:
            return super()._brpop_read(**options)
        except (ValueError, RecursionError) as error:
            raw = getattr(error, "doc", None) or getattr(error, "object", b"")
            for bury in bury_junk:
                bury("message: is not JSON", raw if isinstance(raw, str) else ascii(raw))
            return True


class Transport(_Transport):  # type: ignore[misc]
    Channel = Channel

    def _deliver(self, message: Any, queue: str) -> None:
        if queue == SHARED_QUEUE or queue.startswith("lazarus."):
            if problem := _envelope_problem(message):
                for bury in bury_junk:
                    bury(problem, message)
                return
            # Where a message returns to if this worker dies is not for its sender to say.
            message["properties"]["delivery_info"] = {"exchange": "", "routing_key": queue}
        super()._deliver(message, queue)


def _envelope_problem(message: Any) -> str | None:
    match message:
        case {"body": str(body), "properties": {"delivery_tag": str()} as properties}:
            encoding = properties.get("body_encoding")
            well_formed = isinstance(message.get("headers") or {}, dict)
            with suppress(ValueError):
                if well_formed and (
                    not encoding or (encoding == "base64" and binascii.a2b_base64(body))
                ):
                    return None
    return f"message: is no Celery message; {ingest.USAGE}"


class Gate(_Consumer):  # type: ignore[misc]
    """Celery's consumer, with a look at each message and a word on whether it is alive."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.node: Node = self.app.node
        self.roles: list[str] = self.app.roles
        self.wanted: list[str] = list(self.app.amqp.queues.consume_from)
        self.neighbour: str | None = None
        self._timer_entry: Any = None
        bury_junk[:] = [self._bury]
        with suppress(*AWAY):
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

        def on_message(message: Any) -> None:
            task = message.headers.get("task") or _protocol_one_task(message)
            if is_foreign(task) and message.delivery_info["routing_key"] == SHARED_QUEUE:
                self._yield_to_neighbour(message)
            elif problem := _rebuild(message, task, self.strategies):
                self._bury(problem, _body_text(message))
                message.ack()
            else:
                handle(message)

        return on_message

    def shutdown(self) -> None:
        with suppress(*AWAY):
            self._store.presence.leave(self.hostname)
        super().shutdown()

    def _announce(self) -> None:
        queues = [q for q in self.wanted if not (self.neighbour and q == SHARED_QUEUE)]
        facts = {"roles": self.roles, "queues": queues, "host": self.node.host}
        with suppress(*AWAY):
            self._store.presence.announce(self.hostname, facts | {"problem": self.neighbour})

    def _keep_house(self) -> None:
        with suppress(*AWAY):
            if SHARED_QUEUE in self.wanted:
                self._mind_neighbour(self._store.neighbours.problem())
            if self.neighbour:
                self._store.neighbours.rescue_reports(RESCUED)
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
        # Back to the end that it came from, so that the neighbour's tasks keep their order.
        message.channel.qos.restore_by_tag(message.delivery_tag)
        message.ack()
        self._mind_neighbour(self._store.neighbours.problem() or self.neighbour)
        self._announce()

    def _bury(self, why: str, raw: Any) -> None:
        with suppress(*AWAY):
            ingest.bury(self.node.services, [(ulid(), why, raw)])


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
        if len(args) != _ARGUMENTS.get(task, 1):
            return f"args: {task} is Lazarus's own, and takes only ids; {ingest.USAGE}"
    task_id = given_id if isinstance(given_id, str) and _ID.fullmatch(given_id) else ulid()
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
