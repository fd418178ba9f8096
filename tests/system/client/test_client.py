"""The client against a server that can be made to fail in each way."""

import asyncio
import json
import logging
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from lazarus_tasks import client as package
from lazarus_tasks.client import Client, LoggingHandler, _sender, _spool
from lazarus_tasks.sources.events import read_event, read_signal
from tests.support import T0, free_port, wait_for


@pytest.fixture
def client(server, tmp_path):
    with Client("shop", url=server.url, token="t0ken", spool_dir=tmp_path) as made:
        yield made
        made.close(0)


@pytest.fixture
def run_app(server, tmp_path):
    def run(code, url=server.url):
        env = {"LAZARUS_URL": url, "LAZARUS_SPOOL_DIR": str(tmp_path)}
        start = "from lazarus_tasks.client import Client; client = Client('job')\n"
        command = [sys.executable, "-c", start + textwrap.dedent(code)]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True)

    return run


def spooled(folder):
    files = sorted(folder.rglob("*.jsonl"))
    return [json.loads(line)["message"] for f in files for line in f.read_bytes().splitlines()]


def test_an_exception_arrives_with_its_cause_and_the_token(server, client):
    try:
        raise ValueError("cannot save") from OSError(28, "No space left on device")
    except ValueError as error:
        event_id = client.report(error, context={"orderId": 7}, severity="critical")
    assert client.flush(30)
    event = read_event(server.taken()[0], T0)
    assert (event.id, event.component, event.severity) == (event_id, "shop", "CRITICAL")
    assert (event.message, event.context) == ("ValueError: cannot save", {"orderId": 7})
    assert "No space left" in event.stack_trace and event.occurred_at
    assert server.requests[0].headers["Authorization"] == "Bearer t0ken"


def test_reports_gather_into_batches_while_the_server_is_busy(server, client):
    server.open.clear()
    client.report("first")
    assert server.arrived.wait(30)
    for n in range(1000):
        client.report(f"failure {n}")
    server.open.set()
    assert client.flush(30)
    assert server.messages() == ["first", *(f"failure {n}" for n in range(1000))]
    assert len(server.requests) == 3


def test_whatever_the_application_hands_over_becomes_a_valid_event(server, client):
    class Unprintable(Exception):
        def __str__(self):
            raise RuntimeError

    cycle = {}
    cycle["again"] = cycle
    odd = {(1, 2): float("nan"), "cycle": cycle, "big": [["é" * 9000] * 99] * 99, "n": 10**5000}
    client.report(Unprintable(), context={**odd, "object": Unprintable(), "agentName": "a"})
    client.report("\ud800" + "😀" * 10**6, context="not a mapping")
    client.report(None)
    assert client.flush(30)
    events = [read_event(raw, T0) for raw in server.taken()]
    assert len(events) == 3 and events[0].context["agentName"] == "a"
    assert all(len(json.dumps(raw)) < 2**20 for raw in server.taken())


@pytest.mark.parametrize("failure", [503, 500, 429, 401, 404, (200, b"<html>a proxy</html>")])
def test_an_outage_is_spooled_privately_and_sent_afterwards(server, client, tmp_path, failure):
    server.fail_with(failure)
    event_id = client.report("kept")
    assert not client.flush(30)
    assert spooled(tmp_path) == ["kept"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in tmp_path.rglob("*"))
    server.recover()
    assert client.flush(30)
    assert (server.taken()[-1]["id"], spooled(tmp_path), client.dropped) == (event_id, [], 0)


def test_the_spool_is_sent_without_being_asked(server, client, tmp_path):
    server.fail_with(503)
    client.report("kept")
    wait_for(lambda: spooled(tmp_path))
    server.recover()
    wait_for(lambda: server.messages() == ["kept"])


