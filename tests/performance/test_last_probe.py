"""The check takes over the watcher's probe only while that is fresh."""

import os
import time

import pytest

from lazarus_tasks.healers import Fault
from lazarus_tasks.stages import last_probe


@pytest.mark.parametrize(("age", "counts"), [(0.1, True), (0.3, False), (60, False), (-5, False)])
def test_only_a_fresh_failure_counts(tmp_path, monkeypatch, age, counts):
    last_probe.note(tmp_path, "no answer within 1s")
    os.utime(next(tmp_path.iterdir()), (1000, 1000))
    monkeypatch.setattr(time, "time", lambda: 1000 + age)
    reading = last_probe.just_failed(tmp_path)
    assert (reading is not None) is counts
    assert not counts or (reading.fault, reading.evidence) == (
        Fault.PRESENT,
        "no answer within 1s, 100ms ago",
    )


def test_no_probe_is_no_reading(tmp_path):
    assert last_probe.just_failed(tmp_path) is None
