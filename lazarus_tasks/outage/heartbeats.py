"""When a silent target is overdue."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from lazarus_tasks.settings.target import Heartbeat

HINT = "lazarus:heartbeat"
_CRON_GRACE = timedelta(minutes=5)


def deadline(heartbeat: Heartbeat, last: datetime) -> datetime | None:
    """None for a cron schedule that never comes again."""
    if heartbeat.every:
        grace = heartbeat.every / 2 if heartbeat.grace is None else heartbeat.grace
        return last + heartbeat.every + grace
    assert heartbeat.cron
    due = next(CronSim(heartbeat.cron, last.astimezone(ZoneInfo(heartbeat.timezone))), None)
    grace = _CRON_GRACE if heartbeat.grace is None else heartbeat.grace
    return due.astimezone(last.tzinfo) + grace if due else None
