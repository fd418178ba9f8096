"""Notices on their way."""

from datetime import datetime

from pydantic import Field

from lazarus_tasks.model.base import Record
from lazarus_tasks.model.notice import Notice


class Letter(Record):
    """One notice for one channel."""

    id: str
    channel: str
    reaches_person: bool
    lane: str
    at: datetime
    notice: Notice
    pending: bool = True
    tries: int = 0
    # Stays empty for one that was no longer worth sending.
    delivered_at: datetime | None = None


class Pace(Record):
    """What one lane of a channel has sent lately."""

    sent: list[datetime] = Field(default_factory=list)
    digests_in_a_row: int = 0
    quiet_until: datetime | None = None


class ChannelState(Record):
    id: str
    # The end of a worker's claim, or of the wait after a failure.
    not_before: datetime
    failures: int = 0
    failing_since: datetime | None = None
    error: str | None = None
    paces: dict[str, Pace] = Field(default_factory=dict)
