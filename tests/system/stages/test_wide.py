"""Many targets at once: one is tried, one page is sent, and nobody else waits."""

import socket
from collections import Counter

import pytest

from tests.stack import Stack
from tests.support import wait_for
from tests.system.stages.outages.conftest import pages
from tests.system.stages.yard import NOTE, outage, restarts, service

CUT = [f"cut{n}" for n in range(30)]


@pytest.fixture(scope="module")
def path():
    """The way to many healthy services. It accepts connections only while a test listens."""
    with socket.socket() as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        listener.bind(("127.0.0.1", 0))
        yield listener.getsockname()


def open_way(path):
    return socket.create_server(path, backlog=4096, reuse_port=True)


@pytest.fixture(scope="module")
def stack(tmp_path_factory, path):
    probe = {"tcp": f"{path[0]}:{path[1]}"}
    cut = {"probe": probe, "watch": "1s", "failAfter": 2, "readyWithin": "15s"}
    fleet = {
        "kind": "service",
        "each": "instance",
        "restart": ["sh", "-c", f"{NOTE}; cp cure fleet$LAZARUS_INSTANCE.up"],
        "probe": {"command": ["sh", "-c", "test -e fleet$LAZARUS_INSTANCE.up"], "timeout": "20s"},
    }
    config = {
        "detection": {"relapseWindow": "1s"},
        "healing": {"concurrency": 2},
        "targets": {name: service(name, **cut) for name in CUT}
        | {"fleet": fleet, "bystander": service("bystander")},
    }
    way = open_way(path)
    with Stack(tmp_path_factory.mktemp("wide"), config) as running:
        running.way = way
        yield running
    running.way.close()


def touched(stack):
    return sum(restarts(stack, name) for name in CUT)


def all_are(stack, status):
    latest = {i["target"]: i["status"] for i in reversed(stack.incidents()) if i["target"] in CUT}
    return Counter(latest.values())[status] == len(CUT)


def test_a_path_that_comes_back_is_not_claimed_as_a_heal(stack, path):
    stack.way.close()
    wait_for(lambda: touched(stack), 60)
    wait_for(lambda: sum(i["target"] in CUT for i in stack.incidents()) > 5)
    stack.way = open_way(path)
    wait_for(lambda: {i["status"] for i in stack.incidents()} == {"RESOLVED"}, 60)
    assert touched(stack) == 1
    assert "verified" not in {attempt["outcome"] for attempt in stack.history()}
    wait_for(lambda: not any(incident["endsAt"] for incident in stack.incidents()), 60)


def test_a_cut_path_is_one_try_and_one_page(stack, path):
    before, known = touched(stack), {incident["id"] for incident in stack.incidents()}
    stack.way.close()
    [page] = wait_for(lambda: pages(stack, *CUT), 90)
    assert "29 other targets failed with it" in page["text"]
    outage(stack, "bystander")
    stack.incident(target="bystander", status="RESOLVED")
    new = [i for i in stack.incidents() if i["target"] in CUT and i["id"] not in known]
    assert (touched(stack) - before, len({incident["outageId"] for incident in new})) == (1, 1)
    stack.way = open_way(path)
    wait_for(lambda: all_are(stack, "RESOLVED"), 60)
    assert (touched(stack) - before, len(pages(stack, *CUT))) == (1, 1)


def test_a_remedy_that_cures_is_widened_to_all(stack):
    (stack.folder / "cure").touch()
    down = {"component": "fleet", "type": "service_down", "message": "it is down"}
    stack.post("/ingest", [down | {"instance": f"n{n}"} for n in range(40)])
    wait_for(lambda: len(stack.incidents(component="fleet", status="RESOLVED")) == 40, 120)
    assert [restarts(stack, f"fleetn{n}") for n in range(40)] == [1] * 40


def test_a_piece_of_work_has_one_wake_up_queued_however_long_it_waits(stack):
    def sweeps():
        return stack.get(f"/api/incidents/{incident['id']}")["dueAt"]

    worker = stack.part("worker heal")
    worker.suspend()
    try:
        # The first may go to the poll that the worker had already begun.
        stack.post("/api/trials", {"target": "cut0"})
        outage(stack, "bystander", "it is down again")
        incident = stack.incident(
            lambda i: (
                i["dueAt"] and not i["leadId"] and (i["status"] == "HEALING" or i["recheckAt"])
            ),
            target="bystander",
        )
        seen = set()
        wait_for(lambda: seen.add(sweeps()) or len(seen) > 3, 60)
        lists = [
            key
            for key in stack.redis().keys("lazarus.heal.service*")
            if stack.redis().type(key) == b"list"
        ]
        queued = [message for key in lists for message in stack.redis().lrange(key, 0, -1)]
        assert sum(incident["id"].encode() in message for message in queued) == 1
    finally:
        worker.resume()
