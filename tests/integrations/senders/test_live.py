"""Unmodified senders against a running Lazarus."""

import json
import re
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime

import httpx
import pytest
import yaml

from lazarus_tasks.client import Client
from tests.integrations.senders.programs import TOKEN, running
from tests.support import ROOT, TOOLS, free_port, tool, wait_for

PYTHON_APP = """
import os, sentry_sdk
sentry_sdk.init(os.environ["DSN"], environment="staging", server_name="web-1", release="1",
                auto_enabling_integrations=False, traces_sample_rate=1, shutdown_timeout=60)
sentry_sdk.set_tag("agentName", "builder")

def save(settings):
    try:
        raise OSError(28, "No space left on device")
    except OSError as error:
        raise RuntimeError("cannot save the order") from error

save({"retries": 3, "database": {"password": os.environ["HIDDEN"]}})
"""
NODE_APP = """
const Sentry = require("@sentry/node");
Sentry.init({ dsn: process.env.DSN, release: "storefront@1.2.0", serverName: "web-2" });
function loadCart() {
  const cause = new Error("ENOSPC: no space left on device, write");
  throw new TypeError("cannot load the cart", { cause });
}
try { loadCart(); } catch (error) { Sentry.captureException(error); }
const extra = { pad: "x ".repeat(50000) };
Sentry.captureMessage("a large one", { tags: { component: "bulky" }, extra });
Sentry.close(60000);
"""


def dsn(stack, path="1"):
    return f"{stack.url.replace('://', f'://{TOKEN}@')}/{path}"


def run(program, script, code, **env):
    script.write_text(code)
    command = [program, script]
    return subprocess.run(command, env=env, cwd=script.parent, capture_output=True, timeout=120)


def post(stack, path, body, **headers):
    return httpx.post(stack.url + path, content=body, headers=headers, trust_env=False, timeout=60)


def test_sentry_sdk_for_python(stack, real_sentry, tmp_path):
    env = {"DSN": dsn(stack, "as/orders/1"), "HIDDEN": "hunter2-hunter2"}
    assert run(sys.executable, tmp_path / "app.py", PYTHON_APP, **env).returncode == 1
    incident = stack.incident(component="orders")
    event = incident["event"]
    assert (event["instance"], event["environment"]) == ("web-1", "staging")
    assert (event["type"], event["message"]) == ("disk_full", "RuntimeError: cannot save the order")
    assert event["context"]["agentName"] == "builder" and "retries" in str(event["context"])
    forwarded = wait_for(lambda: [r for r in real_sentry.requests if b"save the order" in r.body])
    for copy in (json.dumps(incident), forwarded[0].body.decode()):
        assert "[REDACTED]" in copy and "hunter2" not in copy and TOKEN not in copy


LOGGING_APP = """
import logging, os, sentry_sdk
from sentry_sdk.integrations.logging import LoggingIntegration
old = sentry_sdk.VERSION.startswith("2.")
options = {"enable_logs": True} if old else {"integrations": [LoggingIntegration()]}
sentry_sdk.init(os.environ["DSN"], server_name="web-3", auto_enabling_integrations=False, **options)
logging.warning("not worth an incident")
logging.error("query failed: %s", "disk I/O error")
try:
    try:
        raise OSError(28, "No space left on device")
    except OSError:
        {}["fallback"]
except KeyError:
    sentry_sdk.capture_exception()
sentry_sdk.flush(60)
"""


@pytest.mark.parametrize("version", [2, 3])
def test_a_logged_error_counts_once_with_either_sentry_sdk(stack, tmp_path, version):
    name, older = f"sdk-{version}", TOOLS / "sentry-sdk-2"
    if version == 2 and not older.exists():
        pytest.skip("sentry-sdk 2 is not installed; .ci/run installs it")
    env = {"DSN": dsn(stack, f"as/{name}/1")} | ({"PYTHONPATH": str(older)} if version == 2 else {})
    assert run(sys.executable, tmp_path / "app.py", LOGGING_APP, **env).returncode == 0
    stack.drained()
    found = {incident["message"]: incident for incident in stack.incidents(component=name)}
    assert found.keys() == {"query failed: disk I/O error", "KeyError: 'fallback'"}
    assert {(each["count"], each["event"]["instance"]) for each in found.values()} == {(1, "web-3")}
    if version == 3:
        assert "During handling" in found["KeyError: 'fallback'"]["event"]["stackTrace"]


def test_sentry_sdk_for_node(stack, tmp_path):
    modules = TOOLS / "sentry-node" / "node_modules"
    if not modules.exists():
        pytest.skip("@sentry/node is not installed; .ci/run installs it")
    env = {"DSN": dsn(stack).replace(TOKEN, re.sub(r"\W", "_", TOKEN)), "NODE_PATH": str(modules)}
    assert run(tool("node", on_path=True), tmp_path / "app.js", NODE_APP, **env).returncode == 0
    event = stack.incident(component="storefront")["event"]
    assert (event["instance"], event["environment"]) == ("web-2", "production")
    assert event["type"] == "disk_full"
    assert event["stackTrace"].startswith("TypeError: cannot load the cart\n    at loadCart (")
    assert stack.incident(component="bulky")["message"] == "a large one"