def test_a_batch_is_split_until_only_the_oversized_event_is_lost(server, client, caplog):
    server.fail_with(503)
    for message in ("a", "huge", "b"):
        client.report(message)
    client.flush(30)
    server.answer = lambda path, body: (413, {"error": "too big"}) if b"huge" in body else 202
    assert client.flush(30)
    assert (server.messages(), client.dropped) == (["a", "b"], 1)
    assert "too big" in caplog.text


def test_memory_is_bounded_while_the_server_hangs(server, client, monkeypatch):
    monkeypatch.setattr(_sender, "MAX_QUEUED_BYTES", 10_000)
    server.open.clear()
    client.report("first")
    assert server.arrived.wait(30)
    for _ in range(100):
        client.report("x" * 1000)
    server.open.set()
    assert client.flush(30)
    assert client.dropped > 90 and len(server.taken()) + client.dropped == 101


def test_a_full_spool_lets_the_oldest_go(server, client, tmp_path, monkeypatch):
    monkeypatch.setattr(_spool, "MAX_BYTES", 3 * 4096)
    server.fail_with(503)
    for message in "abcde":
        client.report(message)
        client.flush(30)
    assert (spooled(tmp_path), client.dropped) == (["c", "d", "e"], 2)


def test_a_damaged_spool_line_costs_only_itself(server, client, tmp_path):
    server.fail_with(503)
    client.report("whole")
    client.flush(30)
    with next(tmp_path.rglob("*.jsonl")).open("ab") as file:
        file.write(b'\n{"message": "cut o')
    client.flush(30)
    server.recover()
    assert client.flush(30)
    assert (server.messages(), client.dropped) == (["whole"], 1)


def test_events_wait_in_memory_when_the_spool_cannot_be_written(server, tmp_path):
    (tmp_path / "file").touch()
    server.fail_with(503)
    with Client("shop", url=server.url, spool_dir=tmp_path / "file") as client:
        client.report("kept")
        assert not client.flush(30)
        server.recover()
        assert client.flush(30)
    assert server.messages() == ["kept"]


@pytest.mark.parametrize("url", ["localhost:7734", "http://[", "http://127.0.0.1:port"])
def test_a_malformed_address_is_a_warning(url, tmp_path, caplog):
    with Client("shop", url=url, spool_dir=tmp_path) as client:
        client.report("kept")
        assert not client.flush(30)
    assert "not taking reports" in caplog.text and spooled(tmp_path) == ["kept"]


def test_the_next_process_sends_what_one_left_while_the_server_hung(server, run_app, tmp_path):
    server.open.clear()
    server.fail_with(503)
    run_app("client.report('last words')")
    assert set(spooled(tmp_path)) == {"last words"}
    server.open.set()
    wait_for(lambda: server.requests)
    server.recover()
    run_app("client.flush(30)")
    assert (set(server.messages()), spooled(tmp_path)) == ({"last words"}, [])


def test_one_servers_spool_is_not_sent_to_another(server, run_app, tmp_path):
    run_app("client.report('from staging')", url=f"http://127.0.0.1:{free_port()}")
    run_app("client.flush(30)")
    assert (server.messages(), spooled(tmp_path)) == ([], ["from staging"])


def test_children_report_for_themselves_and_all_flush_at_exit(server, run_app):
    run_app("""
        import multiprocessing, os, sys
        client.report("parent")
        if os.fork() == 0:
            client.report("forked")
            sys.exit()
        os.wait()
        child = multiprocessing.get_context("fork").Process(target=client.report, args=["pooled"])
        child.start()
        child.join()
    """)
    wait_for(lambda: len(server.messages()) >= 3)
    assert sorted(server.messages()) == ["forked", "parent", "pooled"]


def test_the_folder_works_alone_with_only_the_standard_library(server, tmp_path):
    shutil.copytree(Path(package.__file__).parent, tmp_path / "copied")
    code = "import copied; c = copied.Client('a', spool_dir='.'); c.report('hello'); c.flush(30)"
    command = [sys.executable, "-S", "-c", code]
    subprocess.run(command, cwd=tmp_path, env={"LAZARUS_URL": server.url}, check=True)
    assert server.messages() == ["hello"]


