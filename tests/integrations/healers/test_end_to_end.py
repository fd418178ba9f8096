"""From a report to a proven remedy, through `lazarus up`."""

import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from websockets.sync.client import connect

from lazarus_tasks.healers.processes import launched
from tests.integrations.healers.chromium import Chromium, Shop, declaration
from tests.stack import QUICK, Stack
from tests.support import free_port, tool, wait_for
from tests.system.healers.programs import agent_that_writes, decisions, mongod, supervised
from tests.system.healers.support import end, start


def nginx(folder):
    port, command = free_port(), [tool("nginx"), "-p", str(folder), "-e", "stderr"]
    command += ["-c", "nginx.conf"]
    paths = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    site = f"access_log off; server {{ listen 127.0.0.1:{port}; return 200; }}"
    site += "".join(f"{name}_temp_path nginx-temp;" for name in paths)
    (folder / "nginx.conf").write_text(f"daemon off; pid nginx.pid; events {{}} http {{ {site} }}")
    probe = {"http": f"http://127.0.0.1:{port}/"}
    return {
        "nginx-conf": {"kind": "file", "path": "nginx.conf", "validator": [*command, "-t"]},
        "nginx": {"kind": "service", "start": command, "probe": probe, "dependsOn": "nginx-conf"},
    }


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder, started = tmp_path_factory.mktemp("healers"), []

    def run(argv, **options):
        started.append(start(argv, cwd=folder, **options))
        return started[-1]

    def end_all():
        end(started)
        for record in folder.glob(".lazarus/targets/*/process.json"):
            end(launched(record))

    with ExitStack() as cleanup:
        cleanup.callback(end_all)
        shop = cleanup.enter_context(Shop())
        browser = declaration(folder, shop) | {"saveEvery": "1s"}
        chromium = Chromium(run, browser)
        chromium.log_in(shop)
        (folder / "app.yaml").write_text("port: 80\n")
        targets = {
            "scraper": browser | {"directives": True},
            "web": supervised(folder, run),
            "app-config": {"kind": "file", "path": "app.yaml"},
            **nginx(folder),
            "orders-db": mongod(folder),
            "decisions": decisions(folder),
        }
        healing = QUICK["healing"] | agent_that_writes(5)["healing"]
        stack = cleanup.enter_context(
            Stack(folder, QUICK | {"healing": healing, "targets": targets})
        )
        yield SimpleNamespace(stack=stack, folder=folder, shop=shop, chromium=chromium)


def story(stack, incident):
    attempts = [a for a in stack.history() if a["incidentId"] == incident["id"]]
    return [(attempt["actionType"], attempt["outcome"]) for attempt in reversed(attempts)]


def reconnect_when_asked(stack):
    """What an application with a bridge does."""
    [directive] = wait_for(lambda: stack.get("/directives", target="scraper", wait=5)["items"], 90)
    assert directive["name"] == "CDP_RECONNECT"
    with connect(directive["arguments"]["wsEndpoint"], proxy=None) as socket:
        socket.send('{"id": 1, "method": "Browser.getVersion"}')
        assert "Chrome" in socket.recv(30)
    stack.post(f"/directives/{directive['id']}", {"success": True})


def approve(stack, type):
    waiting = stack.action(lambda action: action["type"] == type, status="AWAITING_APPROVAL")
    stack.post(f"/api/actions/{waiting['id']}/approve", {})
    return stack.action(lambda action: action["id"] == waiting["id"], status="COMPLETED")


def test_a_dropped_connection_is_reconnected_by_the_application(world):
    stack, reported = world.stack, time.monotonic()
    stack.report("WebSocket connection closed", component="scraper")
    reconnect_when_asked(stack)
    incident = stack.incident(component="scraper", status="RESOLVED")
    print(f"from report to verified: {time.monotonic() - reported:.2f}s")
    assert story(stack, incident) == [("CDP_RECONNECT", "verified")]


