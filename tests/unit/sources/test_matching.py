import pytest

from lazarus_tasks.operate import advice
from lazarus_tasks.sources.events import read_event, read_signal
from lazarus_tasks.sources.matching import Matcher
from tests.support import T0, settings_from

SERVICE = {"kind": "service", "restart": ["true"]}
TARGETS = {
    "sweeper": SERVICE
    | {
        "match": {"type": ["disk_full", "memory_exhausted"]},
        "ladders": {"disk_full": [{"command": ["true"]}]},
    },
    "web": SERVICE,
    "staged": SERVICE | {"match": {"environment": "staging"}},
}


@pytest.mark.parametrize(
    "defaults, component, kind, expected",
    [
        (1, "batch", "disk_full", None),
        (1, "sweeper", "disk_full", "sweeper"),
        (2, "batch", "disk_full", "sweeper"),
        (2, "batch", "service_down", None),
        (2, "web", "disk_full", "sweeper"),
        # The reporter's own target comes first, where it has a remedy.
        (2, "web", "memory_exhausted", "web"),
    ],
)
def test_a_match_by_type_needs_no_component(tmp_path, defaults, component, kind, expected):
    matcher = Matcher(settings_from(tmp_path, {"defaults": defaults, "targets": TARGETS}))
    raw = {"message": "x", "component": component, "type": kind, "environment": "staging"}
    assert matcher.select(read_event(raw, T0)) == expected


@pytest.mark.parametrize("component, expected", [("batch", None), ("sweeper", "sweeper")])
def test_it_takes_no_other_components_heartbeat(tmp_path, component, expected):
    matcher = Matcher(settings_from(tmp_path, {"defaults": 2, "targets": TARGETS}))
    signal = read_signal({"type": "HEARTBEAT", "component": component}, T0)
    assert matcher.select(signal) == expected


@pytest.mark.parametrize("defaults", [1, 2])
def test_validate_says_when_the_component_is_still_required(tmp_path, defaults):
    warnings = advice.warnings(settings_from(tmp_path, {"defaults": defaults, "targets": TARGETS}))
    assert sum("sweeper matches by type" in line for line in warnings) == (defaults == 1)
