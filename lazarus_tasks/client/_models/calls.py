"""The course of one call: which models it tries, when it waits, and when it gives up."""

import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._http import Server
from .errors import CONTEXT_LENGTH, error_type, retry_after
from .outage import Outage, Turn
from .routes import Routes

# Calls that Lazarus keeps calling healed must not hammer a model that keeps refusing them.
_MOST_TURNS = 12


class Wait(NamedTuple):
    on: "Future[Any]"
    seconds: float


class Failure(NamedTuple):
    model: str
    type: str
    error: Exception

    @property
    def fingerprint(self) -> str:
        return f"{self.type}:{self.model}"


@dataclass(frozen=True)
class Reporter:
    report: Callable[[Failure], str]
    recovered: Callable[[str], None]


class Calls:
    """Shared by all calls of one process. A burst of failures becomes one report."""

    def __init__(self, server: Server, target: str, reporter: Reporter) -> None:
        self._server, self._reporter, self._routes = server, reporter, Routes(server, target)
        self._lock = threading.Lock()
        self._outages: dict[tuple[str, bool], Outage] = {}
        self._reported: dict[str, set[str]] = {}

    def course(self, asked: str, patience: float) -> Generator[str | Wait, Exception | None, None]:
        """Yields a model to try, and is sent the error, if any. Or yields something to wait for."""
        call, turn, deadline = object(), Turn(), None
        outage: Outage | None = None
        try:
            for _ in range(_MOST_TURNS):
                started, tried, failures = time.monotonic(), [], []
                for model in self._routes.candidates(asked):
                    if (error := (yield model)) is None:
                        self._note_success(asked, model, turn)
                        return
                    tried.append(model)
                    if kind := error_type(error):
                        failures.append(Failure(model, kind, error))
                        self._routes.note_retry_after(model, retry_after(error) or 0)
                    elif model == asked:
                        raise error
                if not failures:
                    assert error
                    raise error
                failure, deadline = failures[0], deadline or time.monotonic() + patience
                if outage is None or outage.ended_at:
                    outage = self._outage(asked, failure, started, tried)
                next_turn = outage.join(call) if outage else Turn()
                turn.failure = failure.error
                turn.calls.discard(call)
                turn = next_turn
                if outage:
                    yield Wait(turn.refusal, max(deadline - time.monotonic(), 0))
                    done = turn.refusal.done()
                    if why := turn.refusal.result() if done else f"{patience:g}s have passed":
                        break
            else:
                why = f"it has failed {_MOST_TURNS} times"
            failure.error.add_note(f"Lazarus did not heal this call: {why}.")
            raise failure.error
        finally:
            turn.calls.discard(call)

    def _outage(
        self, asked: str, failure: Failure, started: float, tried: list[str]
    ) -> Outage | None:
        """None if the call began before a heal, and so should simply be tried again."""
        # A prompt that is too long is no fault of the model, so it waits apart.
        key = asked, failure.type == CONTEXT_LENGTH
        with self._lock:
            known = self._outages.get(key)
            if known and known.ended_at is None:
                return known
            if known and not known.unhealed and (known.ended_at or 0) > started:
                return None
            if self._routes.candidates(asked)[0] not in tried:
                return None
            outage = Outage(self._server, self._routes, asked, lambda: self._report(asked, failure))
            outage.start()
            self._outages[key] = outage
            return outage

    def _report(self, asked: str, failure: Failure) -> str:
        # That another prompt fits says nothing about this one.
        if failure.type != CONTEXT_LENGTH:
            self._reported.setdefault(asked, set()).add(failure.fingerprint)
        return self._reporter.report(failure)

    def _note_success(self, asked: str, model: str, turn: Turn) -> None:
        turn.answered_by.append(model)
        if asked not in self._reported:
            return
        with self._lock:
            outages = [outage for (name, _), outage in self._outages.items() if name == asked]
            if any(outage.ended_at is None for outage in outages):
                return
            fingerprints = self._reported.pop(asked, set())
        # An incident that Lazarus gave up on would otherwise stand in the way of the next heal.
        if any(outage.unhealed for outage in outages):
            for fingerprint in fingerprints:
                self._reporter.recovered(fingerprint)
