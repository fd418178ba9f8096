import json
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.stack import QUICK, Stack
from tests.support import wait_for, write_config
from tests.system.stages.yard import (
    MEND,
    NOTE,
    at_level,
    held_back,
    outage,
    restarts,
    service,
    story,
    wait_restarts,
)

RACERS = [f"racer{n}" for n in range(8)]
SIZES = {"SIZE": ["small", "large"]}
OWN_RUNG = {
    "command": ["sh", "-c", f"echo $LAZARUS_PARAM_SIZE > size; {MEND}"],
    "parameters": SIZES,
}
TARGETS = {
    "siblings": service("siblings"),
    "settings": {
        "kind": "file",
        "path": "settings.json",
        "ladders": {"config_error": [{"do": "CONFIG_REPAIR", "safety": "MANUAL"}]},
    },
    **{name: at_level("GUARDED", name) for name in ("guarded", "delayed", *RACERS)},
    **{n: at_level("MANUAL", n) for n in ("manual", "rejected", "patient", "edited", "asked")},
    **{name: service(name) for name in ("paused", "held", "deployed", "halted", "bystander")},
    "modified": service(
        "modified",
        ladders={"service_down": [{"do": "RESTART_SERVICE", "safety": "MANUAL"}, OWN_RUNG]},
    ),
}
CONFIG = {**QUICK, "targets": TARGETS, "safetyRules": {"MEMORY_EXHAUSTED": "MANUAL"}}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("approvals"), CONFIG) as running:
        yield running


def waiting(stack, name):
    outage(stack, name)
    return stack.action(target=name, status="AWAITING_APPROVAL")


def test_a_guarded_action_approves_itself(stack):
    outage(stack, "guarded")
    [action] = stack.incident(target="guarded", status="RESOLVED")["actions"]
    assert (action["safety"], action["approvedBy"]) == ("GUARDED", "countdown")
    assert action["escalationPath"] == ["NOTIFY", "AUTO_APPROVE", "ESCALATE"]
    assert restarts(stack, "guarded") == 1


def test_a_manual_action_waits_for_a_person(stack):
    action = waiting(stack, "manual")
    assert action["id"] in stack.cli("status").stdout
    assert (action["autoApproveAt"], restarts(stack, "manual")) == (None, 0)
    assert stack.cli("approve", action["id"]).returncode == 0
    stack.incident(target="manual", status="RESOLVED")
    late = stack.http.post(f"/api/actions/{action['id']}/reject")
    assert (late.status_code, late.json()["status"]) == (409, "COMPLETED")
    assert restarts(stack, "manual") == 1


def test_a_waiting_change_to_a_file_shows_its_diff(stack):
    (stack.folder / "settings.json").write_text('{\n"size": oops')
    (stack.folder / "settings.json.bak").write_text('{\n"size": 1,\n"password": "hunter2"}')
    stack.report(component="settings", type="config_error")
    diff = stack.action(lambda action: action["diff"], target="settings")["diff"]
    assert diff.splitlines()[-3:] == ['-"size": oops', '+"size": 1,', '+"password": "[REDACTED]"}']


def test_a_rejected_action_never_runs(stack):
    action = waiting(stack, "rejected")
    assert stack.cli("reject", action["id"], "--reason", "not now").returncode == 0
    late = stack.cli("approve", action["id"])
    assert (late.returncode, "REJECTED" in late.stderr) == (1, True)
    outage(stack, "rejected")
    incident = stack.incident(lambda i: i["count"] == 2, target="rejected", status="ESCALATED")
    assert "not now" in story(incident)
    assert (stack.history(target="rejected"), restarts(stack, "rejected")) == ([], 0)


def test_a_rejection_binds_every_other_error_of_the_target(stack):
    stack.report("by hand", component="siblings", type="memory_exhausted")
    stack.post(f"/api/actions/{stack.action(target='siblings')['id']}/reject")
    outage(stack, "siblings")
    stack.incident(lambda i: i["type"] == "service_down", target="siblings", status="ESCALATED")
    assert restarts(stack, "siblings") == 0


def test_of_a_person_and_the_countdown_exactly_one_wins(stack):
    """Each racer rejects a little later, so that both sides win some."""

    def race(name):
        action = stack.action(target=name)
        due = action["createdAt"]
        wait_for(lambda: _seconds_since(due) >= 0.93 + RACERS.index(name) * 0.02)
        return stack.http.post(f"/api/actions/{action['id']}/reject").status_code

    for name in RACERS:
        outage(stack, name)
    with ThreadPoolExecutor(len(RACERS)) as pool:
        answers = list(pool.map(race, RACERS))
    for name, answer in zip(RACERS, answers, strict=True):
        status, ran = {200: ("ESCALATED", 0), 409: ("RESOLVED", 1)}[answer]
        kinds = [e["kind"] for e in stack.incident(target=name, status=status)["timeline"]]
        assert (kinds.count("approved") + kinds.count("rejected"), restarts(stack, name)) == (
            1,
            ran,
        )


