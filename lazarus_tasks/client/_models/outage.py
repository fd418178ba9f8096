"""The calls that wait because one model fails, and the thread that speaks for them."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any
from urllib.parse import quote

from .._encode import encode, headline
from .._http import Server
from .._outcome import Outcome
from .routes import Routes

_POLL = 0.1
# An error that the pipeline has not taken up by then is ignored, or stuck.
_UNHEARD = 30.0
# A directive is answered this long before it expires, even if calls are still running.
_MARGIN = 3.0


class Turn:
    """One more try for the calls that joined it. `refusal` is None, or why they must give up."""

    def __init__(self) -> None:
        self.refusal: Future[str | None] = Future()
        # It is shared, so one cancelled call must not cancel it.
        self.refusal.set_running_or_notify_cancel()
        self.calls: set[object] = set()
        self.answered_by: list[str] = []
        self.failure: BaseException | None = None


class Outage:
    def __init__(self, server: Server, routes: Routes, asked: str, report: Callable[[], str]):
        self._server, self._routes, self.asked, self._report = server, routes, asked, report
        self._model = routes.model_for(asked)
        self._lock = threading.Lock()
        self._next = Turn()
        self.ended_at: float | None = None
        self.unhealed = False

    def start(self) -> None:
        # No daemon: a script that ends with its call must still give Lazarus the answer.
        threading.Thread(target=self._run, name="lazarus-outage", daemon=False).start()

    def join(self, call: object) -> Turn:
        with self._lock:
            self._next.calls.add(call)
            return self._next

    def _run(self) -> None:
        refusal: str | None = "the Lazarus client failed"
        try:
            refusal = self._follow()
        finally:
            self.unhealed, self.ended_at = refusal is not None, time.monotonic()
            self._next.refusal.set_result(refusal)

    def _follow(self) -> str | None:
        if problem := self._routes.refresh():
            return f"Lazarus cannot be asked ({problem})"
        # Another process has had this outage healed already.
        if self._has_moved():
            return None
        error_id, reported = self._report(), time.monotonic()
        while self._next.calls or threading.main_thread().is_alive():
            outcome = Outcome.of(self._server, error_id)
            if outcome.state == "pending" and time.monotonic() - reported > _UNHEARD:
                return f"Lazarus has not taken up the report in {_UNHEARD:g}s"
            if outcome.directive and self._obey(outcome.directive):
                return None
            if not outcome.is_open:
                self._routes.refresh()
                return None if outcome.healed else outcome.message
            time.sleep(_POLL)
        return "the program is ending"

    def _has_moved(self) -> bool:
        before, self._model = self._model, self._routes.model_for(self.asked)
        return self._model != before

    def _obey(self, directive: dict[str, Any]) -> bool:
        """True once the waiting calls have been answered by a model."""
        name = directive["name"]
        if name == "TASK_RETRY":
            answer = self._retry(time.monotonic() + directive["seconds"] - _MARGIN)
        elif name == "MODEL_FALLBACK" and "avoid" in directive["arguments"]:
            answer = {"success": True, "message": f"calls go to {directive['arguments']['to']}"}
        else:
            answer = _failed(f"a wrapped client cannot do {name}; declare `wrapped: true`", True)
        if answer:
            # Another process may answer first, which is as good.
            self._server.ask("POST", f"/directives/{quote(directive['id'])}", encode(answer))
        return name == "TASK_RETRY" and answer is not None and answer["success"] is True

    def _retry(self, deadline: float) -> dict[str, Any] | None:
        """None if no call of this process can tell."""
        self._routes.refresh()
        moved, wait = self._has_moved(), self._routes.wait_before(self.asked)
        if time.monotonic() + wait > deadline:
            return _failed(f"{self._model} asks for a wait of {wait:.0f}s", True)
        while self._next.calls and self._routes.wait_before(self.asked) > 0:
            time.sleep(_POLL)
        with self._lock:
            turn, self._next = self._next, Turn()
        turn.refusal.set_result(None)
        while turn.calls and not turn.failure and time.monotonic() < deadline:
            time.sleep(_POLL / 5)
        if turn.failure:
            # A fallback that fails at once gives way to the next. A last model gets more tries.
            return _failed(headline(turn.failure), moved)
        if not turn.answered_by:
            return None
        models = ", ".join(sorted(set(turn.answered_by)))
        return {"success": True, "message": f"{models} answered {len(turn.answered_by)} calls"}


def _failed(why: str, next_rung: bool) -> dict[str, Any]:
    return {"success": False, "error": why, "escalate": next_rung}