def test_logging(server, client):
    logger = logging.Logger("shop.cart")
    logger.addHandler(LoggingHandler(client))
    logger.warning("below the level")
    logger.error("skipped", extra={"lazarus": False})
    logger.critical("order %s failed", 7, extra={"agentName": "a"})
    logger.error("wrong %d", "argument")
    logger.error("Saving", exc_info=KeyError("id"))
    assert client.flush(30)
    assert server.messages() == ["order 7 failed", "wrong %d", "Saving: KeyError: 'id'"]
    first = server.taken()[0]
    assert first["severity"] == "CRITICAL"
    assert first["context"] == {"logger": "shop.cart", "agentName": "a"}


def test_the_clients_own_warnings_are_not_reported(server, client, tmp_path, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [LoggingHandler(client, "WARNING")])
    server.fail_with(503)
    client.report("only this")
    client.flush(30)
    assert spooled(tmp_path) == ["only this"]


def test_signals(server, client):
    client.agent_success("builder", task_id="t1")
    client.heartbeat(every=0.1)
    wait_for(lambda: len(server.taken("/signals")) >= 4)
    success, *beats = (read_signal(raw, T0) for raw in server.taken("/signals"))
    assert success.context == {"agentName": "builder", "taskId": "t1"}
    assert {(beat.type, beat.component) for beat in beats} == {("HEARTBEAT", "shop")}


def test_a_stale_heartbeat_is_neither_spooled_nor_sent(server, client, tmp_path, monkeypatch):
    server.fail_with(503)
    client.heartbeat()
    assert not client.flush(30)
    monkeypatch.setattr(_sender, "_SIGNAL_LIFE", 0)
    client.flush(30)
    server.recover()
    assert client.flush(30)
    assert (server.taken("/signals"), spooled(tmp_path)) == ([], [])


async def fails_later(directive):
    raise TimeoutError("still busy")


@pytest.mark.parametrize(
    "handler, answer",
    [
        (lambda d: None, {"success": True}),
        (lambda d: f"retried {d.arguments['taskId']}", {"success": True, "message": "retried t1"}),
        (lambda d: {"tries": 2}, {"success": True, "metadata": {"tries": 2}}),
        (lambda d: False, {"success": False, "error": "the handler returned False"}),
        (lambda d: sys.exit(3), {"success": False, "error": "SystemExit: 3"}),
        (fails_later, {"success": False, "error": "TimeoutError: still busy"}),
        (None, {"success": False, "error": "the application has no handler for TASK_RETRY"}),
    ],
)
def test_a_directive_is_answered_with_its_handlers_outcome(server, client, handler, answer):
    path = server.ask("TASK_RETRY", taskId="t1")
    client.listen({"task_retry": handler} if handler else {}, ["a b", "c/1"])
    assert wait_for(lambda: server.taken(path)) == [answer]
    assert server.requests[0].path == "/directives?target=a+b&target=c%2F1&wait=25"


def test_an_async_handler_runs_on_the_applications_loop(server, client):
    async def application():
        loop = asyncio.get_running_loop()

        async def reconnect(directive):
            return asyncio.get_running_loop() is loop

        path = server.ask("CDP_RECONNECT")
        client.listen({"CDP_RECONNECT": reconnect})
        return await asyncio.to_thread(wait_for, lambda: server.taken(path))

    assert asyncio.run(application()) == [{"success": True}]


def test_a_lost_answer_is_sent_again_without_running_the_handler_again(server, client):
    statuses, runs = iter([503, 200]), []
    server.answer = lambda path, body: next(statuses)
    path = server.ask("TASK_RETRY")
    client.listen({"TASK_RETRY": runs.append})
    wait_for(lambda: server.taken(path))
    assert len(runs) == 1