def _seconds_since(moment):
    return (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()


def test_modify_offers_only_what_is_declared_and_needs_a_new_approval(stack):
    old = waiting(stack, "modified")
    for body in (
        {"rung": 3},
        {"rung": 2, "parameters": {"SIZE": "rm -rf"}},
        {"command": ["x"]},
        {},
    ):
        assert stack.http.post(f"/api/actions/{old['id']}/modify", json=body).status_code == 400
    done = stack.cli("modify", old["id"], "--rung", "2", "--set", "SIZE=large", "--json")
    new = json.loads(done.stdout)
    assert (new["type"], new["safety"], new["status"]) == ("RUN_COMMAND", "MANUAL", old["status"])
    assert stack.http.post(f"/api/actions/{old['id']}/approve").status_code == 409
    stack.post(f"/api/actions/{new['id']}/approve")
    stack.incident(target="modified", status="RESOLVED")
    assert ((stack.folder / "size").read_text(), restarts(stack, "modified")) == ("large\n", 0)


def test_heal_gets_no_more_than_the_rules_allow(stack):
    result = stack.post("/heal", {"errorId": outage(stack, "asked"), "action": 13})
    assert (result["success"], result["metadata"]["status"]) == (False, "AWAITING_APPROVAL")
    assert result["metadata"]["id"] == stack.action(target="asked")["id"]
    assert restarts(stack, "asked") == 0


def test_an_emergency_halts_its_target_until_a_person_resumes_it(stack):
    stack.report("everything at once", component="halted", type="cascade_failure")
    halt = stack.action(target="halted")
    asked = stack.post("/heal", {"errorId": halt["incidentId"], "action": "RESTART_SERVICE"})
    assert (halt["safety"], asked["success"]) == ("EMERGENCY", False)
    outage(stack, "halted")
    outage(stack, "bystander")
    held_back(stack, "halted", "is halted")
    stack.incident(target="bystander", status="RESOLVED")
    assert restarts(stack, "halted") == 0
    assert "the halt of halted" in stack.cli("resume", "halted").stdout
    wait_restarts(stack, "halted", 1)
    assert stack.get(f"/api/incidents/{halt['incidentId']}")["status"] == "RESOLVED"


def test_pause_stops_all_healing_but_not_ingestion(stack):
    assert json.loads(stack.cli("pause", "--json").stdout)["by"].endswith("(operator)")
    try:
        outage(stack, "paused")
        held_back(stack, "paused", "healing is paused")
        assert restarts(stack, "paused") == 0
    finally:
        assert json.loads(stack.cli("resume", "--json").stdout) == {"lifted": ["the pause"]}
    wait_restarts(stack, "paused", 1)


def test_a_hold_expires_by_itself(stack):
    until = stack.post("/api/holds", {"target": "held", "for": "2s"})["until"]
    outage(stack, "held")
    stack.incident(target="held", status="RESOLVED")
    assert _seconds_since(stack.history(target="held")[0]["appliedAt"]) < _seconds_since(until)


def test_a_hold_lasts_as_long_as_the_deploy(stack):
    deploy = (
        "import json, subprocess, sys, pathlib\n"
        "lazarus = [sys.executable, '-m', 'lazarus_tasks']\n"
        "about = ['--component=deployed', '--type=service_down']\n"
        "subprocess.run([*lazarus, 'send', 'down', *about])\n"
        "listing = [*lazarus, 'incidents', '--target=deployed', '--json']\n"
        "while b'on hold' not in subprocess.check_output(listing): pass\n"
        "pathlib.Path('deployed.up').touch()\n"
        "sys.exit(7)"
    )
    done = stack.cli("hold", "deployed", "--for", "10m", "--", sys.executable, "-c", deploy)
    assert done.returncode == 7, done.stderr
    assert stack.incident(target="deployed", status="RESOLVED")["resolution"] == "not_needed"
    assert restarts(stack, "deployed") == 0
    assert "did you mean deployed" in stack.cli("hold", "deployd", "--for", "1m").stderr


def test_decisions_survive_a_restart_and_an_approval_is_for_one_plan(stack):
    stack.stop()
    write_config(stack.folder, CONFIG | {"decision": {"autoApproveTimeout": "1h"}})
    ports = {key: value for key, value in stack.state.items() if key.endswith(("Port", "Url"))}
    stack.start()
    assert ports.items() <= stack.state.items()
    manual, edited, delayed = (waiting(stack, name) for name in ("patient", "edited", "delayed"))
    later = json.loads(stack.cli("delay", delayed["id"], "--for", "5h", "--json").stdout)
    assert later["autoApproveAt"] > delayed["autoApproveAt"]
    stack.stop()
    other = at_level("MANUAL", "edited") | {"restart": ["sh", "-c", f"{NOTE}; {MEND}; echo new"]}
    write_config(stack.folder, CONFIG | {"targets": TARGETS | {"edited": other}})
    stack.start()
    for action in (manual, edited):
        stack.post(f"/api/actions/{action['id']}/approve")
    stack.incident(target="patient", status="RESOLVED")
    again = stack.action(lambda a: a["id"] != edited["id"], target="edited")
    assert (again["status"], "echo new" in again["plan"][0]) == ("AWAITING_APPROVAL", True)
    assert stack.action(target="delayed")["autoApproveAt"] == later["autoApproveAt"]
    assert (restarts(stack, "edited"), restarts(stack, "delayed")) == (0, 0)