def test_a_killed_browser_is_logged_in_again(world):
    stack = world.stack
    wait_for(lambda: list(stack.data_dir.glob("targets/scraper/session-*.json")))
    end([world.chromium.process])
    reported = time.monotonic()
    stack.report("the browser has gone", component="scraper", type="chrome_crash")
    reconnect_when_asked(stack)
    incident = stack.incident(lambda i: i["type"] == "chrome_crash", status="RESOLVED")
    print(f"from report to logged in: {time.monotonic() - reported:.2f}s")
    assert story(stack, incident) == [
        ("CDP_RECONNECT", "failed"),
        ("CHROME_RESPAWN", "verified"),
        ("SESSION_RESTORE", "verified"),
    ]
    assert "pears" in world.chromium.evaluate(f"{world.shop.url}/account", "localStorage.cart")


def test_supervisord_brings_a_service_back(world):
    world.stack.report(component="web", type="service_down")
    incident = world.stack.incident(component="web", status="RESOLVED")
    assert story(world.stack, incident) == [("RESTART_SERVICE", "verified")]


def test_a_repaired_file_can_be_rolled_back_unless_it_was_edited(world):
    stack, file = world.stack, world.folder / "app.yaml"
    wait_for(lambda: list(stack.data_dir.glob("targets/app-config/last-good-" + "?" * 12)))
    file.write_text("port: [")
    stack.report("cannot parse app.yaml", component="app-config", type="config_error")
    repair = stack.action(target="app-config", status="COMPLETED")
    assert file.read_text() == "port: 80\n"

    file.write_text("port: 81\n")
    refused = stack.cli("rollback", repair["id"])
    assert refused.returncode and "changed since" in " ".join(
        (refused.stdout + refused.stderr).split()
    )
    file.write_text("port: 80\n")
    undone = stack.cli("rollback", repair["id"])
    assert undone.returncode == 0, undone.stdout + undone.stderr
    assert file.read_text() == "port: ["


def test_nginx_is_started_only_once_its_file_is_mended(world):
    stack, file = world.stack, world.folder / "nginx.conf"
    wait_for(lambda: list(stack.data_dir.glob("targets/nginx-conf/last-good-" + "?" * 12)))
    good = file.read_text()
    file.write_text(good.replace("listen", "lisen"))
    stack.report(component="nginx", type="service_down")
    stack.incident(component="nginx", status="RESOLVED")
    done = [a for a in reversed(stack.history()) if a["target"].startswith("nginx")]
    assert [(attempt["actionType"], attempt["outcome"]) for attempt in done] == [
        ("CONFIG_REPAIR", "verified"),
        ("RESTART_SERVICE", "verified"),
    ]
    assert file.read_text() == good


def test_mongod_is_started_only_after_approval(world):
    stack = world.stack
    stack.report("MongoNetworkError: connect ECONNREFUSED", component="orders-db")
    assert stack.action(target="orders-db", status="AWAITING_APPROVAL")["safety"] == "MANUAL"
    assert not list((world.folder / "second-mongod").iterdir())
    assert approve(stack, "MONGO_RECONNECT")["outcome"] == "verified"


def test_a_decision_is_reported_rolled_back_and_patched(world):
    stack, folder = world.stack, world.folder / "repo" / "decisions"
    limits = folder / "active" / "DECISION_041_limits.md"
    message, context = "DECISION_041 implementation error", {"decisionId": "DECISION_041"}
    error = stack.report(message, component="decisions", context=context)
    approve(stack, "REPORT_TO_FORGEWRIGHT")
    assert len(list(folder.glob("bugfixes/BUGFIX_DECISION_041_*.md"))) == 1

    for action, limit in (("DECISION_ROLLBACK", 10), ("PATCH_DECISION", 5)):
        limits.write_text("# Limits\nlimit: none\n")
        stack.post("/api/pause")
        asked = stack.post("/heal", {"errorId": error, "action": action})["metadata"]["id"]
        first = stack.action(lambda a, asked=asked: a["id"] == asked and a["diff"])["diff"]
        assert ("not drafted yet" in first) == (action == "PATCH_DECISION")
        stack.post("/api/resume")
        change = f"-limit: none\n+limit: {limit}"
        shown = stack.action(lambda a, c=change: c in (a["diff"] or ""), status="AWAITING_APPROVAL")
        assert f"+limit: {limit}" in stack.cli("why", shown["id"]).stdout
        assert "limit: none" in limits.read_text()
        assert approve(stack, action)["outcome"] == "verified"
        assert f"limit: {limit}" in limits.read_text()
