from datetime import timedelta

import pytest

from lazarus_tasks.watch.celery_workers import joined
from lazarus_tasks.watch.outlet import Downtime
from tests.support import T0


def down(name, start, end):
    moments = (None if at is None else T0 + timedelta(seconds=at) for at in (start, end))
    return Downtime(name, name, *moments)


@pytest.mark.parametrize(
    "apart, whole",
    [
        ([("b", 20, 30), ("a", 0, 10)], [("a", 0, 10), ("b", 20, 30)]),
        ([("a", 0, 10), ("b", 5, 30)], [("b", 0, 30)]),
        ([("a", 0, 30), ("b", 5, 10)], [("a", 0, 30)]),
        ([("a", 0, 10), ("b", 5, None)], [("b", 0, None)]),
        ([("a", 0, None), ("b", 50, 60)], [("a", 0, None)]),
    ],
)
def test_tasks_wait_for_the_last_of_overlapping_outages(apart, whole):
    assert joined([down(*each) for each in apart]) == [down(*each) for each in whole]
