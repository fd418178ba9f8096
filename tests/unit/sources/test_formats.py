import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lazarus_tasks.recognition.fingerprint import fingerprint
from lazarus_tasks.sources import sentry as sentry_source
from lazarus_tasks.sources.alertmanager import read_alerts, read_webhook
from lazarus_tasks.sources.compression import TooLarge
from lazarus_tasks.sources.events import BadEvent, read_event, read_signal
from lazarus_tasks.sources.lists import read_list
from lazarus_tasks.sources.sentry import Item, read_envelope, read_items, read_store
from tests.support import T0

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
EVENT = b'{"type":"event"}\n{"message":"m"}'


def sentry(dsn_component="", **payload):
    (raw,) = read_items([Item("event", payload)], 7, dsn_component).events
    return read_event(raw, T0)


def alert(status="firing", starts="2026-01-05T11:59:00.123456789Z", **labels):
    labels = {"alertname": "Down", **labels}
    return {"status": status, "labels": labels, "startsAt": starts, "fingerprint": "ab12"}


def fired(**labels):
    return read_event(read_alerts({"alerts": [alert(**labels)]}).events[0], T0)


@pytest.mark.parametrize(
    "body",
    [
        b"{}\n" + EVENT,
        b"\xef\xbb\xbf{}\r\n" + EVENT.replace(b"\n", b"\r\n") + b"\r\n\r\n",
        b'{}\n{"type":"event","length":16}\n{"message":\n"m"}',
        b'{}\n{"type":"attachment","length":4}\n\xff\n{\n\n' + EVENT,
        b'{}\n{"type":"session"}\n{"sid":1}\n' + EVENT,
    ],
)
def test_envelope_framing(body):
    assert read_envelope(body) == ([Item("event", {"message": "m"})], [])


@pytest.mark.parametrize(
    "body", [b"", b"[]", b'{}\n{"type":"event","length":99}\n{}', b'{}\n{"length":-1}\n']
)
def test_an_unreadable_envelope_is_refused(body):
    with pytest.raises(BadEvent, match="header"):
        read_envelope(body)


def test_blank_lines_in_an_envelope_are_skipped_in_one_step(monkeypatch):
    lines, read = [], sentry_source._line
    monkeypatch.setattr(sentry_source, "_line", lambda *args: lines.append(1) or read(*args))
    items, _ = read_envelope(b"{}" + b"\n" * 100_000 + b'{"type":"event"}\n{}\n')
    assert len(items) == 1 and len(lines) < 10


def test_a_broken_item_does_not_cost_the_event_before_it():
    items, problems = read_envelope(b"{}\n" + EVENT + b'\n{"type":"attachment","length":9}\nab')
    assert len(items) == len(problems) == 1


def test_the_store_route_passes_over_transactions():
    assert read_store(b'{"type":"transaction"}') == []
    assert read_store(b'{"message":"m"}') == [Item("event", {"message": "m"})]


@pytest.mark.parametrize(
    "dsn, payload, component",
    [
        ("path", {"tags": {"component": "tag", "service": "s"}}, "tag"),
        ("path", {"tags": {"service": "s"}}, "path"),
        ("", {"tags": [["service", 5]], "release": "shop@1"}, "5"),
        ("", {"release": "@acme/shop@1.2"}, "@acme/shop"),
        ("", {"release": "3f922f3"}, "sentry-7"),
    ],
)
def test_sentry_component(dsn, payload, component):
    assert sentry(dsn, **payload).component == component


def test_sentry_fields():
    tags = {"agent_name": "builder", "type": "checkout", "lazarus_type": "agent_crash"}
    event = sentry(
        event_id="e1",
        logentry={"message": "order %s", "formatted": "order 7"},
        level="fatal",
        timestamp=T0.timestamp(),
        server_name="web-1",
        environment="staging",
        tags=tags,
        extra={"taskId": "t1"},
    )
    assert (event.id, event.message, event.occurred_at) == ("e1", "order 7", T0)
    assert (event.instance, event.environment) == ("web-1", "staging")
    assert (event.type, event.severity) == ("agent_crash", "CRITICAL")
    assert (event.context["agentName"], event.context["taskId"]) == ("builder", "t1")


@pytest.mark.parametrize(
    "platform, trace",
    [
        ("node", "Outer: b\n    at save (s.x:2)\n    at main (s.x:9)\nCaused by: Inner: a"),
        ("java", "p.Outer: b\n\tat m.save(s.x:2)\n\tat m.main(s.x:9)\nCaused by: Inner: a"),
        (
            "csharp",
            "Outer: b\n   at m.save in s.x:line 2\n   at m.main in s.x:line 9\nCaused by: Inner: a",
        ),
    ],
)
def test_a_chain_reads_as_its_runtime_prints_it(platform, trace):
    places = (("main", 9), ("save", 2))
    frames = [{"module": "m", "filename": "s.x", "function": f, "lineno": n} for f, n in places]
    outer = {"module": "p", "type": "Outer", "value": "b", "stacktrace": {"frames": frames}}
    event = sentry(
        platform=platform, exception={"values": [{"type": "Inner", "value": "a"}, outer]}
    )
    assert (event.message, event.stack_trace) == (trace.splitlines()[0], trace)


@pytest.mark.parametrize(
    "one, other, together",
    [
        (("a", ["db"]), ("b", ["db"]), True),
        (("a", ["{{ default }}"]), ("a", None), True),
        (("a", ["{{ default }}", "x"]), ("b", ["{{ default }}", "x"]), False),
        (("a", ["{{ default }}", "x"]), ("a", ["{{ default }}", "y"]), False),
    ],
)
def test_sentry_fingerprints_group_as_they_do_in_sentry(one, other, together):
    events = [sentry(message=f"{word} broke", fingerprint=hint) for word, hint in (one, other)]
    assert (len({fingerprint(e, ["type", "message"]) for e in events}) == 1) is together


