import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from lazarus_tasks.model.base import ulid, utcnow
from lazarus_tasks.model.enums import Priority
from lazarus_tasks.sources.intake import Fault
from lazarus_tasks.stages import ingest
from lazarus_tasks.store import baselines
from tests.stack import QUICK, Stack
from tests.support import event, wait_for
from tests.system.web.conftest import ledger, service


def different(count, **fields):
    return [{"message": "flood", "fingerprint": ulid(), **fields} for _ in range(count)]


def fault(component, target=None, severity="ERROR"):
    report = event(component=component, severity=severity)
    return Fault(ulid(), Priority.HIGH, target, report, None)


@pytest.mark.parametrize(
    ("flood", "newcomer", "crowds"),
    [
        (lambda n: fault("noisy"), fault("noisy"), True),
        (lambda n: fault("noisy"), fault("other"), False),
        (lambda n: fault("noisy"), fault("noisy", severity="CRITICAL"), False),
        (lambda n: fault("noisy", severity="CRITICAL"), fault("noisy", severity="CRITICAL"), True),
        (lambda n: fault(f"c{n}"), fault("yet-another"), True),
        (lambda n: fault(f"c{n}"), fault("web", "web"), False),
        (lambda n: fault(f"c{n}", f"pod/{n}"), fault("c", "pod/new"), True),
    ],
)
def test_who_goes_to_the_back_in_a_flood(monkeypatch, flood, newcomer, crowds):
    monkeypatch.setattr(ingest.time, "monotonic", lambda: 1.0)
    crowding = ingest.Crowding()
    for number in range(300):
        crowding.crowds(flood(number))
    assert crowding.crowds(newcomer) is crowds


def test_a_flood_of_components_neither_fills_redis_nor_ousts_a_baseline(stack):
    client, life = stack.redis(), timedelta(days=2)
    stack.report(component="regular")
    stack.drained()
    fillers = [f"filler{number}" for number in range(baselines.MOST)]
    try:
        assert baselines.Baselines(client).without_place(fillers, utcnow(), life)
        stack.post("/ingest", [{"message": "x", "component": c} for c in ("regular", "newcomer")])
        stack.drained()
        assert client.zcard("lazarus:baselines") == baselines.MOST
    finally:
        client.zrem("lazarus:baselines", *fillers)
    assert client.ttl("lazarus:state:rate:unknown:regular") > life.total_seconds()
    assert 0 < client.ttl("lazarus:state:rate:unknown:newcomer") <= 120


def test_its_own_redis_has_a_ceiling(stack):
    config = stack.redis().config_get("*")
    assert (config["maxmemory"], config["proto-max-bulk-len"]) == (str(2**30), str(2**27))
    assert config["maxmemory-policy"] == "noeviction"


@pytest.fixture(scope="module")
def webhook():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def small(tmp_path_factory, webhook):
    manual = {"do": "RESTART_SERVICE", "safety": "MANUAL"}
    channel = {"type": "webhook", "url": f"http://127.0.0.1:{webhook.server_port}/"}
    config = QUICK | {
        "notifications": {"channels": [channel]},
        "ingestion": {"maxBacklog": 2_000_000},
        "decision": {"maxQueueSize": 30},
        "targets": {
            "calm": service("calm"),
            "noisy": service("noisy", ladders={"service_down": [manual]}),
        },
    }
    with Stack(tmp_path_factory.mktemp("small"), config) as running:
        yield running


def test_a_noisy_component_is_refused_first_and_starves_nobody(small, webhook):
    pipeline = small.part("worker pipeline")
    flood = {"component": "noisy", "type": "service_down", "context": {"dump": "ab " * 300}}
    accepted = 0
    pipeline.suspend()
    try:
        while (answer := small.http.post("/ingest", json=different(400, **flood))).is_success:
            accepted += answer.json()["accepted"]
            assert accepted < 2000
        assert answer.status_code == 503 and answer.headers["Retry-After"]
        assert "ingestion.maxBacklog" in answer.json()["error"]
        small.report(component="calm", type="service_down")
    finally:
        pipeline.resume()
    wait_for(lambda: ledger(small, "calm"), 60)
    small.drained()
    health = small.get("/health")["stats"]
    assert health["errorsIngested"] == accepted + 1 and health["pendingActions"] <= 30

    def told():
        outbox = small.mongo().lazarus
        waiting = outbox.incidents.count_documents({"untold": True})
        return not waiting and outbox.outbox.count_documents({"deliveredAt": {"$ne": None}})

    wait_for(told, 60)
    assert len(webhook.received) == 1 and len(small.actions(target="noisy")) == 1
    client = small.redis()
    assert sum(client.ttl(key) == -1 for key in client.scan_iter(count=1000)) < 50


def test_without_a_token_only_local_host_names_are_served(small):
    for host, status in (("localhost:1", 200), ("[::1]:1", 200), ("rebound.example", 403)):
        assert small.http.get("/health", headers={"Host": host}).status_code == status
