"""What a person is told."""

from datetime import datetime
from typing import Any

from pydantic import Field

from lazarus_tasks.model.base import Record
from lazarus_tasks.model.enums import NoticeKind


class Notice(Record):
    """Its text is already redacted, but may hold users' words: channels must keep it text."""

    id: str
    kind: NoticeKind
    at: datetime
    title: str
    body: str
    incident_id: str | None = None
    action_id: str | None = None
    link: str | None = None
    # Structured facts for webhooks.
    data: dict[str, Any] = Field(default_factory=dict)
