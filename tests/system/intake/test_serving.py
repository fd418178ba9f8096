"""What a person meets who starts parts by hand, or runs many targets."""

import gzip
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from lazarus_tasks.cli import status
from lazarus_tasks.stages.notify.links import base_url
from lazarus_tasks.tasks.node import Node
from tests.stack import Stack, clean_environment
from tests.support import LAZARUS, free_port, lazarus, wait_for, write_config
from tests.system.intake.conftest import service

# It stands in for a report that takes long to redact, and ends when the test says so.
_SLOW = """
import os, time
from lazarus_tasks.sources.intake import Intake

def understand(self, raw, *more, real=Intake.understand, **named):
    if isinstance(raw, dict) and raw.get("component") == "slow":
        open("began", "w").close()
        while not os.path.exists("may-end"):
            time.sleep(0.01)
    return real(self, raw, *more, **named)

Intake.understand = understand
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serving")
    (folder / "sitecustomize.py").write_text(_SLOW)
    config = {"targets": {f"web-{n:03}": service("web") for n in range(100)}}
    with Stack(folder, config, env={"PYTHONPATH": str(folder)}) as running:
        yield running


@pytest.mark.parametrize("words", [5000, 100_000])
def test_a_large_report_holds_up_no_other_request(stack, words):
    for name in ("began", "may-end"):
        (stack.folder / name).unlink(missing_ok=True)
    body = gzip.compress(json.dumps({"component": "slow", "message": "x " * words}).encode())
    with ThreadPoolExecutor() as pool:
        headers = {"Content-Encoding": "gzip"}
        slow = pool.submit(stack.http.post, "/ingest", content=body, headers=headers)
        try:
            wait_for((stack.folder / "began").exists)
            stack.report(component="quick")
        finally:
            (stack.folder / "may-end").touch()
        assert slow.result().status_code == 202
    stack.incident(component="slow")


def test_ingest_takes_json_lines(stack):
    lines = b'{"message": "one"}\n{"cut\n{"message": "two"}\n'
    answer = stack.http.post("/ingest", content=lines).json()
    assert (answer["accepted"], [bad["index"] for bad in answer["rejected"]]) == (2, [1])


def test_status_is_short_and_says_what_it_leaves_out(stack):
    stack.post("/api/holds", {"target": "web-099", "for": "1h"})
    short, whole = stack.cli("status").stdout, stack.cli("status", "--all").stdout
    assert "web-099" in short and "web-050" not in short and "70 more" in short
    assert "web-050" in whole


def test_status_says_when_a_count_is_capped(stack, capsys):
    shown = stack.get("/api/status") | {"url": stack.url}
    status._print_health(shown | {"openIncidents": {"NEW": shown["countsUpTo"], "ESCALATED": 2}})
    printed = " ".join(capsys.readouterr().out.split())
    assert "at least 10,000 with no remedy or page, 2 escalated" in printed


def test_links_lead_to_the_port_that_serve_was_given(stack, tmp_path):
    stores = {"redis": {"url": stack.broker_url}, "mongodb": {"uri": stack.state["mongoUrl"]}}
    config, port = write_config(tmp_path, {"storage": stores}), free_port()
    env = clean_environment(LAZARUS_OPERATOR_TOKEN=stack.token)
    with subprocess.Popen(
        [*LAZARUS, "serve", "--port", str(port)], cwd=tmp_path, env=env
    ) as server:
        try:
            wait_for((tmp_path / ".lazarus" / "state.json").exists, 90)
        finally:
            server.terminate()
    assert base_url(Node.find(config).services) == f"http://127.0.0.1:{port}"


def test_several_processes_share_the_port_and_a_dead_one_is_replaced(stack, tmp_path):
    stores = {"redis": {"url": stack.broker_url}, "mongodb": {"uri": stack.state["mongoUrl"]}}
    write_config(tmp_path, {"storage": stores})
    url = f"http://127.0.0.1:{(port := free_port())}/ingest"
    command = [*LAZARUS, "serve", "--port", str(port), "--processes", "2"]
    env = clean_environment(LAZARUS_OPERATOR_TOKEN=stack.token)

    def servers():
        found = {child.pid: child for child in parent.children() if child.status() != "zombie"}
        return len(found) == 2 and found

    with psutil.Popen(command, cwd=tmp_path, env=env) as parent:
        try:
            first, second = wait_for(servers, 90).values()
            first.suspend()
            assert httpx.post(url, json={"message": "a"}, timeout=90, trust_env=False).is_success
            first.kill()
            wait_for(lambda: (now := servers()) and first.pid not in now, 90)
            second.kill()
            wait_for(lambda: not second.is_running(), 90)
            assert httpx.post(url, json={"message": "b"}, timeout=90, trust_env=False).is_success
            last = wait_for(servers, 90).values()
        finally:
            parent.terminate()
    assert not any(each.is_running() for each in last)


def test_a_home_that_cannot_be_written_to_is_named(tmp_path):
    # Below a file, since root may write to a read-only folder.
    (tmp_path / "home").touch()
    done = lazarus("up", "--port", "0", cwd=tmp_path, env={"HOME": f"{tmp_path}/home", "PATH": ""})
    assert done.returncode == 1 and "Set LAZARUS_CACHE_DIR" in " ".join(done.stderr.split())
    assert "Traceback" not in done.stderr
