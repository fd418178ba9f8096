"""One Lazarus for these files. Each test breaks targets of its own."""

from datetime import UTC, datetime

import pytest

from tests.stack import Stack
from tests.support import wait_for
from tests.system.client.stand_in import StandIn
from tests.system.stages.yard import (
    MEND,
    NOTE,
    at_level,
    service,
    until_told,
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


@pytest.fixture(scope="package")
def pager():
    return StandIn()


@pytest.fixture(scope="package")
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


def told(stack, name):
    return [n for n in stack.pager.taken("/page") if n.get("data", {}).get("target") == name]
