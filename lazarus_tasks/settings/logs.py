"""Lazarus's own log: JSON lines for machines, text on a terminal."""

import json
import logging
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler

from lazarus_tasks.model.text import plain
from lazarus_tasks.settings.schema import Logging

_CHATTY = ("celery", "kombu", "httpx", "httpcore", "tornado", "uvicorn", "flower", "pymongo")


class _Formatter(logging.Formatter):
    def __init__(self, style: str, part: str, clean: Callable[[str], str]) -> None:
        text = f"%(asctime)s %(levelname)-7s {part:9} %(message)s"
        super().__init__(style if "%(" in style else text, "%H:%M:%S" if style == "text" else None)
        self._as_json, self._part, self._clean = style == "json", part, clean

    def format(self, record: logging.LogRecord) -> str:
        if not self._as_json:
            # Indented, so that a line break in an error's text cannot pass for a line of ours.
            return plain(self._clean(super().format(record))).replace("\n", "\n  ")
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "part": self._part,
            "message": self._clean(record.getMessage()),
            **{key: value for key, value in getattr(record, "facts", {}).items() if value},
        }
        if record.exc_info:
            line["trace"] = self._clean(self.formatException(record.exc_info))
        return json.dumps(line)


def set_up(settings: Logging, part: str, clean: Callable[[str], str]) -> None:
    handlers: list[logging.Handler] = [logging.StreamHandler()] if settings.console else []
    if settings.file:
        settings.file.parent.mkdir(parents=True, exist_ok=True)
        size = settings.rotation * 1024 * 1024
        handlers.append(RotatingFileHandler(settings.file, "a", size, settings.retention, "utf-8"))
    for handler in handlers:
        for_a_person = sys.stderr.isatty() and not isinstance(handler, RotatingFileHandler)
        style = settings.format or ("text" if for_a_person else "json")
        handler.setFormatter(_Formatter(style, part, clean))
    logging.basicConfig(
        level=settings.level, handlers=handlers or [logging.NullHandler()], force=True
    )
    for name in _CHATTY:
        logging.getLogger(name).setLevel(logging.WARNING)
    # It would print a trace every second while Redis is away, which the watchdog says once.
    logging.getLogger("celery.beat").setLevel(logging.CRITICAL)
