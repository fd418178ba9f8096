"""What intake remembers of earlier reports never changes what it makes of a later one."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lazarus_tasks.sources.events import BadEvent
from lazarus_tasks.sources.fold import Fold
from lazarus_tasks.sources.intake import Intake
from tests.support import T0, settings_from

SECRET = "ghp_" + "a1B2" * 9
VALUES = {
    "message": ["order 1 failed", "order 2 failed", "ENOSPC", f"bad {SECRET}", "noise", "", None]
    + [f"connect ECONNREFUSED 10.0.0.1:{port}" for port in (27017, 9222, 8080)],
    "Message": ["HTTP 429 Too Many Requests"],
    "msg": ["JavaScript heap out of memory"],
    "id": ["a", "b", 7, None, []],
    "timestamp": ["2026-01-05T11:00:00Z", 1767610801, "soon"],
    "occurredAt": ["2026-01-05T11:30:00Z", None],
    "correlation_id": ["trace-1", SECRET],
    "component": ["web", "api"],
    "type": ["service_down"],
    "stack": ["Error: connect ECONNREFUSED 127.0.0.1:27017\n    at f (/app/a.js:1:1)", SECRET],
}
REPORTS = st.fixed_dictionaries(
    {"message": st.sampled_from(VALUES["message"])},
    optional={key: st.sampled_from(values) for key, values in VALUES.items() if key != "message"},
).flatmap(lambda report: st.permutations(list(report.items())).map(dict))


@pytest.fixture(scope="module")
def intakes(tmp_path_factory):
    targets = {
        "web": {"kind": "service", "restart": ["true"]},
        "disk": {"kind": "service", "match": {"component": "api", "type": "disk_full"}},
    }
    config = {"targets": targets, "ingestion": {"ignore": ["noise"]}}
    loaded = settings_from(tmp_path_factory.mktemp("caches"), config)
    return Intake(loaded), Intake(loaded)


def verdict(intake, report):
    try:
        found = intake.understand(report, T0)
    except BadEvent as error:
        return str(error)
    if found is None:
        return None
    fold = Fold(intake)
    fold.add(found, T0)
    unique = {"context": {"padding"}} | ({} if found.particulars.id else {"id": True})
    return fold.groups()[0].model_dump(exclude={"event": unique})


@settings(derandomize=True, deadline=None, max_examples=200)
@given(REPORTS, st.sampled_from(["message", "id", "timestamp", "correlation_id"]))
def test_a_repeat_is_understood_as_if_it_came_first(intakes, report, field):
    remembering, forgetting = intakes
    for value in VALUES[field]:
        repeat = report | {field: value}
        too_large_to_remember = repeat | {"padding": "x" * 10_000}
        assert verdict(remembering, repeat) == verdict(forgetting, too_large_to_remember)
