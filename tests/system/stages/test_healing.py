import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from lazarus_tasks.watch.exits import sleep_unless_it_ends
from tests.stack import QUICK, Stack
from tests.support import free_port, wait_for
from tests.system.stages.yard import (
    NOTE,
    answering_pid,
    http_target,
    let_go,
    mend,
    outage,
    restarts,
    service,
    stop_http,
    story,
    until_told,
    wait_restarts,
)

TCP_PORT = free_port()
PLAIN = ("storm", "healthy", "mystery", "injected", "relapse", "late", "chatty", "asked", "tried")
TARGETS = {
    **{name: service(name) for name in PLAIN},
    "web": http_target("web", watch="200ms", failAfter=2),
    "seldom": http_target("seldom", watch="1h", failAfter=1),
    "refused": service(
        "refused", restart=None, start=["true"], pidFile="refused.pid", readyWithin="100ms"
    ),
    "liar": service("liar", then="true", readyWithin="200ms"),
    "fixed-by-hand": service("fixed-by-hand", then="exit 3"),
    "hourly": service("hourly", watch="1h"),
    "blind": {"kind": "service", "restart": ["sh", "-c", NOTE]},
    "stuck": service("stuck", then="sleep 600 & echo $! >> stuck.pids; wait", timeout="500ms"),
    "tcp": service("tcp", probe={"tcp": f"127.0.0.1:{TCP_PORT}"}),
    "shared": service("shared", then=until_told("shared")),
    "flapping": service("flapping", budget={"max": 2}),
    "brief": service(
        "brief",
        probe={"command": ["rm", "brief.up"], "timeout": "20s"},
        proof={"staysUp": "30s"},
        ladders={"service_down": [{"do": "RESTART_SERVICE", "attempts": 1}]},
    ),
    "mute": service(
        "mute",
        probe={"command": ["rm", "mute.up"], "timeout": "20s"},
        proof={"errorsStop": "200ms"},
        ladders={"service_down": [{"do": "RESTART_SERVICE", "attempts": 1}]},
    ),
    "own": service(
        "own",
        readyWithin="100ms",
        ladders={"service_down": [{"do": [{"command": ["true"]}] * 2, "attempts": 1}]},
    ),
    "silent": {"kind": "service", "restart": ["sh", "-c", NOTE], "proof": {"errorsStop": "500ms"}},
}
CONFIG = {**QUICK, "targets": TARGETS}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("healing")
    with subprocess.Popen(TARGETS["seldom"]["start"], cwd=folder) as seldom:
        try:
            wait_for(lambda: answering_pid(TARGETS["seldom"]), 60)
            with Stack(folder, CONFIG) as running:
                yield running
        finally:
            seldom.kill()
    for name in ("web", "seldom"):
        stop_http(running, name)


def test_a_real_service_comes_back_when_it_is_killed_and_when_it_hangs(stack):
    pid = wait_for(lambda: answering_pid(TARGETS["web"]), 60)
    for how in (signal.SIGKILL, signal.SIGSTOP):
        stack.incident(target="web", status="RESOLVED")
        stack.post("/api/reset", {"target": "web"})
        os.kill(pid, how)
        old, pid = pid, wait_for(lambda p=pid: (n := answering_pid(TARGETS["web"])) != p and n, 90)
        assert not psutil.pid_exists(old) or psutil.Process(old).status() == "zombie"


@pytest.mark.skipif(sys.platform != "linux", reason="needs pidfd")
def test_the_end_of_a_process_does_not_wait_for_the_next_probe(stack):
    wait_for(lambda: stack.redis().hexists("lazarus:probes", "seldom"))
    os.kill(pid := answering_pid(TARGETS["seldom"]), signal.SIGKILL)
    assert stack.incident(target="seldom", status="RESOLVED")["resolution"] == "verified"
    assert answering_pid(TARGETS["seldom"]) not in (None, pid)


@pytest.mark.skipif(sys.platform != "linux", reason="needs pidfd")
def test_a_process_that_ended_during_the_probe_is_not_waited_for():
    with subprocess.Popen(["true"]) as ended:
        pass
    assert asyncio.run(sleep_unless_it_ends(ended.pid, 1))


def test_a_declined_restart_says_so_costs_no_budget_and_goes_to_a_person(stack):
    # Lazarus never stops a process that it runs under.
    (stack.folder / "refused.pid").write_text(str(stack.process.pid))
    stack.report(component="refused", type="service_down")
    incident = stack.incident(target="refused", status="ESCALATED", seconds=120)
    [attempt] = stack.history(target="refused")
    assert (attempt["outcome"], attempt["declined"], attempt["appliedAt"]) == ("failed", True, None)
    assert row_of(stack, "refused")["budget"]["used"] == 0
    told = stack.cli("why", incident["id"]).stdout
    assert "declined, and nothing was touched. Lazarus itself runs under" in told
    assert "failed" not in told.lower()


