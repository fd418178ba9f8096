"""Real opencode with the plugin, and an agent of its own making, against a live Lazarus."""

import shutil
import subprocess
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import httpx
import pytest

from tests.integrations.opencode.models import ModelServer
from tests.integrations.opencode.server import BRIDGE, Opencode
from tests.stack import Stack
from tests.support import tool, wait_for

TOKEN = "not-a-secret"
REPORTER = {"Authorization": f"Bearer {TOKEN}"}
ENDS = ("RESOLVED", "ESCALATED")
CHAIN = ["mock/first", "mock/second", "mock/third"]
RUNG = ["MODEL_FALLBACK", "COMPACT_SESSION", "TASK_RETRY"]


@pytest.fixture(scope="module")
def models():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def running(tmp_path_factory, models):
    """`builder` is healed through opencode's API and file, and `reviewer` by the plugin."""
    folder = tmp_path_factory.mktemp("agents")
    opencode = Opencode(folder, models, plugin={"LAZARUS_INGEST_TOKEN": TOKEN})
    shared = {"kind": "agent", "models": CHAIN, "budget": {"max": 20}, "readyWithin": "60s"}
    targets = {
        "builder": {
            **shared,
            "match": {"component": "opencode", "context": {"agentName": "builder"}},
            "agent": "builder",
            "opencode": opencode.url,
            "config": str(opencode.config),
        },
        "opencode": {
            **shared,
            "match": {"component": "opencode", "context": {"agentName": "reviewer"}},
            "each": "context.agentName",
            "directives": [*RUNG, "AGENT_RELOAD"],
            "answerWithin": "60s",
        },
        "bot": {
            "kind": "agent",
            "directives": ["MODEL_FALLBACK", "TASK_RETRY"],
            "models": ["small", "large"],
            "coolDown": "1s",
        },
    }
    config = {
        "targets": targets,
        "healing": {"maxRetries": 1},
        "safetyRules": {"CONFIG_ERROR": "AUTO"},
    }
    env = {"LAZARUS_INGEST_TOKEN": TOKEN}
    with Stack(folder / "lazarus", config, env=env) as stack:
        opencode.env["LAZARUS_URL"] = stack.url
        with opencode:
            yield stack, opencode


def incident_of(stack, session, **filters):
    return stack.incident(lambda i: i["event"]["context"].get("sessionId") == session, **filters)


def attempts(stack, incident):
    ours = [a for a in stack.history() if a["incidentId"] == incident["id"]]
    return sorted(ours, key=lambda attempt: attempt["startedAt"])


def roll_back(stack, attempt):
    done = stack.cli("rollback", attempt["actionId"])
    assert done.returncode == 0, done.stdout + done.stderr
    wait_for(lambda: any(a["rolledBack"] for a in stack.history() if a["id"] == attempt["id"]))


