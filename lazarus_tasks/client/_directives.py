"""Remedies that only the application can carry out: fetch them, run them, say how they went."""

import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from ._encode import encode, headline
from ._http import Server, log

_WAIT = 25
_MAX_RUNNING = 16
_MAX_PAUSE = 5.0


@dataclass(frozen=True)
class Directive:
    id: str
    target: str
    name: str
    arguments: dict[str, Any]


Handler = Callable[[Directive], object]


class Listener:
    def __init__(
        self,
        server: Server,
        handlers: Mapping[str, Handler],
        targets: Sequence[str],
        stop: threading.Event,
    ) -> None:
        import asyncio  # slow to import, and most applications never listen

        self._server, self._stop = server, stop
        self._handlers = {name.upper(): handler for name, handler in handlers.items()}
        self._path = "/directives?" + urlencode({"target": targets, "wait": _WAIT}, doseq=True)
        self._slots = threading.Semaphore(_MAX_RUNNING)
        self._loop: asyncio.AbstractEventLoop | None = None
        with suppress(RuntimeError):
            self._loop = asyncio.get_running_loop()

    def run(self) -> None:
        pause = 0.0
        while not self._stop.wait(pause):
            started = time.monotonic()
            reply = self._server.ask("GET", self._path, timeout=_WAIT + 10)
            items = reply.body.get("items")
            if not reply.ok or not isinstance(items, list):
                if pause < 0.5:
                    log.warning("Cannot fetch directives from Lazarus (%s)", reply.problem)
                pause = min(max(pause * 2, 0.5), _MAX_PAUSE)
                continue
            # A server that is shutting down answers at once; do not spin on it.
            pause = 0.25 if not items and time.monotonic() - started < 1 else 0
            for item in items:
                try:
                    self._start(item)
                except Exception as error:
                    log.warning("Could not start a directive from Lazarus: %r", error)

    def _start(self, item: dict[str, Any]) -> None:
        directive = Directive(item["id"], item["target"], item["name"], item.get("arguments") or {})
        if self._stop.is_set():
            self._answer(directive, _failure("the application has stopped listening"))
        elif directive.name.upper() not in self._handlers:
            self._answer(
                directive, _failure(f"the application has no handler for {directive.name}")
            )
        elif not self._slots.acquire(blocking=False):
            self._answer(
                directive, _failure(f"{_MAX_RUNNING} earlier directives are still running")
            )
        else:
            name = "lazarus-directive"
            threading.Thread(
                target=self._carry_out, args=[directive], name=name, daemon=True
            ).start()

    def _carry_out(self, directive: Directive) -> None:
        try:
            result = self._handlers[directive.name.upper()](directive)
            answer = _outcome(self._await(result) if inspect.isawaitable(result) else result)
        except BaseException as error:  # a cancelled or exiting handler has failed too
            answer = _failure(headline(error))
        finally:
            self._slots.release()
        self._answer(directive, answer)

    def _await(self, result: Awaitable[object]) -> object:
        import asyncio

        async def finish() -> object:
            return await result

        if self._loop is None:
            return asyncio.run(finish())
        return asyncio.run_coroutine_threadsafe(finish(), self._loop).result()

    def _answer(self, directive: Directive, answer: dict[str, object]) -> None:
        path = f"/directives/{quote(directive.id, safe='')}"
        for pause in (0, 0.5, 1, 2, 4, 8):
            time.sleep(pause)
            reply = self._server.ask("POST", path, encode(answer))
            if 0 < reply.status < 500:
                break
        if not reply.ok:
            log.warning("Lazarus did not take the answer to %s (%s)", directive.name, reply.problem)


def _failure(why: str) -> dict[str, object]:
    return {"success": False, "error": why}


def _outcome(result: object) -> dict[str, object]:
    if result is False:
        return _failure("the handler returned False")
    return {
        "success": True,
        "message": result if isinstance(result, str) else None,
        "metadata": result if isinstance(result, Mapping) else None,
    }
