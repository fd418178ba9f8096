import json

import pytest

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.sources.sentry import Item, read_envelope
from lazarus_tasks.web import forwarding
from tests.support import wait_for


@pytest.fixture
def forwarder(server, monkeypatch):
    monkeypatch.setattr(forwarding, "_RETRY_PAUSES", (0, 0, 0))
    return forwarding.Forwarder(f"http://key@127.0.0.1:{server.port}/9", ("ORDER-[0-9]+",))


def offer(forwarder, size=100, **payload):
    forwarder.offer([Item("event", {"event_id": "e" * 32, **payload})], size)


def test_an_event_is_passed_on_redacted(server, forwarder):
    request = {"headers": [["X-Api-Key", "open-sesame"], ["Accept", "text/html"]]}
    offer(forwarder, message="ORDER-77 failed", request=request, extra={"password": "hunter22"})
    (sent,) = wait_for(lambda: server.requests)
    assert sent.path == "/api/9/envelope/" and "sentry_key=key" in sent.headers["X-Sentry-Auth"]
    assert json.loads(sent.body.splitlines()[0]) == {"event_id": "e" * 32}
    assert read_envelope(sent.body)[0][0].payload == {
        "event_id": "e" * 32,
        "message": "[REDACTED] failed",
        "request": {"headers": {"X-Api-Key": "[REDACTED]", "Accept": "text/html"}},
        "extra": {"password": "[REDACTED]"},
    }


@pytest.mark.parametrize("status, requests", [(503, 6), (403, 2), (429, 1)])
def test_only_server_errors_are_retried_and_a_rate_limit_is_kept(
    server, forwarder, caplog, status, requests
):
    server.fail_with(status)
    offer(forwarder)
    offer(forwarder)
    wait_for(lambda: forwarder.dropped == 2)
    assert len(server.requests) == requests and f"HTTP {status}" in caplog.text


@pytest.mark.parametrize("status", [200, 429])
def test_a_limit_on_check_ins_stops_no_error(server, forwarder, status):
    server.fail_with(status)
    server.headers = {"X-Sentry-Rate-Limits": "600:monitor;session:organization, 0:error:key"}
    forwarder.offer([Item("check_in", {"status": "ok"})] * 2, 100)
    offer(forwarder)
    wait_for(lambda: any(b'"event"' in request.body for request in server.requests))
    assert len(server.requests) == 2


def test_a_hanging_sentry_costs_bounded_memory(server, forwarder):
    server.open.clear()
    offer(forwarder)
    assert server.arrived.wait(30)
    for _ in range(10):
        offer(forwarder, size=forwarding.MAX_WAITING_BYTES // 2)
    assert forwarder.dropped == 8
    server.open.set()
    wait_for(lambda: len(server.requests) == 3)


def test_a_malformed_dsn_names_the_setting():
    with pytest.raises(LazarusError, match="forwardToSentry"):
        forwarding.Forwarder("127.0.0.1/9", ())