def test_the_status_shows_the_probe_that_verified_the_heal(stack):
    wait_for(lambda: (row_of(stack, "hourly")["probe"] or {}).get("fault") == "present")
    outage(stack, "hourly")
    stack.incident(target="hourly", status="RESOLVED")
    assert row_of(stack, "hourly")["probe"]["fault"] == "gone"


def row_of(stack, name):
    return next(row for row in stack.get("/api/status")["targets"] if row["name"] == name)


def test_a_thousand_reports_cause_one_restart(stack):
    for first in range(0, 1000, 100):
        stack.send_task(
            [
                {"component": "storm", "type": "service_down", "message": f"order {n} failed"}
                for n in range(first, first + 100)
            ]
        )
    incident = stack.incident(lambda i: i["count"] == 1000, target="storm", status="RESOLVED")
    assert restarts(stack, "storm") == 1
    assert incident["resolution"] == "verified"
    assert len(stack.incidents(target="storm")) == 1
    [attempt] = stack.history(target="storm")
    assert (attempt["status"], attempt["outcome"]) == ("SUCCESS", "verified")
    assert (stack.folder / "storm.ledger").read_text().strip() == attempt["id"]


def test_a_report_about_a_healthy_service_restarts_nothing(stack):
    mend(stack, "healthy")
    stack.report(component="healthy", type="service_down")
    assert stack.incident(target="healthy", status="RESOLVED")["resolution"] == "not_needed"
    assert restarts(stack, "healthy") == 0


def test_an_unknown_error_changes_nothing(stack):
    stack.report("the flux capacitor is sad", component="mystery")
    stack.report("the flux capacitor has left", component="mystery", severity="fatal")
    stack.drained()
    assert sorted(i["status"] for i in stack.incidents(target="mystery")) == ["ESCALATED", "NEW"]
    assert [action["type"] for action in stack.actions(target="mystery")] == ["ESCALATE"]
    assert restarts(stack, "mystery") == 0


def test_an_event_cannot_say_what_to_run(stack):
    evil = ["touch", "owned"]
    context = {"command": evil, "restart": evil, "target": "healthy", "probe": {"command": evil}}
    stack.report("$(touch owned)", component="nobody", type="service_down", context=context)
    outage(stack, "injected", "`touch owned`; $(touch owned)", context=context, restart=evil)
    assert stack.incident(component="nobody", status="ESCALATED")["target"] is None
    stack.incident(target="injected", status="RESOLVED")
    assert not (stack.folder / "owned").exists()
    assert "nobody" in stack.get("/api/status")["unmatchedComponents"]


def test_exit_zero_is_not_health(stack):
    outage(stack, "liar")
    incident = stack.incident(target="liar", status="ESCALATED")
    attempts = stack.history(target="liar")
    assert [(a["attemptNumber"], a["outcome"]) for a in attempts] == [
        (n, "failed") for n in (3, 2, 1)
    ]
    assert incident["timeline"][-1]["notice"] == "escalated"
    outage(stack, "liar")
    stack.incident(lambda i: i["count"] == 2, target="liar", status="ESCALATED")
    assert restarts(stack, "liar") == 3


def test_an_escalated_incident_resolves_when_its_target_recovers(stack):
    outage(stack, "fixed-by-hand")
    assert "exited 3" in story(stack.incident(target="fixed-by-hand", status="ESCALATED"))
    mend(stack, "fixed-by-hand")
    incident = stack.incident(target="fixed-by-hand", status="RESOLVED")
    assert (incident["resolution"], bool(incident["endsAt"])) == ("recovered", True)


def test_a_remedy_with_no_probe_is_never_called_proven(stack):
    outage(stack, "blind")
    assert stack.incident(target="blind", status="RESOLVED")["resolution"] == "unverified"
    [attempt] = stack.history(target="blind")
    assert (attempt["status"], attempt["result"]["success"]) == ("UNVERIFIED", False)


def test_a_timeout_kills_the_whole_process_group(stack):
    outage(stack, "stuck")
    assert "was killed after 0.5s" in story(stack.incident(target="stuck", status="ESCALATED"))
    pids = [int(pid) for pid in (stack.folder / "stuck.pids").read_text().split()]
    assert pids
    wait_for(
        lambda: all(
            not psutil.pid_exists(p) or psutil.Process(p).status() == "zombie" for p in pids
        )
    )


def test_a_tcp_probe_decides_too(stack):
    with socket.create_server(("127.0.0.1", TCP_PORT)):
        outage(stack, "tcp")
        assert stack.incident(target="tcp", status="RESOLVED")["resolution"] == "not_needed"


