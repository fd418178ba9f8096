"""Maintenance that recurs."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from pydantic import Field

from lazarus_tasks.settings.base import Interval, Section
from lazarus_tasks.settings.scope import Scope
from lazarus_tasks.settings.target import Cron, TimeZone


class RecurringSilence(Section):
    match: Scope
    """The targets that it covers, which must fit every key given here. `target: "*"` covers all."""
    cron: Cron
    """When each window begins."""
    length: Interval = Field(alias="for")
    """How long each window lasts. A change of the clocks makes it neither longer nor shorter."""
    timezone: TimeZone = "UTC"
    """The time zone of `cron`."""
    reason: str = ""
    """A note that is shown beside each remedy that waits."""

    def start(self, now: datetime) -> datetime | None:
        """Of the window that is open, or else of the next."""
        from cronsim import CronSim

        # Sums are made in UTC, so that a change of the clocks does not change a window's length.
        earliest = now.astimezone(UTC) - self.length
        starts = CronSim(self.cron, earliest.astimezone(ZoneInfo(self.timezone)))
        return next((at for each in starts if (at := each.astimezone(UTC)) > earliest), None)
