"""Lazarus notices what is wrong with itself."""

import psutil
import pytest

from tests.stack import Stack
from tests.support import wait_for
from tests.system.intake.conftest import paging, service

_FAST_CLOCK = """
import sys, time
if "far" in sys.argv:
    time.time = lambda real=time.time: real() + 30
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory, hooks):
    folder = tmp_path_factory.mktemp("own-faults")
    (folder / "sitecustomize.py").write_text(_FAST_CLOCK)
    (folder / "remote.up").touch()
    targets = {name: service(name, mode="observe") for name in ("orders", "billing")}
    targets["remote"] = service("remote", host="far", watch="1s")
    config = {"notifications": paging(hooks), "targets": targets}
    with Stack(folder, config, env={"PYTHONPATH": str(folder)}) as running:
        yield running


def probe(stack):
    return next(t for t in stack.get("/api/status")["targets"] if t["host"])["probe"]


def test_a_dead_host_is_one_page_and_its_readings_go_stale(stack, hooks):
    stack.also_run("scheduler")
    host = psutil.Process(stack.also_run("worker", "--host", "far").pid)
    assert wait_for(lambda: probe(stack), 90)["stale"] is False
    wait_for(lambda: "clock of far is 30s ahead" in stack.http.get("/health").text, 60)
    for process in (host, *host.children(recursive=True)):
        process.kill()
    assert "remote" in hooks.first(title="Lazarus's worker on far is down")["body"]
    wait_for(lambda: probe(stack)["stale"])
    assert probe(stack)["fault"] == "cannot tell" and "stale" in stack.cli("status").stdout
    stack.also_run("worker", "--host", "far")
    hooks.first(title="Lazarus's worker on far is back")
    assert len([notice for notice in hooks.got() if "on far" in notice["title"]]) == 2


def test_the_death_of_every_scheduler_is_one_page(stack, hooks):
    members = stack.get("/api/status")["workers"]
    names = [member["name"] for member in members if "scheduler" in member["roles"]]
    schedulers = [psutil.Process(int(name.partition("@")[0].split("-")[1])) for name in names]
    for scheduler in schedulers:
        scheduler.suspend()
    try:
        hooks.first(title="Lazarus's scheduler is down")
    finally:
        for scheduler in schedulers:
            scheduler.resume()
    hooks.first(title="Lazarus's scheduler is back")
    assert len([notice for notice in hooks.got() if "scheduler" in notice["title"]]) == 2


def test_an_id_is_a_repeat_only_from_the_same_sender(stack):
    events = [
        {"id": "1001", "component": name, "message": "it is down", "type": "service_down"}
        for name in ("orders", "billing")
    ]
    stack.post("/ingest", events)
    for event in events:
        stack.post("/ingest", event)
    stack.drained()
    counts = [stack.incident(component=event["component"])["count"] for event in events]
    assert counts == [1, 1]
    healed = stack.post("/heal", {"errorId": "1001", "action": "RESTART_SERVICE"})
    assert healed["metadata"]["incidentId"] == stack.incident(component="billing")["id"]


def test_a_write_that_is_refused_for_good_is_no_outage(stack):
    with stack.mongo() as client:
        client.lazarus.command("collMod", "incidents", validator={"component": {"$ne": "banned"}})
    stack.post("/ingest", [{"component": c, "message": "it broke"} for c in ("banned", "welcome")])
    stack.drained()
    assert stack.incident(component="welcome")["count"] == 1
    letters = wait_for(lambda: stack.get("/api/status")["deadLetters"]["latest"])
    assert ["banned" in letter["body"] for letter in letters] == [True]
    assert "failed validation" in letters[0]["error"]
    assert "MongoDB refuses a document" in stack.http.get("/health").text
