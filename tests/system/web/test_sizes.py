import gzip
import json
import resource
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pytest

from lazarus_tasks.web.limits import MAX_HEAD
from tests.support import LAZARUS, free_port, wait_for, write_config
from tests.system.web.conftest import INGEST_TOKEN, dead_letters

MB = 1024 * 1024
HEAD = f"POST /ingest HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {INGEST_TOKEN}\r\n"


@contextmanager
def growth_below(process, megabytes):
    before, seen, done = process.memory_info().rss, [], threading.Event()

    def watch():
        while not done.wait(0.005):
            seen.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    assert max(seen, default=before) - before < megabytes * MB


def connect(stack, sending=""):
    connection = socket.create_connection(("127.0.0.1", stack.state["port"]), 60)
    connection.sendall(sending.encode())
    return connection


def nested(depth):
    return b'{"message":"deep","context":' + b'{"a":' * depth + b"1" + b"}" * (depth + 1)


REFUSED = {
    "event": (lambda: json.dumps({"message": "x" * MB}), 413, "ingestion.maxErrorSize"),
    "request": (lambda: b" " * (16 * MB + 1), 413, "larger than 16,777,216 bytes"),
    "chunked": (lambda: iter([b" " * MB] * 17), 413, "larger than 16,777,216 bytes"),
    "list": (lambda: json.dumps([{"message": "x"}] * 10_001), 413, "more than 10,000"),
    "values": (lambda: b"[" + b"{}," * (5 * MB) + b"{}]", 413, "more than 2,097,152 values"),
    "nesting": (lambda: nested(33), 400, "nested"),
    "abyss": (lambda: nested(100_000), 400, "nested"),
}


@pytest.mark.parametrize("limit", REFUSED)
def test_past_a_limit_the_answer_names_it(stack, limit):
    body, status, why = REFUSED[limit]
    with growth_below(stack.part("server"), 100):
        answer = stack.http.post("/ingest", content=body())
    assert answer.status_code == status and why in answer.json()["error"]


def test_just_inside_the_limits_everything_is_counted(stack):
    stack.report("roomy", component="roomy", context={"dump": "ab " * (MB // 3 - 100)})
    stack.post("/ingest", [{"message": "roomy", "component": "roomy"}] * 10_000)
    assert stack.http.post("/ingest", content=nested(32)).status_code == 202
    stack.incident(lambda incident: incident["count"] == 10_001, component="roomy")


def test_a_small_body_cannot_inflate_past_the_limit(stack):
    bomb = gzip.compress(b" " * (4 * MB)) * 250
    with growth_below(stack.part("server"), 100):
        answer = stack.http.post("/ingest", content=bomb, headers={"Content-Encoding": "gzip"})
    assert answer.status_code == 413


def test_large_requests_share_one_allowance_and_small_ones_pass(stack):
    piece = b" " * (15 * MB)

    def nearly_send(connection):
        with suppress(OSError):
            connection.sendall(piece)

    with growth_below(stack.part("server"), 200), ExitStack() as opened:
        head = f"{HEAD}Content-Length: {len(piece) + 1}\r\n\r\n"
        senders = [opened.enter_context(connect(stack, head)) for _ in range(24)]
        with ThreadPoolExecutor(24) as pool:
            list(pool.map(nearly_send, senders))
        stack.report("small", component="small")
        answers = [connection.recv(4096) for connection in senders]
    assert {answer[9:12] for answer in answers} <= {b"503", b"408"}
    assert any(b"retry-after" in answer for answer in answers)
    whole = piece + b'{"message": "there is room again"}'
    assert [stack.http.post("/ingest", content=whole).status_code for _ in range(5)] == [202] * 5


def test_slow_senders_are_dropped_and_delay_nobody(stack):
    with ExitStack() as opened:
        beginnings = ["", HEAD, f"{HEAD}Content-Length: 99\r\n\r\n{{"] * 100
        slow = [opened.enter_context(connect(stack, beginning)) for beginning in beginnings]
        stack.report("prompt", component="prompt")
        assert {connection.recv(4096)[9:12] for connection in slow} == {b"408"}


def test_endless_headers_are_cut_off(stack):
    with connect(stack, f"{HEAD}X-Padding: " + "x" * MAX_HEAD) as connection:
        assert connection.recv(4096)[9:12] == b"431"


def test_idle_connections_make_way_when_all_are_taken(stack, tmp_path):
    port, few = free_port(), (resource.RLIMIT_NOFILE, (128, 128))
    config = write_config(tmp_path, {"server": {"senderTimeout": "1h", "port": port}})
    command = [*LAZARUS, "serve", "--config", config, "--data-dir", stack.data_dir]
    with ExitStack() as opened:
        server = subprocess.Popen(
            command,
            env=stack.env,
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: resource.setrlimit(*few),
        )
        opened.callback(server.wait)
        opened.callback(server.terminate)

        def answers():
            with suppress(httpx.TransportError):
                return stack.http.get(f"http://127.0.0.1:{port}/openapi.json").is_success

        wait_for(answers, 90)
        idle = []
        for number in range(200):
            idle.append(opened.enter_context(socket.create_connection(("127.0.0.1", port), 60)))
            if number >= 64:
                assert idle[number - 64].recv(4096)[9:12] == b"503"
        answer = stack.http.post(f"http://127.0.0.1:{port}/ingest", json={"message": "still in"})
        assert answer.status_code == 202


@pytest.mark.parametrize("compression", [None, "gzip", "bzip2"])
def test_a_huge_task_message_is_a_redacted_dead_letter(stack, compression):
    name = f"huge-{compression}"
    event = {"component": name, "message": "password=hunter2hunter2 " + "x" * (17 * MB)}
    known = len(dead_letters(stack, "larger than 16,777,216 bytes"))
    with growth_below(stack.part("worker intake"), 200):
        stack.send_task(event, compression=compression)
        wait_for(lambda: len(dead_letters(stack, "larger than 16,777,216 bytes")) > known)
    assert compression or dead_letters(stack, f'{name}", "message": "password=[REDACTED]')
    stack.send_task({"component": name, "message": "small"}, compression=compression)
    assert stack.incident(component=name)["message"] == "small"


def test_the_limits_hold_for_task_messages(stack):
    stack.send_task([{"message": "x"}] * 10_001)
    stack.send_task([{"message": "x" * MB}, {"message": "fine", "component": "beside-a-giant"}])
    stack.incident(component="beside-a-giant")
    wait_for(lambda: dead_letters(stack, "more than 10,000") and dead_letters(stack, "maxErrorS"))


def test_a_page_of_large_incidents_is_cut_short_and_goes_on(stack):
    dump = {"dump": "ab " * (MB // 3 - 100)}
    for number in range(18):
        stack.report("large", component="large", fingerprint=f"n{number}", context=dump)
    stack.drained()
    first = stack.get("/api/incidents", component="large", limit=1000)
    second = stack.get("/api/incidents", component="large", limit=1000, after=first["next"])
    ids = {incident["id"] for incident in first["items"] + second["items"]}
    assert len(first["items"]) < len(ids) == 18 and second["next"] is None
    stack.mongo().lazarus.incidents.delete_many({"component": "large"})


def test_a_head_with_no_body_after_it_is_not_held_back(stack):
    body = b'{"message": "it was expected", "component": "expecting"}'
    head = f"{HEAD}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
    with connect(stack, head) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 100 ")
        connection.sendall(body)
        assert b'"accepted":1' in connection.recv(4096)
    with connect(stack, "HEAD /health HTTP/1.0\r\n\r\n") as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 ")
