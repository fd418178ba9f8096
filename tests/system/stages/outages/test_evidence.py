"""Faults that the probe cannot see, and what proves that they are gone."""

import json

from tests.support import wait_for
from tests.system.stages.outages.conftest import (
    keep_reporting,
    pages,
    steps,
)
from tests.system.stages.yard import (
    mend,
    restarts,
    story,
    wait_restarts,
)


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
