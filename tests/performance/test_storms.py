"""Only a storm's repeats wait for company."""

from datetime import timedelta

import pytest

from lazarus_tasks.model.batch import Group
from lazarus_tasks.model.words import Priority
from lazarus_tasks.stages.ingest import Storms
from tests.support import T0, event


def group(ms, key="a", priority=Priority.HIGH):
    at = T0 + timedelta(milliseconds=ms)
    return Group(key=key, event=event(), priority=priority, last_received=at)


@pytest.mark.parametrize(
    ("earlier", "last", "waits"),
    [
        ([], group(0), False),
        ([0, 10], group(20), False),
        ([0, 10, 20], group(30), True),
        ([0, 10, 20], group(30, key="b"), False),
        ([0, 10, 20], group(30, priority=Priority.CRITICAL), False),
        ([0, 10, 20, 30], group(2000), False),
        ([0, 1000, 2000, 3000], group(4000), False),
    ],
)
def test_who_waits(earlier, last, waits):
    storms = Storms()
    for ms in earlier:
        storms.repeats(group(ms))
    assert storms.repeats(last) is waits
