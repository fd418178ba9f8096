"""The steps of a rung succeed, wait and are undone together."""

import pytest

from tests.support import wait_for
from tests.system.stages.outages.conftest import all_resolved, pages, steps, wordings
from tests.system.stages.yard import (
    let_go,
    mend,
    outage,
)


@pytest.mark.parametrize(
    ("name", "status", "ran", "rate"),
    [
        ("sound", "RESOLVED", "drain restart undrain", "SUCCESS"),
        ("spoilt", "ESCALATED", "drain restart undo undrain", "FAILED"),
    ],
)
def test_a_rung_is_one_unit(stack, name, status, ran, rate):
    stack.post("/ingest", wordings(name, "service_down", 2))
    stack.incident(target=name, status=status)
    assert steps(stack, name) == ran.split()
    assert [a["status"] for a in stack.history(target=name) if a["decisive"]] == [rate]
    assert set(
        next(t for t in stack.get("/api/targets")["items"] if t["name"] == name)["breakers"]
    ) > {"RUN_COMMAND.drain"}


def test_a_cache_that_was_cleared_in_vain_is_put_back(stack):
    (stack.folder / "cache").mkdir()
    (stack.folder / "cache/page").write_text("kept")
    outage(stack, "cached")
    stack.incident(target="cached", status="ESCALATED")
    assert (stack.folder / "cache/page").read_text() == "kept"
    assert stack.get("/api/history")["successRates"].keys().isdisjoint({"CLEAR_CACHE"})


def test_a_file_that_was_rolled_back_stays_so_and_says_so(stack):
    file = stack.folder / "settings.json"
    file.write_text('{"size": ')
    [action] = stack.incident(target="settings", status="RESOLVED")["actions"]
    stack.post(f"/api/actions/{action['id']}/rollback")
    before = stack.incident(lambda i: i["reason"] == "rolled_back", target="settings")
    wait_for(
        lambda: sum(i["count"] for i in stack.incidents(target="settings")) > before["count"] + 15,
        60,
    )
    assert (file.read_text(), pages(stack, "settings")) == ('{"size": ', [])
    assert [a["actionType"] for a in stack.history(target="settings")] == [
        "ROLLBACK",
        "CONFIG_REPAIR",
    ]
    file.write_text('{"size": 2}')
    all_resolved(stack, "settings", len(stack.incidents(target="settings")))


def test_waiting_for_a_target_to_be_ready_holds_no_worker(stack):
    outage(stack, "slow")
    stack.action(lambda action: action["parked"], target="slow")
    # Each look writes the lead, and a large batch for it must get through all the same.
    stack.post("/ingest", wordings("slow", "service_down", 400))
    stack.drained()
    mend(stack, "slow")
    assert stack.incident(target="slow", status="RESOLVED")["resolution"] == "verified"


def test_finally_runs_after_its_worker_has_died(stack):
    outage(stack, "bereft")
    wait_for(lambda: steps(stack, "bereft") == ["drain", "restart"])
    with stack.mongo() as mongo:
        lease = mongo.lazarus.targets.find_one({"_id": "bereft"})["lease"]
    [worker] = [p for p in stack.part("worker heal").children() if p.pid == lease["owner"]["pid"]]
    worker.kill()
    stack.incident(lambda i: i["reason"] == "outcome_unknown", target="bereft")
    assert steps(stack, "bereft") == ["drain", "restart"]
    let_go(stack, "bereft")
    wait_for(lambda: steps(stack, "bereft") == ["drain", "restart", "undo", "undrain"], 60)
