"""One outage is one remedy and one page, however many errors tell of it."""

from datetime import UTC, datetime

from lazarus_tasks.operate.backtest.simulation import Simulation
from lazarus_tasks.settings.load import load
from tests.support import wait_for
from tests.system.stages.outages.conftest import (
    APPS,
    all_resolved,
    keep_reporting,
    pages,
    steps,
    told,
    wordings,
)
from tests.system.stages.yard import (
    mend,
    outage,
    restarts,
)
from tests.unit.outage.site import wording_of


def test_five_wordings_get_one_restart_live_and_in_a_replay(stack):
    mend(stack, "bloated")
    events = [*wordings("bloated", "memory_exhausted", 5), *wordings("leaky", "service_down", 3)]
    for event in events:
        stack.send_task(event)
    found = all_resolved(stack, "bloated", 5) + all_resolved(stack, "leaky", 3)
    assert (restarts(stack, "bloated"), len({incident["outageId"] for incident in found})) == (1, 2)
    assert {i["resolution"] for i in found if i["target"] == "leaky"} == {"verified"}
    simulation = Simulation(load(stack.config))
    for event in events:
        simulation.feed(event, datetime.now(UTC))
    replayed = simulation.finish().as_json()["actions"]
    live = [action for incident in found for action in incident["actions"]]
    fields = ("target", "type", "safety", "plan", "reasons")
    assert sorted([a[f] for f in fields] for a in live) == sorted(
        [a[f] for f in fields] for a in replayed
    )


def test_a_rollback_that_silence_proves_runs_once(stack):
    mend(stack, "twice")
    stack.post("/ingest", wordings("twice", "task_failure", 2))
    assert {incident["resolution"] for incident in all_resolved(stack, "twice", 2)} == {"verified"}
    assert steps(stack, "twice") == ["rollback"]


def test_five_hundred_wordings_are_one_approval_one_page_and_one_all_clear(stack):
    stack.post("/ingest", wordings("worded", "service_down", 500))
    stack.drained()
    [action] = stack.actions(target="worded")
    [page] = wait_for(lambda: told(stack, "worded"))
    stack.post(f"/api/actions/{action['id']}/approve")
    assert {i["outageId"] for i in all_resolved(stack, "worded", 500)} == {page["data"]["outageId"]}
    wait_for(lambda: len(told(stack, "worded")) == 2, 60)
    assert (told(stack, "worded")[1]["kind"], restarts(stack, "worded")) == ("all_clear", 1)


def test_a_delay_binds_every_wording(stack):
    stack.post("/api/holds", {"target": "delayed", "for": "1h"})
    for number in range(20):
        outage(stack, "delayed", wording_of(number))
        action = stack.action(
            lambda a: a["status"] in ("AWAITING_APPROVAL", "PENDING"), target="delayed"
        )
        if stack.http.post(f"/api/actions/{action['id']}/delay", json={"for": "2h"}).is_success:
            break
        stack.post(f"/api/incidents/{action['incidentId']}/resolve")
    stack.post("/api/resume", {"target": "delayed"})
    outage(stack, "delayed", "another wording")
    stack.incident(lambda i: i["leadId"] == action["incidentId"], target="delayed")
    stack.drained()
    assert stack.actions(target="delayed")[0]["id"] == action["id"]
    assert restarts(stack, "delayed") == 0


def test_a_dependency_that_nothing_watches_is_found_and_healed_with_no_page(stack):
    refused = "ConnectionRefusedError: [Errno 111] Connection refused"
    for name in APPS:
        mend(stack, name)
    stack.post(
        "/ingest", [{"component": n, "message": m} for n in APPS for m in (refused, "it is odd")]
    )
    found = [i for name in APPS for i in all_resolved(stack, name, 2)]
    [db] = all_resolved(stack, "db", 1)
    assert (db["resolution"], {incident["outageId"] for incident in found}) == (
        "verified",
        {db["id"]},
    )
    assert ([restarts(stack, name) for name in ("db", *APPS)], pages(stack, "db", *APPS)) == (
        [1, 0, 0],
        [],
    )
    assert len(stack.get(f"/api/incidents/{db['id']}")["outage"]) == 4


def test_a_held_target_pages_only_when_its_hold_ends(stack):
    stack.post("/api/holds", {"target": "held", "for": "1h"})
    error = {"component": "held", "type": "permission_denied", "message": "it may not"}
    stack.post("/ingest", error)
    stack.incident(target="held", status="ESCALATED")
    assert pages(stack, "held") == []
    stack.post("/api/resume", {"target": "held"})
    keep_reporting(stack, error, lambda: told(stack, "held"))
    assert len(pages(stack, "held")) == 1
