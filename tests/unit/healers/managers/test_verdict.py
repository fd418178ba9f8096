from datetime import timedelta

import pytest

from lazarus_tasks.healers import Fault, Reading
from lazarus_tasks.healers.managers import Exit, Phase, State, verdict
from lazarus_tasks.healers.managers.docker.states import stopped_on_purpose
from lazarus_tasks.healers.managers.memory import with_crash_loop

GREEN, RED = Reading.gone("200"), Reading.present("refused")


def word(reading):
    return "wait" if reading.wait else {Fault.GONE: "well", Fault.PRESENT: "down"}[reading.fault]


@pytest.mark.parametrize(
    "phase, seconds, ending, probe, watched, proved",
    [
        (Phase.RUNNING, 600, None, None, "well", "well"),
        (Phase.RUNNING, 1, None, None, "wait", "down"),
        (Phase.RUNNING, 1, None, GREEN, "well", "well"),
        (Phase.RUNNING, 29, None, RED, "wait", "down"),
        (Phase.RUNNING, 30, None, RED, "down", "down"),
        (Phase.UNCHECKED, 600, None, None, "wait", "wait"),
        (Phase.UNCHECKED, 600, None, RED, "wait", "down"),
        (Phase.UNCHECKED, 5, None, GREEN, "well", "well"),
        (Phase.UNHEALTHY, 600, None, GREEN, "down", "down"),
        (Phase.CHANGING, None, None, RED, "wait", "wait"),
        (Phase.CHANGING, None, Exit(1), RED, "wait", "down"),
        (Phase.STOPPED, None, None, RED, "wait", "down"),
        (Phase.FAILED, None, Exit(1), None, "down", "down"),
        (Phase.FAILED, None, Exit(0), None, "wait", "down"),
        (Phase.FAILED, None, Exit(0), RED, "down", "down"),
        (Phase.CRASH_LOOP, 5, Exit(1), GREEN, "down", "down"),
    ],
)
def test_the_manager_and_the_probe_together(phase, seconds, ending, probe, watched, proved):
    state = State(phase, "so it is", seconds and timedelta(seconds=seconds), exit=ending)
    assert word(verdict.health(state, lambda: probe, timedelta(seconds=30))) == watched
    assert word(verdict.after_restart(state, lambda: probe)) == proved


@pytest.mark.parametrize(
    "counts, loops",
    [
        ({0: 0, 10: 1, 20: 2}, False),
        ({0: 0, 10: 1, 20: 3}, True),
        ({0: 50}, False),
        ({0: 50, 60: 51, 120: 52}, True),
        ({0: 1, 400: 2, 800: 3, 1200: 4}, False),
        ({0: 0, 10: 5, 20: 0, 30: 1}, False),
    ],
)
def test_a_crash_loop_shows_in_how_fast_the_restarts_grow(tmp_path, counts, loops):
    for now, count in counts.items():
        young = State(Phase.RUNNING, "it runs", timedelta(seconds=5), restarts=count)
        state = with_crash_loop(young, tmp_path, now)
    assert (state.phase is Phase.CRASH_LOOP) is loops


@pytest.mark.parametrize(
    "events, on_purpose",
    [
        ([("die", None)], False),
        ([("kill", "1"), ("die", None)], False),
        ([("kill", "15"), ("die", None)], True),
        ([("die", None), ("stop", None)], True),
        ([], None),
    ],
)
def test_docker_events_tell_a_stop_from_a_crash(events, on_purpose):
    sent = [{"Action": a, "Actor": {"Attributes": {"signal": s}}} for a, s in events]
    assert stopped_on_purpose(sent) is on_purpose