def test_check_ins():
    statuses = ("in_progress", "ok", "error")
    items = [Item("check_in", {"monitor_slug": "backup", "status": s}) for s in statuses]
    reports = read_items(items, 7)
    assert [(s["type"], s["component"]) for s in reports.signals] == [("HEARTBEAT", "backup")]
    assert [event["message"] for event in reports.events] == ["The job backup failed"]


@pytest.mark.parametrize(
    "labels, field, value",
    [
        ({}, "component", "Down"),
        ({"job": "j", "service": "s"}, "component", "s"),
        ({"job": "j" * 999}, "component", "j" * 256),
        ({"pod": "p"}, "instance", "p"),
        ({"env": "staging"}, "environment", "staging"),
        ({"type": "service_down"}, "type", "service_down"),
        ({"type": "ssd"}, "type", "unknown"),
        ({"severity": "warning"}, "severity", "WARN"),
        ({"severity": "page"}, "severity", "CRITICAL"),
        ({"severity": "P2"}, "severity", "ERROR"),
    ],
)
def test_alert_labels(labels, field, value):
    assert getattr(fired(**labels), field) == value


def test_a_repeated_alert_keeps_its_id_until_it_fires_anew():
    assert fired().id == fired().id != fired(starts="2026-01-05T12:30:00Z").id


def test_each_alert_of_a_group_goes_by_its_own_status():
    alerts = [alert(job="a"), alert("resolved", job="b"), 5]
    reports = read_alerts({"status": "firing", "alerts": alerts, "truncatedAlerts": 20})
    signal = read_signal(reports.signals[0], T0)
    assert (signal.type, signal.component, signal.fingerprint) == ("RECOVERED", "b", "ab12")
    assert [(e["component"], e["fingerprint"]) for e in reports.events] == [("a", "ab12")]
    assert "alerts[2]" in reports.problems[0] and "left out 20" in reports.problems[1]


def test_a_body_that_is_no_webhook_is_refused():
    with pytest.raises(BadEvent, match="/ingest"):
        read_alerts({"message": "m"})


KEYS = st.sampled_from(
    [
        *("exception", "values", "stacktrace", "frames", "vars", "type", "value", "tags", "level"),
        *("message", "logentry", "timestamp", "contexts", "request", "threads", "fingerprint"),
        *("labels", "annotations", "startsAt", "status", "component", "extra", "release"),
    ]
)
SHAPES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


@seeded
@given(st.dictionaries(KEYS, SHAPES, max_size=6))
def test_fields_of_any_shape_still_give_an_event(payload):
    items, _ = read_envelope(b'{}\n{"type":"event"}\n' + json.dumps(payload).encode())
    alerts = read_alerts({"alerts": [{**payload, "labels": {"a": "b", **payload}}]})
    events = [read_event(raw, T0) for raw in read_items(items, 1).events + alerts.events]
    assert len(events) == 2


@pytest.mark.parametrize(
    "message, params, filled",
    [
        ("query failed: %s (%05d), 100%%s", ["deadlock", 7], "query failed: deadlock (7), 100%%s"),
        ("%(table)s is locked", {"table": "orders"}, "orders is locked"),
        ("{1} after {0}", ["a", "b"], "b after a"),
        ("{} of {}", [1], "1 of {}"),
        ("{0}{0}", ["once"], "once{0}"),
    ],
)
def test_a_logged_template_is_filled_in(message, params, filled):
    assert sentry(logentry={"message": message, "params": params}).message == filled


def test_sentrys_fingerprint_variables_are_filled_in():
    parts = ["{{ transaction }}", "{{tags.shard}}", "{{ default }}"]
    event = sentry(fingerprint=parts, transaction="/pay", tags={"shard": 4})
    assert event.fingerprint == "/pay\n4\n{{ default }}"


@pytest.mark.parametrize("name", ["DatasourceError", "DatasourceNoData"])
def test_a_rule_that_grafana_cannot_judge_says_nothing_of_its_subject(name):
    labels = {"job": "web", "instance": "web-1", "lazarus_type": "service_down", "rulename": "Up"}
    event = fired(alertname=name, **labels)
    assert (event.component, event.instance, event.type) == (name, "", "unknown")
    assert "job" not in event.context and event.message.endswith("the rule Up")
    [ended] = read_alerts({"alerts": [alert("resolved", alertname=name, **labels)]}).signals
    assert (ended["component"], ended["fingerprint"]) == (name, event.fingerprint)


def test_json_lines_are_a_list_and_a_broken_document_is_not():
    assert read_list(b'{"a": 1}\r\n\n{"cut\n{"a": 2}\n', 3) == [{"a": 1}, None, {"a": 2}]
    with pytest.raises(BadEvent, match="is not JSON"):
        read_list(b'{\n  "a": 1,\n', 3)


@pytest.mark.parametrize(
    "read",
    [
        lambda: read_list(b"{}\n" * 4, 3),
        lambda: read_alerts({"alerts": [{}] * 4}, 3),
        lambda: read_envelope(b"{}\n" + b'{"type":"session"}\n{}\n' * 4, 3),
    ],
)
def test_too_many_are_refused_before_they_are_converted(read):
    with pytest.raises(TooLarge):
        read()


def test_far_too_many_alerts_are_refused_before_they_are_parsed():
    with pytest.raises(TooLarge):
        read_webhook(b'{"alerts": [' + b'{"labels": {}},' * 40, 10)
    named_so = {"labels": {"labels": "x"}, "annotations": {"labels": "y"}}
    assert len(read_webhook(json.dumps({"alerts": [named_so] * 10}).encode(), 10).events) == 10
