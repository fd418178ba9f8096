from datetime import timedelta

import pytest

from lazarus_tasks.watch.failures import Failures, together
from tests.support import T0


def follow(probes, scattered=True):
    """`x` fails and `.` passes. Returns the state, and where an outage was reported."""
    failures, reported = Failures(), ""
    for second, probe in enumerate(probes):
        failures.see(probe == "x", T0 + timedelta(seconds=second), 3, scattered)
        reported += "!" if failures.is_outage(3) else " "
    return failures, reported


@pytest.mark.parametrize(
    ("probes", "reported"),
    [
        ("..xxxx..", "    !!  "),
        ("xx.xx.xx.xx.", "       ! !! "),
        ("x...x...x...x...x...", " " * 20),
        ("xxxxxxxx.x.....", "  !!!!!!       "),
        ("xx.xx.xx......x", "       !       "),
    ],
)
def test_failures_make_an_outage_in_a_row_or_as_half_of_all_probes(probes, reported):
    assert follow(probes)[1] == reported


def test_scattered_failures_count_only_when_asked():
    assert not follow("xx." * 10, scattered=False)[1].strip()


@pytest.mark.parametrize(("probes", "second"), [("x..xxx", 3), ("xx.xx.xx.x", 6), ("xxx.", None)])
def test_trouble_dates_from_its_first_failed_probe(probes, second):
    assert follow(probes)[0].since == (second and T0 + timedelta(seconds=second))


def test_targets_fail_together_within_ten_seconds():
    assert together(T0, [T0 + timedelta(seconds=s) for s in (-11, -10, 0, 3, 60)]) == 3
