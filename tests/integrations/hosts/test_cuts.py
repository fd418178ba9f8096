"""A change is made at most once, whenever the link or the host is lost."""

import json
from functools import partial

from tests.integrations.hosts.conftest import CUTS, KILLS
from tests.support import wait_for


def at_order(host):
    return lambda path, body, answer: f"/{host}/" in path and b'"call":"apply"' in (answer or b"")


def at_claim(host):
    return lambda path, body, answer: path == f"/hosts/{host}/claims" and answer is None


def at_grant(host):
    return lambda path, body, answer: path == f"/hosts/{host}/claims" and answer is not None


def at_result(host):
    return lambda path, body, answer: f"/{host}/replies" in path and json.loads(body)["ticket"]


def lease_of(fleet, name):
    return fleet.stack.mongo().get_default_database().targets.find_one({"_id": name})["lease"]


def test_a_cut_at_any_moment_costs_neither_the_heal_nor_a_second_run(fleet):
    fleet.bring_up(*CUTS)
    moments = {
        "before-order": at_order,
        "before-claim": at_claim,
        "before-grant": at_grant,
        "before-result": at_result,
    }
    traps = [
        fleet.balancer.trap(at(name), partial(fleet.network.cut, name))
        for name, at in moments.items()
    ]
    fleet.file("in-apply", "wait").touch()
    for name in CUTS:
        fleet.fail(name)
    wait_for(lambda: fleet.runs("in-apply") and all(trap.is_set() for trap in traps), 60)
    fleet.network.cut("in-apply")
    fleet.file("in-apply", "wait").unlink()
    fleet.wait_until("down", *CUTS)
    wait_for(lambda: all("tries again" in fleet.log(name) for name in CUTS))
    assert [fleet.runs(name) for name in CUTS] == [0, 0, 0, 1, 1]

    for name in CUTS:
        fleet.network.mend(name)
    for name in CUTS:
        assert fleet.healed(name)["resolution"] == "verified"
        assert [each["outcome"] for each in fleet.stack.history(target=name)] == ["verified"]
        assert fleet.runs(name) == 1
        wait_for(lambda name=name: lease_of(fleet, name) is None)


def test_a_host_that_is_killed_and_started_again_repeats_nothing(fleet):
    fleet.bring_up(*KILLS)
    before, during, after = KILLS
    traps = [
        fleet.balancer.trap(at_order(before), partial(fleet.kill, before)),
        fleet.balancer.trap(at_result(after), partial(fleet.kill, after)),
    ]
    fleet.file(during, "wait").touch()
    for name in KILLS:
        fleet.fail(name)
    wait_for(lambda: fleet.runs(during) and all(trap.is_set() for trap in traps), 60)
    fleet.kill(during)
    for name in KILLS:
        fleet.start(name)
    for name in (before, after):
        assert fleet.healed(name)["resolution"] == "verified"
    # Its command has outlived the host, and holds the target.
    wait_for(lambda: fleet.log(during).count("Connected") == 2, 60)
    assert lease_of(fleet, during)["effect"]["open"]
    fleet.file(during, "wait").unlink()
    assert fleet.healed(during)["resolution"] == "verified"
    assert "was lost while applying" in fleet.stack.history(target=during)[0]["result"]["message"]
    wait_for(lambda: lease_of(fleet, during) is None)
    assert [fleet.runs(name) for name in KILLS] == [1, 1, 1]


def test_of_two_processes_with_one_name_the_second_never_repeats_the_first(fleet):
    fleet.bring_up("twin")
    same_folder = fleet.cli("twin", "host", "twin", "--url", fleet.network.url)
    assert "Another `lazarus host twin` is using" in same_folder.stderr
    fleet.machine("twin-2", host="twin")
    fleet.start("twin-2", host="twin")
    [told] = wait_for(lambda: fleet.hosts()["twin"]["mismatches"], 60)
    assert told.startswith("Two processes are connected as the host twin")

    fleet.file("twin", "wait").touch()
    fleet.fail("twin")
    wait_for(lambda: fleet.runs("twin"), 60)
    fleet.network.cut("twin")
    fleet.stack.incident(target="twin", status="ESCALATED", seconds=90)
    assert "Connected" in fleet.log("twin-2")
    assert fleet.stack.history(target="twin")[0]["outcome"] == "unknown"
    assert lease_of(fleet, "twin")["phase"] == "orphaned"
    assert fleet.runs("twin") == 1


def test_a_lost_heal_worker_is_followed_by_one_that_asks_the_host(fleet):
    fleet.bring_up("orphan")
    fleet.file("orphan", "wait").touch()
    fleet.fail("orphan")
    wait_for(lambda: fleet.runs("orphan"), 60)
    for process in fleet.stack.part("worker heal").children():
        process.kill()
    fleet.file("orphan", "wait").unlink()
    assert fleet.healed("orphan")["resolution"] == "verified"
    assert "apply: ran `sh" in " ".join(fleet.stack.history(target="orphan")[0]["evidence"])
    assert fleet.runs("orphan") == 1


def test_a_hold_stops_an_order_that_is_already_on_its_way(fleet):
    stack = fleet.stack
    fleet.bring_up("paused")
    fleet.balancer.trap(
        at_order("paused"),
        lambda: stack.post("/api/holds", {"target": "paused", "for": "1h"}),
    )
    fleet.fail("paused")
    stack.action(lambda action: action["obstacle"] == "hold", target="paused")
    assert fleet.runs("paused") == 0
    assert stack.cli("resume", "paused").returncode == 0
    assert fleet.healed("paused")["resolution"] == "verified"
    assert fleet.runs("paused") == 1


def test_a_host_that_is_away_is_one_page_and_spools_and_heals_nothing(fleet):
    stack, log = fleet.stack, fleet.folder / "dying.log"
    log.touch()
    fleet.bring_up("dying")
    wait_for(lambda: list(fleet.folder.glob("machines/dying/.lazarus/**/logs/*/*.json")))
    fleet.network.cut("dying")
    fleet.wait_until("down", "dying")
    for name in ("dying-a", "dying-b"):
        fleet.fail(name)
    fleet.file("dying-c", "down").touch()
    log.write_text("ERROR written while cut off, password=hunter2hunter2\n")

    def spooled():
        files = fleet.folder.glob("machines/dying/.lazarus/**/spool/*.jsonl")
        return "".join(file.read_text() for file in files)

    wait_for(lambda: "while cut off" in spooled() and "dying-c is down" in spooled(), 60)
    assert "hunter2" not in spooled()
    stack.action(lambda action: action["obstacle"] == "host", target="dying-a")
    stack.incident(target="dying-b", status="ESCALATED")
    [page] = wait_for(lambda: fleet.pages("dying"), 90)
    assert page["title"] == "Lazarus's host dying is down"
    assert "dying-a, dying-b, dying-c" in page["body"]
    assert fleet.runs("dying-a") == fleet.runs("dying-c") == 0

    fleet.kill("dying")
    fleet.network.mend("dying")
    fleet.start("dying")
    for name in ("dying-a", "dying-c"):
        stack.incident(lambda each: each["resolution"] == "verified", 90, target=name)
        assert fleet.runs(name) == 1
    assert stack.incident(lambda each: "cut off" in each["message"], target="dying-c")["count"] == 1
    # What has no remedy, and is still down, now gets the page that was kept back.
    wait_for(lambda: fleet.pages("dying-b") and fleet.pages("dying is back"), 90)
    assert len(fleet.pages("dying")) == 3
    assert not spooled()
