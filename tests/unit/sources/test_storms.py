"""Only a storm's repeats wait for company, and share ids."""

from datetime import timedelta

import pytest

from lazarus_tasks.model.enums import Priority
from lazarus_tasks.sources.storms import Storms
from tests.support import T0

FAULT = ("a", Priority.HIGH)


def at(ms):
    return T0 + timedelta(milliseconds=ms)


@pytest.mark.parametrize(
    ("earlier", "fault", "ms", "rages"),
    [
        ([], FAULT, 0, False),
        ([0, 10], FAULT, 20, False),
        ([0, 10, 20], FAULT, 30, True),
        ([0, 10, 20], ("b", Priority.HIGH), 30, False),
        ([0, 10, 20], ("a", Priority.CRITICAL), 30, False),
        ([0, 10, 20, 30], FAULT, 2000, False),
        ([0, 1000, 2000, 3000], FAULT, 4000, False),
    ],
)
def test_what_is_a_storm(earlier, fault, ms, rages):
    storms = Storms()
    ids = [storms.see(FAULT, at(moment)).id for moment in earlier]
    streak = storms.see(fault, at(ms))
    assert streak.id not in ids
    assert streak.rages is rages


def test_a_storm_takes_about_one_id_a_second():
    storms = Storms()
    assert 10 <= len({storms.see(FAULT, at(ms)).id for ms in range(10_000)}) <= 16
