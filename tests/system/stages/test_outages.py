"""One outage is one remedy and one page, on real workers and real programs."""

import json
from datetime import UTC, datetime

import pytest

from lazarus_tasks.operate.backtest.simulation import Simulation
from lazarus_tasks.settings.load import load
from tests.stack import Stack
from tests.support import wait_for
from tests.system.client.stand_in import StandIn
from tests.system.stages.yard import (
    MEND,
    NOTE,
    at_level,
    let_go,
    mend,
    outage,
    restarts,
    service,
    story,
    until_told,
    wait_restarts,
)
from tests.unit.outage.site import wording_of

PAGES = ("escalated", "approval_required", "emergency")
APPS = ["app1", "app2"]


def step(word, then="true", **more):
    return {"command": ["sh", "-c", f"echo {word} >> $LAZARUS_TARGET.steps; {then}"], **more}


def drained(then=MEND, **more):
    drain = step("drain", name="drain", undo=step("undo")["command"])
    rung = {"do": [drain, step("restart", then)], "finally": [step("undrain")], "attempts": 1}
    return {"ladders": {"service_down": [rung]}, "readyWithin": "1s", **more}


def targets():
    return {
        **{name: service(name) for name in ("bloated", "leaky", "pool", "db", "held", "odd")},
        **{name: service(name, dependsOn=["db"]) for name in APPS},
        "twice": service(
            "twice", proof={"errorsStop": "1s"}, ladders={"task_failure": [step("rollback")]}
        ),
        "worded": at_level("MANUAL", "worded"),
        "delayed": at_level("GUARDED", "delayed"),
        "spoilt": service("spoilt", **drained("exit 1")),
        "sound": service("sound", **drained()),
        "bereft": service("bereft", **drained(until_told("bereft"))),
        "cached": service(
            "cached",
            then="exit 1",
            cache="cache",
            ladders={"service_down": [{"do": ["CLEAR_CACHE", "RESTART_SERVICE"], "attempts": 1}]},
        ),
        "full": service("full", ladders={"disk_full": [step("sweep")]}),
        "checked": service(
            "checked",
            ladders={
                "disk_full": [
                    step("sweep", "rm junk", name="sweep", check=["test", "!", "-e", "junk"])
                ]
            },
        ),
        "slow": service("slow", then="true", readyWithin="10m"),
        "beating": {
            "kind": "service",
            "restart": ["sh", "-c", NOTE],
            "each": "instance",
            "heartbeat": "2s",
            "readyWithin": "5m",
        },
        "settings": {"kind": "file", "path": "settings.json", "watch": "200ms", "failAfter": 1},
        "shop": service(
            "shop",
            release={
                "current": ["cat", "release"],
                "rollback": step("back", "echo $LAZARUS_RELEASE > release")["command"],
            },
        ),
    }


@pytest.fixture(scope="module")
def pager():
    return StandIn()


@pytest.fixture(scope="module")
def stack(tmp_path_factory, pager):
    folder = tmp_path_factory.mktemp("outages")
    (folder / "settings.json").write_text('{"size": 1}')
    (folder / "settings.json.bak").write_text('{"size": 1}')
    (folder / "release").write_text("v1")
    (folder / "shop.up").touch()
    config = {
        "defaults": 2,
        "decision": {"autoApproveTimeout": "1s", "wideAfter": 1000},
        "detection": {"relapseWindow": "3s"},
        "healing": {"backoffMs": "50ms", "lease": "2s", "concurrency": 2},
        "errorTypes": {name: {"lasts": "2s"} for name in ("pool_exhausted", "unknown")},
        "notifications": {
            "channels": [
                {"type": "webhook", "url": pager.url + "/page", "events": [*PAGES, "all_clear"]}
            ]
        },
        "targets": targets(),
    }
    with Stack(folder, config) as running:
        running.pager = pager
        yield running


def steps(stack, name):
    ledger = stack.folder / f"{name}.steps"
    return ledger.read_text().split() if ledger.exists() else []


def pages(stack, *names):
    """As the timelines have them, which is where every notice comes from."""
    entries = (e for name in names for i in stack.incidents(target=name) for e in i["timeline"])
    return [entry for entry in entries if entry["notice"] in PAGES and not entry["reminder"]]


def all_resolved(stack, name, count):
    wait_for(lambda: len(stack.incidents(target=name, status="RESOLVED")) >= count, 90, name)
    found = stack.incidents(target=name)
    assert {incident["status"] for incident in found} == {"RESOLVED"}
    return found


