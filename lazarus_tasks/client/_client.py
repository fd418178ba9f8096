"""What an application calls."""

import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Self, TypeVar, cast

from ._directives import Handler, Listener
from ._encode import as_text, encode, headline, plain, trace
from ._http import Server, log
from ._models.calls import Calls, Failure, Reporter
from ._models.errors import retry_after
from ._outcome import Outcome
from ._sender import EXIT_WAIT, Sender
from ._spool import Spool, folder_for

Sdk = TypeVar("Sdk")


@contextmanager
def _never_raising() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        with suppress(Exception):
            log.warning("Could not report to Lazarus: %r", error)


class Client:
    """Reports in the background. Only `wrap` raises; only `outcome`, `flush` and `close` wait."""

    def __init__(
        self,
        component: str,
        *,
        url: str | None = None,
        token: str | None = None,
        instance: str | None = None,
        environment: str | None = None,
        spool_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        address = url or os.environ.get("LAZARUS_URL") or "http://localhost:7734"
        secret = os.environ.get("LAZARUS_INGEST_TOKEN", "") if token is None else token
        self._server = Server(address.strip().rstrip("/"), secret.strip())
        self._spool = Spool(folder_for(spool_dir, self._server.url))
        self._identity = {
            "component": component,
            "instance": socket.gethostname() if instance is None else instance,
            "environment": environment or os.environ.get("LAZARUS_ENVIRONMENT"),
        }
        self._model_calls: dict[int, Calls] = {}
        # Started now, to send what an earlier process left in the spool.
        self._senders = {os.getpid(): Sender(self._server, self._spool)}

    @property
    def dropped(self) -> int:
        """Reports from this process that were refused as invalid, or that found no room."""
        return self._sender().dropped

    def report(
        self,
        error: BaseException | str,
        *,
        message: str | None = None,
        type: str | None = None,
        severity: str | None = None,
        component: str | None = None,
        context: Mapping[str, object] | None = None,
        fingerprint: str | None = None,
        correlation_id: str | None = None,
    ) -> str:
        """Queue an event and return its id. `message` says what was being done."""
        event_id = uuid.uuid4().hex
        with _never_raising():
            said = headline(error) if isinstance(error, BaseException) else as_text(error)
            if isinstance(error, BaseException) and (seconds := retry_after(error)):
                context = {"retryAfter": seconds, **plain(context or {})}
            event = {
                **self._from(component),
                "id": event_id,
                "message": f"{message}: {said}" if message and message not in said else said,
                "stackTrace": trace(error) if isinstance(error, BaseException) else None,
                "type": type,
                "severity": severity,
                "context": context,
                "fingerprint": fingerprint,
                "correlationId": correlation_id,
            }
            self._sender().add_event(encode(event))
        return event_id

    def heartbeat(self, *, every: float | None = None, component: str | None = None) -> None:
        """Say that the component is alive: now and, with `every` seconds, until `close`."""
        self._signal("HEARTBEAT", component, None)
        if every is not None:

            def beat() -> None:
                while not self._sender().stopping.wait(max(every, 0.1)):
                    self._signal("HEARTBEAT", component, None)

            with _never_raising():
                _background("lazarus-heartbeat", beat)

    def agent_success(self, agent: str, *, task_id: str | None = None) -> None:
        """Say that an agent finished a task, so that a contradicting error stands out."""
        self._signal("AGENT_SUCCESS", None, {"agentName": agent, "taskId": task_id})

    def listen(self, handlers: Mapping[str, Handler], targets: Sequence[str] | str = ()) -> None:
        """Carry out directives for these targets (by default the component), until `close`."""
        with _never_raising():
            wanted = targets or str(self._identity["component"])
            names = [wanted] if isinstance(wanted, str) else list(wanted)
            listener = Listener(self._server, handlers, names, self._sender().stopping)
            _background("lazarus-listener", listener.run)

    def outcome(self, error_id: str, timeout: float = 120) -> Outcome:
        """Wait until the error that `report` named is healed, or Lazarus can do no more."""
        deadline = time.monotonic() + timeout
        while (outcome := Outcome.of(self._server, error_id)).is_open:
            if time.monotonic() >= deadline:
                break
            time.sleep(0.25)
        return outcome

    def wrap(
        self, sdk: Sdk, *, clients: Mapping[str, Sdk] | None = None, patience: float = 120
    ) -> Sdk:
        """A copy of an `openai` or `anthropic` client whose failed calls wait to be healed.

        `clients` serve the models that need another address or key. A call that is not healed
        within `patience` seconds raises the SDK's own error, with a note that says why.
        """
        from ._models import sdk as sdks  # imports asyncio, which is slow

        return cast(
            Sdk, sdks.wrap(sdk, clients or {}, lambda model: self._calls().course(model, patience))
        )

    def flush(self, timeout: float = EXIT_WAIT) -> bool:
        """Wait until Lazarus has answered for every report so far. False if it has not."""
        with _never_raising():
            return self._sender().flush(timeout)
        return False

    def close(self, timeout: float = EXIT_WAIT) -> None:
        """Flush, spool the rest and stop the threads. The process does this when it exits."""
        with _never_raising():
            if sender := self._senders.get(os.getpid()):
                sender.close(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _from(self, component: str | None) -> dict[str, object]:
        other = {"component": component} if component else {}
        return {**self._identity, **other, "occurredAt": time.time()}

    def _signal(self, kind: str, component: str | None, context: object) -> None:
        with _never_raising():
            signal = {**self._from(component), "type": kind, "context": context}
            self._sender().add_signal(encode(signal))

    def _calls(self) -> Calls:
        def report(failure: Failure) -> str:
            context, hint = {"model": failure.model}, failure.fingerprint
            return self.report(failure.error, type=failure.type, context=context, fingerprint=hint)

        def recovered(fingerprint: str) -> None:
            signal = {**self._from(None), "type": "RECOVERED", "fingerprint": fingerprint}
            self._sender().add_signal(encode(signal))

        pid, target = os.getpid(), str(self._identity["component"])
        return self._model_calls.get(pid) or self._model_calls.setdefault(
            pid, Calls(self._server, target, Reporter(report, recovered))
        )

    def _sender(self) -> Sender:
        # Looked up by pid, since servers such as uWSGI fork without running Python's fork hooks.
        pid = os.getpid()
        return self._senders.get(pid) or self._senders.setdefault(
            pid, Sender(self._server, self._spool)
        )


def _background(name: str, work: Callable[[], None]) -> None:
    threading.Thread(target=work, name=name, daemon=True).start()
