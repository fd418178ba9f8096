"""A small, plain `POST /ingest` goes past uvicorn. No sender may be able to tell."""

import json
import re
import socket
from types import SimpleNamespace

import pytest

from lazarus_tasks.web.express import Express
from tests.limits.conftest import INGEST_TOKEN
from tests.support import settings_from

START = "POST /ingest HTTP/1.1\r\nHost: localhost\r\n"
TOKEN = f"Authorization: Bearer {INGEST_TOKEN}\r\n"


def request(body, headers=TOKEN, start=START):
    return f"{start}{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def report(name):
    return json.dumps({"id": name, "message": "it is down", "component": "express"})


def connect(stack):
    return socket.create_connection(("127.0.0.1", stack.state["port"]), 60)


def read_answer(stream):
    head = b"".join(iter(stream.readline, b"\r\n")).decode()
    body = stream.read(int(re.search(r"content-length: (\d+)", head)[1]))
    return re.sub(r"date: .*", "date", head), json.loads(body)


@pytest.fixture
def context(tmp_path):
    services = SimpleNamespace(settings=settings_from(tmp_path, {}))
    return SimpleNamespace(services=services, ingest_token=INGEST_TOKEN, operator_token="other")


@pytest.mark.parametrize(
    "data",
    [
        request("{}")[:-1],
        request("{}") + b"G",
        request("{}", ""),
        request("{}", "Authorization: Bearer wrong\r\n"),
        request("{}", f"{TOKEN}Origin: https://elsewhere.example\r\n"),
        request("{}", f"{TOKEN}Content-Length: 2\r\n"),
        request("{}", f"{TOKEN}Transfer-Encoding: chunked\r\n"),
        request("{}", f"{TOKEN}Transfer-Encoding : chunked\r\n"),
        request("{}", f"{TOKEN}X-Note: a\nTransfer-Encoding: chunked\r\n"),
        request("{}", f"{TOKEN}Content-Encoding: gzip\r\n"),
        request("{}", f"{TOKEN}Connection: close\r\n"),
        request("{}", f"{TOKEN}Expect: 100-continue\r\n"),
        request("{}", start=START.replace("1.1", "1.0")),
        request("{}", start=START.replace("/ingest", "/signals")),
        request(" " * 70_000),
    ],
    ids=lambda data: str(data[-70:]),
)
def test_all_but_the_plainest_request_is_left_to_uvicorn(context, data):
    express = Express(context)
    assert express.body_of(request("{}")) == b"{}"
    assert express.body_of(data) is None


def test_a_token_that_was_withdrawn_is_not_remembered(context, tmp_path):
    token = "ann-0123456789abcdef"
    without = context.services.settings
    context.services.settings = settings_from(tmp_path, {"operators": {"ann": {"token": token}}})
    express, data = Express(context), request("{}", f"Authorization: Bearer {token}\r\n")
    assert express.body_of(data)
    context.services.settings = without
    assert express.body_of(data) is None


@pytest.mark.parametrize("body", [report("same"), f"[{report('same')}, 7]", "{", "[]", "{}"])
def test_both_ways_give_the_same_answer(stack, body):
    with connect(stack) as connection, connection.makefile("rb") as stream:
        connection.sendall(request(body))
        short = read_answer(stream)
        connection.sendall(request(body, start=START.replace("/ingest", "/ingest?long")))
        assert read_answer(stream) == short


def test_requests_that_do_not_wait_for_an_answer_keep_their_order(stack):
    names = [f"piped-{n}" for n in range(3)]
    with connect(stack) as connection, connection.makefile("rb") as stream:
        stack.part("redis").suspend()
        try:
            for name in names:
                connection.sendall(request(report(name)))
                # The server has read it, once it has answered a later request.
                stack.get("/openapi.json")
        finally:
            stack.part("redis").resume()
        assert [read_answer(stream)[1]["ids"][0] for _ in names] == names


def test_a_body_that_looks_like_a_request_stays_a_body(stack):
    inner = request(report("inner"))
    with connect(stack) as connection, connection.makefile("rb") as stream:
        connection.sendall(f"{START}Content-Length: {len(inner)}\r\n\r\n".encode())
        assert "LAZARUS_INGEST_TOKEN" in read_answer(stream)[1]["error"]
        connection.sendall(inner)
        stack.get("/openapi.json")
        connection.sendall(request(report("outer")))
        assert read_answer(stream)[1]["ids"] == ["outer"]