def test_the_plugin_type_checks(tmp_path):
    tsc = tool("tsc")
    shutil.copytree(BRIDGE, tmp_path / "plugin", ignore=shutil.ignore_patterns("node_modules"))
    (tmp_path / "node_modules").symlink_to(Path(tsc).readlink().parent.parent)
    done = subprocess.run([tsc, "-p", tmp_path / "plugin"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("agent", ["builder", "reviewer"])
def test_a_session_that_is_too_long_is_finished_on_the_next_model(running, models, agent):
    stack, opencode = running
    models.behave(first="overflow")
    session = opencode.start("count the beans", agent)

    incident = incident_of(stack, session, status="RESOLVED")
    steps = attempts(stack, incident)
    assert [(a["actionType"], a["outcome"]) for a in steps] == [(s, "verified") for s in RUNG]
    assert (incident["type"], steps[0]["safety"]) == ("model_context_length", "AUTO")
    opencode.wait_until_idle(session)
    assert opencode.answer(session) == "answered by second"
    assert opencode.answer(opencode.run("more", agent)) == "answered by second"
    reported = datetime.fromisoformat(incident["event"]["occurredAt"])
    print(f"{agent}: verified {datetime.fromisoformat(steps[-1]['completedAt']) - reported} later")

    models.behave()
    roll_back(stack, steps[0])
    assert opencode.answer(opencode.run("more", agent)) == "answered by first"


def test_a_task_that_no_model_can_take_goes_to_a_person(running, models):
    stack, opencode = running
    models.behave(first="overflow", second="overflow", third="overflow")
    incident = incident_of(stack, opencode.start("count the sand", "reviewer"), status="ESCALATED")
    assert incident["timeline"][-1]["text"].startswith("Giving up")
    assert models.asked("second") and models.asked("third")
    moves = [a for a in attempts(stack, incident) if a["actionType"] == "MODEL_FALLBACK"]
    roll_back(stack, [move for move in moves if move["outcome"] == "verified"][-1])


def test_a_rate_limit_is_reported_long_before_opencode_gives_up(running, models):
    stack, opencode = running
    models.behave(first="limited")
    session = opencode.start("review", "reviewer")
    incident = incident_of(stack, session, status="RESOLVED")
    opencode.wait_until_idle(session)
    assert (incident["type"], opencode.answer(session)) == (
        "model_rate_limit",
        "answered by second",
    )
    assert len(models.asked("first")) < 6  # opencode's own patience

    # Every directive a second time, as when a log reader reports the same failure late.
    late = {"component": "opencode", "type": "model_context_length", "message": "too long"}
    context = {"agentName": "reviewer", "sessionId": session, "model": "mock/first"}
    stack.http.post("/ingest", json=late | context, headers=REPORTER).raise_for_status()
    again = stack.incident(lambda one: one["message"] == "too long", status="RESOLVED")
    said = " ".join(attempt["result"]["message"] for attempt in attempts(stack, again))
    assert "now uses mock/second" in said and "no compaction" in said and "has finished" in said
    assert len(models.asked("second")) == 1


def test_the_plugin_reloads_opencode_only_when_nothing_runs(running, models):
    stack, opencode = running

    def reload(name):
        report = {"component": "opencode", "type": "config_error", "agentName": "reviewer"}
        stack.http.post("/ingest", json=report | {"message": name}, headers=REPORTER)
        return stack.incident(lambda one: one["message"] == name and one["status"] in ENDS)

    models.behave(first="held", second="held")
    session = opencode.start("build")
    refused = reload("while busy")
    assert "a reload would abort them" in refused["timeline"][-1]["text"]
    models.released.set()
    opencode.wait_until_idle(session)
    assert opencode.answer(session) == "answered by first"
    stack.post(f"/api/incidents/{refused['id']}/retry")
    assert (
        stack.incident(lambda i: i["id"] == refused["id"], status="RESOLVED")["resolution"]
        == "verified"
    )


def test_reports_wait_for_lazarus_and_only_failures_become_incidents(running, models):
    stack, opencode = running
    before = {incident["id"] for incident in stack.incidents()}
    stack.part("server").kill()
    models.behave(first=lambda _: "overflow" if len(models.calls) == 1 else None)
    rescued = opencode.run("opencode compacts this", "builder")
    assert opencode.answer(rescued) == "answered by first"
    models.behave(first="denied")
    session = opencode.run("build", "builder")

    def is_back():
        with suppress(httpx.TransportError):
            return stack.http.get("/health")

    wait_for(is_back, 90)
    incident = incident_of(stack, session)
    assert incident["message"] == "The model call to mock/first failed: Incorrect API key provided."
    assert {one["id"] for one in stack.incidents()} - before == {incident["id"]}

    # Lazarus has the task's success, or it would see no contradiction in this.
    task = {"agentName": "builder", "taskId": opencode.messages(rescued)[0]["info"]["id"]}
    error = {"component": "opencode", "message": "it failed", "timestamp": time.time(), **task}
    stack.http.post("/ingest", json=error, headers=REPORTER).raise_for_status()
    stack.incident(lambda one: any("INS-001" in entry["text"] for entry in one["timeline"]))


def test_an_agent_of_any_make_is_healed_through_directives(running):
    stack, _ = running
    report = {"component": "bot", "type": "model_timeout", "message": "no answer", "taskId": "t1"}
    stack.http.post("/ingest", json=report, headers=REPORTER).raise_for_status()
    seen = {}
    while len(seen) < 3:
        query = {"target": "bot", "wait": 30}
        directives = stack.http.get("/directives", params=query, headers=REPORTER).json()["items"]
        assert directives, seen
        for directive in directives:
            seen[directive["name"]] = directive["arguments"]
            path = f"/directives/{directive['id']}"
            stack.http.post(path, json={"success": True}, headers=REPORTER).raise_for_status()
    assert (seen["MODEL_FALLBACK"]["from"], seen["MODEL_FALLBACK"]["to"]) == ("small", "large")
    assert (seen["TASK_RETRY"]["taskId"], seen["TASK_RETRY"]["model"]) == ("t1", "large")
    assert seen["MODEL_RESTORE"]["to"] == "small"
    assert stack.incident(component="bot", status="RESOLVED")["resolution"] == "verified"
