"""The ways in which a program reports. None of them gives a type."""

import json
import logging
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

NAME = Path.cwd().name
LOG = Path(f"{NAME}.log")
_LAST = Path("last-report")


class Log:
    def __init__(self, addresses: dict[str, str]) -> None:
        logging.basicConfig(filename=LOG, format="%(asctime)s %(levelname)s %(message)s")

    def report(self, error: BaseException | str, **context: str) -> None:
        end = LOG.stat().st_size
        if isinstance(error, str):
            logging.error(error)
        else:
            logging.error("The request failed", exc_info=error)
        _LAST.write_bytes(LOG.read_bytes()[end:])

    def send_again(self, same_id: bool) -> None:
        with LOG.open("ab") as log:
            log.write(_LAST.read_bytes())

    def flush(self) -> None:
        pass


class Sentry:
    def __init__(self, addresses: dict[str, str]) -> None:
        import sentry_sdk

        def keep(event: Any, hint: object) -> Any:
            _LAST.write_text(json.dumps(event))
            return event

        dsn = f"{addresses['url'].replace('://', '://key@')}/as/{NAME}/1"
        sentry_sdk.init(dsn, auto_enabling_integrations=False, release="1", before_send=keep)
        self._sdk = sentry_sdk

    def report(self, error: BaseException | str, **context: str) -> None:
        if isinstance(error, str):
            self._sdk.capture_message(error, "error", tags=context)
        else:
            self._sdk.capture_exception(error, tags=context)

    def send_again(self, same_id: bool) -> None:
        from sentry_sdk.envelope import Envelope

        event, envelope = _last(None if same_id else "event_id"), Envelope()
        envelope.add_event(event)
        transport = self._sdk.get_client().transport
        assert transport
        transport.capture_envelope(envelope)

    def flush(self) -> None:
        with suppress(Exception):
            self._sdk.flush(2)


class SendTask:
    def __init__(self, addresses: dict[str, str]) -> None:
        from celery import Celery

        self._celery = Celery(set_as_current=False)
        self._celery.conf.broker_write_url = addresses["broker"]
        self._celery.connection_for_write().connect()

    def report(self, error: BaseException | str, **context: str) -> None:
        said = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
        event = {"id": uuid.uuid4().hex, "component": NAME, "message": said, "context": context}
        _LAST.write_text(json.dumps(event | {"occurredAt": time.time()}))
        self.send_again(same_id=True)

    def send_again(self, same_id: bool) -> None:
        self._celery.send_task("lazarus.ingest", args=[_last(None if same_id else "id")])

    def flush(self) -> None:
        pass


def _last(new_id: str | None) -> Any:
    return json.loads(_LAST.read_text()) | ({new_id: uuid.uuid4().hex} if new_id else {})


Reporter = Log | Sentry | SendTask
WAYS: dict[str, type[Reporter]] = {"log": Log, "sentry": Sentry, "send_task": SendTask}