def wordings(name, kind, count):
    return [{"component": name, "type": kind, "message": wording_of(n)} for n in range(count)]


def keep_reporting(stack, event, until):
    def report():
        stack.post("/ingest", [event | {"occurredAt": datetime.now(UTC).isoformat()}] * 5)
        return until()

    wait_for(report, 90, event)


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


def told(stack, name):
    return [n for n in stack.pager.taken("/page") if n.get("data", {}).get("target") == name]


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


def test_an_own_step_runs_for_a_fault_that_the_probe_cannot_see(stack):
    (stack.folder / "junk").touch()
    for name in ("full", "checked"):
        mend(stack, name)
        stack.report(component=name, type="disk_full")
    ends = [
        stack.incident(target=name, status="RESOLVED")["resolution"] for name in ("full", "checked")
    ]
    assert (ends, steps(stack, "full"), steps(stack, "checked")) == (
        ["unverified", "verified"],
        ["sweep"],
        ["sweep"],
    )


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


def test_errors_that_last_behind_a_green_probe_are_proved_gone_by_their_silence(stack):
    mend(stack, "pool")
    error = {"component": "pool", "type": "pool_exhausted", "message": "the pool is full"}
    keep_reporting(stack, error, lambda: restarts(stack, "pool"))
    incident = stack.incident(target="pool", status="RESOLVED")
    assert (incident["resolution"], "no error for" in story(incident)) == ("verified", True)
    assert (restarts(stack, "pool"), pages(stack, "pool")) == (1, [])


def test_an_unknown_error_that_lasts_offers_a_restart_and_then_a_signature(stack):
    mend(stack, "odd")
    error = {"component": "odd", "message": "the widget 17 is wobbly"}
    keep_reporting(stack, error, lambda: stack.actions(target="odd"))
    [action] = stack.actions(target="odd")
    assert (action["safety"], len(pages(stack, "odd"))) == ("MANUAL", 1)
    stack.post(f"/api/actions/{action['id']}/approve")
    keep_reporting(stack, error, lambda: restarts(stack, "odd"))
    incident = stack.incident(target="odd", status="RESOLVED")
    offer = stack.get("/api/why", about=incident["id"])["signature"]
    assert offer["reports"] == incident["count"]
    assert offer["yaml"].splitlines()[0] in stack.cli("why", incident["id"]).stdout
    (stack.folder / "taught.yaml").write_text(offer["yaml"])
    again = json.dumps(error | {"message": "the widget 4242 is wobbly"})
    explained = stack.cli("explain", "-", "--json", "--config", "taught.yaml", input=again)
    assert json.loads(explained.stdout)["type"] == "bad_state"


def test_a_held_target_pages_only_when_its_hold_ends(stack):
    stack.post("/api/holds", {"target": "held", "for": "1h"})
    error = {"component": "held", "type": "permission_denied", "message": "it may not"}
    stack.post("/ingest", error)
    stack.incident(target="held", status="ESCALATED")
    assert pages(stack, "held") == []
    stack.post("/api/resume", {"target": "held"})
    keep_reporting(stack, error, lambda: told(stack, "held"))
    assert len(pages(stack, "held")) == 1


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


def test_only_a_heartbeat_proves_the_restart_of_a_silent_target(stack):
    beat = {"type": "heartbeat", "component": "beating", "instance": "a"}
    stack.post("/signals", beat)
    wait_restarts(stack, "beatinga", 1)
    stack.action(lambda action: action["parked"], target="beating/a")

    def resolved():
        stack.post("/signals", beat)
        return stack.incidents(target="beating/a", status="RESOLVED")

    assert wait_for(resolved, 60)[0]["resolution"] == "verified"
    stack.post("/api/holds", {"target": "beating", "for": "1h"})


def test_errors_that_began_with_a_release_are_rolled_back_once(stack):
    def releases():
        with stack.mongo() as mongo:
            return (mongo.lazarus.targets.find_one({"_id": "shop"}) or {}).get("releases", [])

    wait_for(lambda: releases() and releases()[0]["well"])
    (stack.folder / "release").write_text("v2")
    wait_for(lambda: len(releases()) == 2)
    error = {"component": "shop", "message": "KeyError: 'price'"}
    keep_reporting(stack, error, lambda: steps(stack, "shop"))
    assert stack.incident(target="shop", status="RESOLVED")["resolution"] == "verified"
    assert ((stack.folder / "release").read_text(), steps(stack, "shop")) == ("v1\n", ["back"])
    assert (restarts(stack, "shop"), pages(stack, "shop")) == (0, [])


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
