"""Maintenance that recurs."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from pydantic import Field

from lazarus_tasks.settings.base import Interval, Section
from lazarus_tasks.settings.scope import Scope
from lazarus_tasks.settings.target import Cron, TimeZone


class RecurringSilence(Section):
    match: Scope
    cron: Cron
    length: Interval = Field(alias="for")
    timezone: TimeZone = "UTC"
    reason: str = ""

    def start(self, now: datetime) -> datetime | None:
        """Of the window that is open, or else of the next."""
        from cronsim import CronSim

        # Sums are made in UTC, so that a change of the clocks does not change a window's length.
        earliest = now.astimezone(UTC) - self.length
        starts = CronSim(self.cron, earliest.astimezone(ZoneInfo(self.timezone)))
        return next((at for each in starts if (at := each.astimezone(UTC)) > earliest), None)