def test_the_documented_way_to_report_to_both(stack, server, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reporting.md").read_text(), re.S)
    recipe = next(block for block in blocks if "before_send" in block)
    recipe = recipe.replace("http://TOKEN@localhost:7734/as/checkout/1", dsn(stack, "as/both/1"))
    start = f"import atexit, sentry_sdk\nREAL_SENTRY_DSN = 'http://k@127.0.0.1:{server.port}/2'\n"
    run(sys.executable, tmp_path / "app.py", f"{start}{recipe}1 / 0\n")
    assert stack.incident(component="both")["message"] == "ZeroDivisionError: division by zero"
    assert wait_for(lambda: server.requests)[0].path == "/api/2/envelope/"


def test_the_store_route_wants_the_key_and_forwards_only_once(stack, real_sentry):
    def store(message, key=TOKEN, **headers):
        body = json.dumps({"event_id": message, "message": message})
        return post(stack, f"/api/4/store/?sentry_key={key}", body, **headers)

    assert store("refused", key="wrong").status_code == 401
    assert store("second-hand", **{"X-Lazarus-Forwarded": "1"}).status_code == 200
    assert store("first-hand").json()["id"] == "first-hand"
    wait_for(lambda: any(b"first-hand" in r.body for r in real_sentry.requests))
    assert not any(b"second-hand" in r.body for r in real_sentry.requests)
    wait_for(lambda: len(stack.incidents(component="sentry-4")) == 2)


def test_a_hanging_sentry_does_not_hold_up_ingestion(stack, real_sentry):
    real_sentry.open.clear()
    try:
        for _ in range(3):
            post(stack, f"/api/5/store/?sentry_key={TOKEN}", '{"message": "still heard"}')
        stack.incident(lambda incident: incident["count"] == 3, component="sentry-5")
    finally:
        real_sentry.open.set()


@pytest.mark.parametrize(
    "path, body, status",
    [
        ("/api/1/envelope/", '{}\n{"type":"session"}\n{}', 200),
        ("/api/1/envelope/", "<html>", 400),
        ("/api/1/store/", json.dumps({"message": "x " * 2**20}), 413),
        ("/alertmanager", '{"alerts": []}', 202),
        ("/alertmanager", '{"alerts": [1]}', 400),
    ],
    ids=["no error in it", "no envelope", "oversized", "no alerts", "no alert"],
)
def test_odd_bodies(stack, path, body, status):
    headers = {"Authorization": f"Bearer {TOKEN}", "X-Lazarus-Forwarded": "1"}
    answer = post(stack, path, body, **headers)
    assert (answer.status_code, "error" in answer.json()) == (status, status >= 400)


def test_an_alert_opens_an_incident_and_its_end_resolves_it(stack, tmp_path):
    hook = {
        "url": f"{stack.url}/alertmanager",
        "http_config": {"authorization": {"credentials": TOKEN}},
    }
    route = {"receiver": "lazarus", "group_wait": "0s", "group_interval": "1s"}
    config = {"route": route, "receivers": [{"name": "lazarus", "webhook_configs": [hook]}]}
    (tmp_path / "alertmanager.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--web.listen-address={address}", "--cluster.listen-address="]
    flags += ["--config.file=alertmanager.yml", "--storage.path=data"]
    started = datetime.now(UTC).isoformat()

    def tell(job, **times):
        labels = {"alertname": "Down", "job": job, "env": "prod", "lazarus_type": "service_down"}
        alert = {"labels": labels, "annotations": {"summary": "no answer"}, "startsAt": started}
        with suppress(httpx.TransportError):
            url = f"http://{address}/api/v2/alerts"
            return httpx.post(url, json=[alert | times], trust_env=False).is_success

    with running([tool("prometheus-alertmanager"), *flags], cwd=tmp_path):
        wait_for(lambda: tell("search") and tell("mail"))
        incident = stack.incident(component="search")
        stack.incident(component="mail")
        assert tell("search", endsAt=datetime.now(UTC).isoformat())
        stack.incident(component="search", status="RESOLVED")
        # As when Prometheus was away for so long that the alert timed out.
        assert tell("search")
        again = stack.incident(lambda found: found["status"] != "RESOLVED", component="search")
        assert again["event"]["context"]["resolvedBySender"]
    assert (incident["type"], incident["message"]) == ("service_down", "Down: no answer")
    stack.drained()
    # It came again beside the resolved one, and counts once.
    (still_firing,) = stack.incidents(component="mail")
    assert still_firing["count"] == 1 and still_firing["status"] != "RESOLVED"


def test_the_client_reports_and_its_answer_verifies_the_remedy(stack, tmp_path):
    asked = []
    with Client("crawler", url=stack.url, token=TOKEN, spool_dir=tmp_path) as client:
        client.listen({"CDP_RECONNECT": asked.append})
        client.report(ConnectionError("the socket closed"), type="cdp_disconnect")
        client.report("a typo", severity="eror")
        client.heartbeat()
        stack.incident(component="crawler", status="RESOLVED")
        assert client.flush(30) and client.dropped == 1
    assert [(d.name, d.target) for d in asked] == [("CDP_RECONNECT", "crawler")]
    assert [action["outcome"] for action in stack.actions(component="crawler")] == ["verified"]
