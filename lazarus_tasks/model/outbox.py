"""Notices on their way."""

from collections.abc import Iterable
from datetime import datetime

from pydantic import Field

from lazarus_tasks.model.base import Record, utcnow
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
    # For a mail that the server took for some recipients: the others, and when to try them again.
    recipients: list[str] = Field(default_factory=list)
    not_before: datetime | None = None


class Paged(Record):
    """Whom an incident has paged. `id` is the incident's."""

    id: str
    # Its outage's id at the first page. That id can change later, and a pager's key must not.
    key: str
    channels: list[str] = Field(default_factory=list)
    since: datetime = Field(default_factory=utcnow)
    open: bool = True
    check_at: datetime | None = None

    def add(self, channels: Iterable[str]) -> None:
        self.channels = list(dict.fromkeys((*self.channels, *channels)))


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
