"""Which model a call goes to. Lazarus decides, and each process keeps a copy of the decision."""

import math
import threading
import time
from typing import NamedTuple
from urllib.parse import urlencode

from .._http import Server

# How soon a rollback, or a fallback that another process caused, is noticed.
_FRESH_FOR = 5.0


class _Fallback(NamedTuple):
    avoid: tuple[str, ...] = ()
    use: str | None = None
    until: float = 0.0


class Routes:
    def __init__(self, server: Server, target: str) -> None:
        self._server, self._path = server, "/fallback?" + urlencode({"target": target})
        self._fallback, self._asked_at = _Fallback(), 0.0
        self._not_before: dict[str, float] = {}

    def model_for(self, asked: str) -> str:
        avoid, use, until = self._fallback
        if not use or asked not in avoid or time.monotonic() >= until:
            return asked
        if time.monotonic() - self._asked_at > _FRESH_FOR:
            self._asked_at = time.monotonic()
            threading.Thread(target=self.refresh, name="lazarus-fallback", daemon=True).start()
        return use

    def candidates(self, asked: str) -> list[str]:
        """The model that was asked for comes last: a failing fallback must not hide its return."""
        models = list(dict.fromkeys((self.model_for(asked), asked)))
        return [model for model in models if self._wait_for(model) <= 0] or models[:1]

    def note_retry_after(self, model: str, seconds: float) -> None:
        self._not_before[model] = time.monotonic() + seconds

    def wait_before(self, asked: str) -> float:
        return min(self._wait_for(model) for model in (self.model_for(asked), asked))

    def refresh(self) -> str | None:
        """Returns what went wrong."""
        reply = self._server.ask("GET", self._path)
        if not reply.ok:
            return reply.problem
        self._asked_at, answer = time.monotonic(), reply.body
        until = self._asked_at + (answer.get("seconds") or math.inf)
        self._fallback = _Fallback(tuple(answer.get("avoid", ())), answer.get("use"), until)
        return None

    def _wait_for(self, model: str) -> float:
        return self._not_before.get(model, 0) - time.monotonic()
