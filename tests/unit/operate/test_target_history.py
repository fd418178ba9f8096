from datetime import timedelta

import orjson
import pytest

from lazarus_tasks.operate.target_history import spans
from lazarus_tasks.store.checks import follow_probe
from tests.support import T0


def at(seconds):
    return T0 + timedelta(seconds=seconds)


def recorded(probes):
    """The changes and the latest reading, after probes that are (second, fault)."""
    changes, latest = [], None
    for second, fault in probes:
        facts = {"at": at(second), "fault": fault, "evidence": ""}
        latest, commands = follow_probe("web", facts, latest and orjson.dumps(latest))
        changes += [orjson.loads(words[2]) for words in commands if words[0] == "RPUSH"]
    return changes, latest


def every(step, start, end, fault="gone"):
    return [(second, fault) for second in range(start, end, step)]


@pytest.mark.parametrize(
    ("step", "probes", "wanted"),
    [
        (5, every(5, 0, 600), [("gone", 0, 600)]),
        (5, every(5, -900, 600), [("gone", 0, 600)]),
        (120, every(120, 0, 600), [("gone", 0, 600)]),
        (5, every(5, 0, 300), [("gone", 0, 295)]),
        (5, every(5, 0, 100) + every(5, 400, 600), [("gone", 0, 95), ("gone", 400, 600)]),
        (
            5,
            [*every(5, 0, 100), (100, "present"), *every(5, 105, 600)],
            [("gone", 0, 100), ("present", 100, 105), ("gone", 105, 600)],
        ),
        (5, every(5, -900, -500, "present") + every(5, -500, 600), [("gone", 0, 600)]),
    ],
)
def test_the_history_shows_failures_and_leaves_out_what_was_not_probed(step, probes, wanted):
    found = spans(*recorded(probes), timedelta(seconds=2 * step + 15), at(0), at(600))
    assert [(each["fault"], each["since"], each["until"]) for each in found] == [
        (fault, at(since), at(until)) for fault, since, until in wanted
    ]


@pytest.mark.parametrize("step", [1, 60, 3600])
def test_a_steady_probe_soon_writes_no_history(step):
    early, late = (recorded(every(step, 0, step * count))[0] for count in (12, 200))
    assert early == late
