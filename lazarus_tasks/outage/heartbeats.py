"""When a silent target is overdue."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from lazarus_tasks.settings.target import Heartbeat

HINT = "lazarus:heartbeat"
_CRON_GRACE = timedelta(minutes=5)
_MOST_EARLY = timedelta(minutes=1)


def deadline(heartbeat: Heartbeat, last: datetime) -> datetime | None:
    """None for a cron schedule that never comes again."""
    if heartbeat.every:
        grace = heartbeat.every / 2 if heartbeat.grace is None else heartbeat.grace
        return last + heartbeat.every + grace
    assert heartbeat.cron
    runs = CronSim(heartbeat.cron, last.astimezone(ZoneInfo(heartbeat.timezone)))
    # In the hour that repeats when clocks go back, a later time of day can lie in the past.
    coming = (run.astimezone(UTC) for run in runs if run.astimezone(UTC) > last)
    due, following = next(coming, None), next(coming, None)
    # A ping just before its time comes from a clock that is fast, and counts for that run.
    if due and following and due - last <= min(_MOST_EARLY, (following - due) / 10):
        due = following
    grace = _CRON_GRACE if heartbeat.grace is None else heartbeat.grace
    return due + grace if due else None
