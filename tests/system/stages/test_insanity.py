from datetime import UTC, datetime, timedelta

import pytest

from tests.stack import Stack
from tests.support import wait_for
from tests.system.stages.yard import NOTE, at_level, outage, restarts, service, story

AGENTS = {"kind": "agent", "each": "context.agentName", "restart": ["sh", "-c", NOTE]}
CONFIG = {
    "detection": {"insanityCheckInterval": "1s"},
    "decision": {"autoApproveTimeout": "1h", "maxQueueSize": 6},
    "targets": {
        "agents": AGENTS,
        "web": service("web"),
        "crowd": at_level("MANUAL", "crowd", each="instance"),
    },
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("insanity"), CONFIG) as running:
        yield running


def crash(stack, agent, message="the agent died"):
    stack.report(message, component="agents", type="agent_crash", context={"agentName": agent})


def test_an_error_after_success_at_the_same_task_is_a_contradiction(stack):
    work = {"agentName": "writer", "taskId": "t1"}
    stack.post("/signals", {"type": "AGENT_SUCCESS", "component": "office", "context": work})
    stack.drained()
    stack.report("another task went wrong", component="office", context=work | {"taskId": "t2"})
    stack.report("that task went wrong", component="office", context=work)
    assert "INS-001" in story(stack.incident(component="office", status="ESCALATED"))
    assert stack.incident(component="office", status="NEW")["message"] == "another task went wrong"


def test_the_periodic_check_finds_a_success_that_was_reported_late(stack):
    now, work = datetime.now(UTC), {"agentName": "painter", "taskId": "t1"}
    stack.report("smudged", component="studio", context=work, occurredAt=now.isoformat())
    stack.incident(component="studio", status="NEW")
    before = (now - timedelta(seconds=1)).isoformat()
    late = {"type": "AGENT_SUCCESS", "component": "studio", "context": work, "occurredAt": before}
    stack.post("/signals", late)
    assert stack.incident(component="studio", status="ESCALATED")["findings"] == ["INS-001"]


def test_incidents_with_one_correlation_id_are_shown_together(stack):
    for component in ("front", "back"):
        stack.report("request failed", component=component, correlationId="request-7")
    stack.drained()
    shown = stack.get(f"/api/incidents/{stack.incident(component='front')['id']}")
    assert [other["component"] for other in shown["related"]] == ["back"]


def test_three_crashed_agents_are_one_emergency_that_halts_only_them(stack):
    for agent in ("ann", "ann", "bob"):
        crash(stack, agent)
    stack.drained()
    assert stack.incidents(component="lazarus") == []
    crash(stack, "cat")
    crash(stack, "cat")
    stack.drained()
    [emergency] = [action for action in stack.actions() if action["safety"] == "EMERGENCY"]
    assert emergency["escalationPath"] == ["NOTIFY_ALL", "HALT_OPERATIONS", "AWAIT_APPROVAL"]
    assert stack.incident(component="lazarus")["type"] == "cascade_failure"
    halted = {
        t["name"]: t["breakers"]["AGENT_RESTART"]
        for t in stack.get("/api/targets")["items"]
        if t["halt"]
    }
    assert halted == {"agents/ann": "OPEN", "agents/bob": "OPEN", "agents/cat": "OPEN"}

    stack.post(f"/api/actions/{stack.action(target='agents/ann')['id']}/approve")
    stack.action(lambda action: "halted" in (action["waitingFor"] or ""), target="agents/ann")
    outage(stack, "web")
    stack.incident(target="web", status="RESOLVED")
    assert restarts(stack, "agentsann") == 0
    stack.post("/api/resume", {"target": "agents"})
    wait_for(lambda: restarts(stack, "agentsann") == 1)


def test_past_the_queue_size_actions_are_escalated_not_dropped(stack):
    faults = ("ate", "burst", "choked", "drowned", "expired", "fell", "gave up", "hung")
    for fault in faults:
        outage(stack, "crowd", instance=fault)
    stack.drained()
    incidents = stack.incidents(component="crowd")
    assert len(incidents) == len(faults)
    assert stack.get("/health")["stats"]["pendingActions"] == 6
    assert "maxQueueSize" in story(incidents[0])
    assert {incident["status"] for incident in incidents} == {"ACK", "ESCALATED"}
