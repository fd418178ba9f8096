"""Reporting without a call at each place that can fail: from `logging` and from Celery."""

import logging
from typing import Any

from ._client import Client
from ._encode import as_text
from ._http import log

_OWN_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "asctime", "lazarus"}
_SEVERITIES = ((50, "CRITICAL"), (40, "ERROR"), (30, "WARN"), (20, "INFO"))


class LoggingHandler(logging.Handler):
    """Reports each record, with its `extra` as context. `extra={"lazarus": False}` skips one."""

    def __init__(self, client: Client, level: int | str = logging.ERROR) -> None:
        super().__init__(level)
        self.client = client

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == log.name or getattr(record, "lazarus", True) is False:
            return
        try:
            message = record.getMessage()
        except Exception:  # the arguments do not fit the format
            message = as_text(record.msg)
        extra = {key: value for key, value in vars(record).items() if key not in _OWN_ATTRIBUTES}
        error = record.exc_info[1] if isinstance(record.exc_info, tuple) else None
        self.client.report(
            (message.strip() or f"Logged by {record.name}") if error is None else error,
            message=None if error is None else message,
            severity=next((name for at, name in _SEVERITIES if record.levelno >= at), "DEBUG"),
            context={"logger": record.name, **extra},
        )


def report_task_failures(client: Client) -> None:
    """Report each Celery task that fails for good. Retries and task arguments are left out."""
    from celery import signals

    def report(sender: Any, task_id: str, exception: BaseException, **_: Any) -> None:
        context = {"taskId": task_id, "taskName": getattr(sender, "name", None)}
        client.report(exception, context=context)

    def close(**_: Any) -> None:
        client.close()

    name = f"lazarus-{id(client)}"
    signals.task_failure.connect(report, weak=False, dispatch_uid=name)
    # A pool process leaves through os._exit, which runs no exit handler.
    signals.worker_process_shutdown.connect(close, weak=False, dispatch_uid=name)
    logging.getLogger("celery.app.trace").addFilter(_mark_as_reported)


def _mark_as_reported(record: logging.LogRecord) -> bool:
    """Celery also logs the failure, which a LoggingHandler would report a second time."""
    if vars(record).get("data", {}).get("description") == "raised unexpected":
        record.lazarus = False
    return True
