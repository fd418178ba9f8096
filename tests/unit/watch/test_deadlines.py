from datetime import datetime

import pytest

from lazarus_tasks.outage.heartbeats import deadline
from lazarus_tasks.settings.target import Heartbeat


@pytest.mark.parametrize(
    ("cron", "zone", "ping", "due"),
    [
        ("0 3 * * *", "UTC", "01-05T02:59:57", "01-06T03:00"),
        ("0 3 * * *", "UTC", "01-05T02:50:00", "01-05T03:00"),
        ("* * * * *", "UTC", "01-05T02:59:57", "01-05T03:01"),
        ("* * * * *", "UTC", "01-05T02:59:40", "01-05T03:00"),
        # Berlin's clocks go back at 01:00 UTC, so this ping is at the second 02:10.
        ("30 2 * * *", "Europe/Berlin", "10-25T01:10:00", "10-26T01:30"),
        ("*/15 * * * *", "Europe/Berlin", "10-25T01:10:00", "10-25T01:15"),
    ],
)
def test_a_ping_is_followed_by_the_next_run_that_is_still_to_come(cron, zone, ping, due):
    heartbeat = Heartbeat(cron=cron, timezone=zone, grace=0)
    ping, due = (datetime.fromisoformat(f"2026-{time}Z") for time in (ping, due))
    assert deadline(heartbeat, ping) == due
