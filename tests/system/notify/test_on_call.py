"""Routing, pagers and silences, through `lazarus up`."""

import json
import threading
from http.server import ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller

from tests.stack import APART, Stack
from tests.support import free_port, wait_for
from tests.system.notify.conftest import Handler
from tests.system.notify.pagers import KEY, Opsgenie, PagerDuty
from tests.system.notify.test_mail import Inbox
from tests.system.operate.conftest import breaks, is_up, service

PATIENCE = 120


@pytest.fixture(scope="module")
def web():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.duty, server.genie = [], PagerDuty(), Opsgenie()
        server.answer = lambda r: (server.duty if "enqueue" in r.path else server.genie)(r)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def smtp():
    controller = Controller(Inbox(), "127.0.0.1", free_port(), ready_timeout=60)
    controller.start()
    yield controller
    controller.stop()


@pytest.fixture(scope="module")
def stack(tmp_path_factory, web, smtp):
    api = {"apiUrl": f"http://127.0.0.1:{web.server_port}"}
    mail = {"smtpHost": "127.0.0.1", "smtpPort": smtp.port, "useTls": False}
    mail |= {"fromAddr": "l@example.com", "toAddrs": ["a@example.com", "b@example.com"]}
    later = {"unansweredFor": "2s", "match": {"team": "payments"}}
    channels = [
        {"type": "pagerduty", "routingKey": KEY, **api, "match": {"team": ["payments", "data"]}},
        {"type": "opsgenie", "apiKey": KEY, **api, **later},
        {"type": "email", **mail, "fallback": True, "events": "manual_required"},
    ]
    targets = {name: service(name, team="data") for name in ("batch-1", "batch-2", "nightly")}
    targets |= {f"shard-{n}": service(f"shard-{n}", team="data") for n in range(8)}
    targets["batch-2"]["ladders"] = {
        "service_down": [{"do": "RESTART_SERVICE", "safety": "MANUAL"}]
    }
    config = {
        "detection": {"relapseWindow": "0s"},
        "decision": APART,
        "safetyRules": {"CONFIG_ERROR": "MANUAL", "SERVICE_DOWN": "AUTO"},
        "notifications": {"channels": channels},
        "silences": [{"match": {"target": "nightly"}, "cron": "* * * * *", "for": "1h"}],
        "targets": targets | {"pay": service("pay", team="payments"), "wiki": service("wiki")},
    }
    with Stack(tmp_path_factory.mktemp("on-call"), config) as running:
        yield running


def alert_of(pager, incident):
    return wait_for(lambda: pager.open_alert(f"lazarus-{incident['outageId']}"), PATIENCE)


def test_an_unanswered_page_goes_on_and_both_alerts_are_resolved(stack, web, smtp):
    incident = breaks(stack, "pay", "config_error")
    first, second = alert_of(web.duty, incident), alert_of(web.genie, incident)
    assert second["text"].startswith("Unanswered for") and second["details"]["team"] == "payments"
    assert "/decide/" in first["links"][0]["href"]
    stack.post(f"/api/actions/{stack.action(target='pay')['id']}/approve")
    wait_for(lambda: not first["open"] and not second["open"], PATIENCE)
    assert not [message for _, message in smtp.handler if " pay" in message["Subject"]]


def test_many_outages_at_once_are_an_alert_each(stack, web):
    names = [f"shard-{n}" for n in range(8)]
    stack.post("/ingest", [{"message": "x", "component": n, "type": "config_error"} for n in names])
    for name in names:
        assert alert_of(web.duty, stack.incident(component=name))["source"] == name


def test_a_page_for_no_team_reaches_the_fallback_and_each_mailbox_once(stack, smtp):
    inbox = smtp.handler
    inbox.greylisted = ["b@example.com"]
    breaks(stack, "wiki", "config_error")

    def got():
        return [to for to, message in inbox if "on wiki" in message["Subject"]]

    wait_for(got, PATIENCE)
    with stack.mongo() as client:
        wait_for(lambda: client.lazarus.outbox.find_one({"tries": {"$gt": 1}}), PATIENCE)
    inbox.greylisted = []
    wait_for(lambda: len(got()) > 1, PATIENCE)
    assert got() == [["a@example.com"], ["b@example.com"]]


def test_a_silence_stops_remedies_and_pages_until_it_ends(stack, web):
    made = json.loads(stack.cli("silence", "batch-*", "--for", "1h", "--json").stdout)
    assert made["targets"] == ["batch-1", "batch-2"]
    breaks(stack, "batch-1")
    breaks(stack, "nightly")
    asking = breaks(stack, "batch-2")
    for name in ("batch-1", "nightly"):
        stack.action(lambda action: "silence" in (action["waitingFor"] or ""), target=name)
    stack.incident(lambda incident: incident["owedPage"], component="batch-2")
    assert not is_up(stack, "batch-1") and "batch-2" not in str(web.duty.alerts)
    assert "batch-1 is silenced by" in stack.cli("why", "batch-1").stdout
    assert made["id"] in stack.cli("silences").stdout

    assert stack.cli("unsilence", made["id"]).returncode == 0
    wait_for(lambda: is_up(stack, "batch-1"), PATIENCE)
    alert_of(web.duty, asking)
    assert not is_up(stack, "nightly")
    assert [each["id"] for each in stack.get("/api/silences")["items"]] == ["recurring-1"]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ({"match": {}, "for": "1h"}, "name a target"),
        ({"match": {"team": "dta"}, "for": "1h"}, "Nothing matches team dta"),
        ({"match": {"team": "data"}, "for": "999d"}, "a year at most"),
        ({"match": {"team": "data"}, "for": "1h", "from": "2020-01-01T00:00Z"}, "in the future"),
    ],
)
def test_a_silence_that_would_do_nothing_or_never_end_is_refused(stack, body, problem):
    answer = stack.http.post("/api/silences", json=body)
    assert answer.is_client_error and problem in answer.json()["error"]


def test_only_a_one_off_silence_can_be_ended(stack):
    assert "recurs" in stack.http.delete("/api/silences/recurring-1").json()["error"]
    assert stack.http.delete("/api/silences/none").status_code == 404
