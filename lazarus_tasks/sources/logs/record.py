"""One log record while it is being put together."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from lazarus_tasks.sources.events import MAX_NAME

RawEvent = dict[str, Any]

MAX_MESSAGE = 8_000
MAX_TRACE = 32_000


class Unreadable(NamedTuple):
    """A record that could not be read. The excerpt is not redacted."""

    line: int
    reason: str
    excerpt: str


class BadRecord(ValueError):
    """The message is the reason, as `Unreadable` gives it."""


def clip(text: str, limit: int) -> str:
    """Keeps both ends: Python names the exception last, the others first."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} [...] {text[-limit // 2 :]}"


def excerpt(text: str) -> str:
    """Ends between words, since half a secret might no longer be recognised as one."""
    if len(text) <= 200:
        return text
    return text[: max(text.rfind(mark, 0, 200) for mark in ' ,"') + 1] + "..."


def joined(message: str, cause: str) -> str:
    if cause in message:
        return message
    return cause if message in cause else f"{message.rstrip(':. ')}: {cause}"


@dataclass(slots=True)
class Record:
    message: str
    # None while the log states no level.
    severity: str | None = None
    time: datetime | None = None
    context: dict[str, Any] = field(default_factory=dict)
    # Further fields of the event, by their wire names.
    fields: dict[str, Any] = field(default_factory=dict)
    stack: str = ""
    # Whether this format lets a message run on over lines that have no header.
    wraps: bool = True
    # What the logger puts before each further line of the message, such as Rails's request id.
    tag: str = ""

    def name(self, key: str, value: object) -> None:
        """Set the component, instance or the like, unless it is set or the value is no name."""
        if value and isinstance(value, str) and len(value) <= MAX_NAME:
            self.fields.setdefault(key, value)

    def event(self) -> RawEvent:
        message = clip(self.message.strip(), MAX_MESSAGE) or "(no message)"
        event = {"message": message, "severity": self.severity or "INFO", **self.fields}
        if self.stack:
            event["stackTrace"] = clip(self.stack, MAX_TRACE)
        if self.time:
            event["occurredAt"] = self.time.isoformat()
        if self.context:
            event["context"] = self.context
        return event