def test_two_faults_of_one_target_share_one_restart(stack):
    outage(stack, "shared", "the port is closed")
    wait_restarts(stack, "shared", 1)
    outage(stack, "shared", "nobody answers the phone")
    wait_for(lambda: len(stack.incidents(target="shared", status="HEALING")) == 2)
    let_go(stack, "shared")
    wait_for(lambda: len(stack.incidents(target="shared", status="RESOLVED")) == 2)
    assert [a["outcome"] for a in stack.history(target="shared")] == ["verified"]
    assert restarts(stack, "shared") == 1


def test_a_relapse_counts_as_a_failure_and_pages(stack):
    for heals in (1, 2, 3):
        outage(stack, "relapse")
        wait_restarts(stack, "relapse", heals)
        stack.incident(target="relapse", status="RESOLVED")
    outage(stack, "relapse")
    incident = stack.incident(target="relapse", status="ESCALATED")
    relapses = [entry for entry in incident["timeline"] if entry["kind"] == "relapsed"]
    assert [entry["notice"] for entry in relapses] == ["escalated", None, None]
    assert incident["findings"] == ["INS-002"]
    wait_for(lambda: [a["status"] for a in stack.history(target="relapse")] == ["FAILED"] * 3)
    assert restarts(stack, "relapse") == 3


def test_a_report_from_before_the_heal_is_no_relapse(stack):
    earlier = datetime.now(UTC) - timedelta(seconds=1)
    outage(stack, "late")
    stack.incident(target="late", status="RESOLVED")
    stack.report(component="late", type="service_down", occurredAt=earlier.isoformat())
    stack.report(component="late", type="service_down")
    incident = stack.incident(lambda i: i["count"] == 3 and not i["recheckAt"], target="late")
    assert (incident["status"], incident["findings"], restarts(stack, "late")) == (
        "RESOLVED",
        [],
        1,
    )


def test_the_budget_counts_successes_too(stack):
    for heals, fault in enumerate(("the port is closed", "nobody answers"), 1):
        outage(stack, "flapping", fault)
        wait_restarts(stack, "flapping", heals)
        wait_for(lambda n=heals: len(stack.incidents(target="flapping", status="RESOLVED")) == n)
    outage(stack, "flapping", "the socket is gone")
    lead = stack.incident(lambda i: not i["leadId"], target="flapping", status="ESCALATED")
    assert ("budget of 2 remedies" in story(lead), restarts(stack, "flapping")) == (True, 2)
    assert stack.cli("reset", "flapping").returncode == 0
    wait_restarts(stack, "flapping", 3)


@pytest.mark.parametrize("name", ["brief", "mute"])
def test_a_service_that_does_not_stay_up_is_not_healed(stack, name):
    outage(stack, name)
    assert "did not stay up" in story(stack.incident(target=name, status="ESCALATED"))


def test_a_recovery_is_seen_after_the_operators_own_steps_too(stack):
    outage(stack, "own")
    stack.incident(target="own", status="ESCALATED")
    mend(stack, "own")
    assert stack.incident(target="own", status="RESOLVED")["resolution"] == "recovered"


def test_errors_that_stop_can_be_the_proof(stack):
    outage(stack, "silent")
    incident = stack.incident(target="silent", status="RESOLVED")
    assert incident["resolution"] == "verified"
    assert "no error for 500ms" in story(incident)


def test_heal_answers_with_the_result(stack):
    error_id = outage(stack, "asked")
    result = stack.post("/heal", {"errorId": error_id, "action": "restart_service"})
    assert (result["success"], result["error"], result["metadata"]["outcome"]) == (
        True,
        None,
        "verified",
    )
    assert restarts(stack, "asked") == 1
    refused = stack.http.post("/heal", json={"errorId": error_id, "action": "CHROME_RESPAWN"})
    assert (refused.status_code, refused.json()["success"]) == (400, False)


def test_a_remedy_can_be_tried_out_on_a_healthy_target(stack):
    mend(stack, "tried")
    assert stack.cli("test", "tried").returncode == 0
    assert restarts(stack, "tried") == 0
    done = stack.cli("test", "tried", "--remedy", "--json")
    assert json.loads(done.stdout)["remedy"]["outcome"] == "verified"
    assert (restarts(stack, "tried"), len(stack.history(target="tried"))) == (1, 1)


def test_the_lists_show_the_same_as_the_api(stack):
    outage(stack, "chatty", "\x1b[2Jred \x1b[31malert")
    incident = stack.incident(target="chatty", status="RESOLVED")
    listed = stack.cli("incidents", "--target", "chatty").stdout
    assert incident["id"] in listed
    assert "\x1b" not in listed
    history = json.loads(stack.cli("history", "--target", "chatty", "--json").stdout)
    assert [attempt["incidentId"] for attempt in history["items"]] == [incident["id"]]
    assert 0 < history["successRates"]["RESTART_SERVICE"]["successRate"] <= 1
    assert json.loads(stack.cli("status", "--json").stdout)["brokerUrl"] == stack.broker_url
