"""Values that JSON, BSON, Lua or a terminal trip over, in every field of every body."""

import json

import pytest
from celery import Celery

from tests.support import wait_for
from tests.system.web.conftest import dead_letters

_SCALARS = [
    *map(json.dumps, ["$where", "a.b", "nul\0here", "\0", "\ud800", "x\udfff", "\x1b[2J", ""]),
    *("NaN", "Infinity", "-1e999", "1e308", str(2**63), str(-(2**64)), "9" * 400, "9" * 5000),
    *map(json.dumps, ["9999-12-31T23:59:59-23:59", "0002-01-01T00:00:00Z", "9999-12-31", True]),
]
_KEYS = ["$set", "$", "a.b", ".", "", "nul\0", "\ud800", "_id", "__type__", "__value__"]
ODD = [
    *_SCALARS,
    *(json.dumps({key: {key: 1}}) for key in _KEYS),
    '["\\ud800", "\\u0000", NaN, 18446744073709551616, {"$gt": ""}]',
    '{"k": "\\ud800\\u0000", "n": NaN, "i": -9223372036854775809, "f": 1e999}',
]
EVENT_FIELDS = [
    *("message", "id", "component", "instance", "environment", "type", "severity", "source"),
    *("stackTrace", "context", "occurredAt", "timestamp", "tags", "correlationId", "fingerprint"),
    *("status", "agentName", "taskId", "chromePid", "$odd.key\0\ud800"),
]


def variants(base, fields):
    """As text, since no encoder writes them all."""
    for field in fields:
        for number, value in enumerate(ODD):
            known = {key: item for key, item in base(field, number).items() if key != field}
            yield f"{json.dumps(known)[:-1]}{', ' * bool(known)}{json.dumps(field)}: {value}}}"


def events(name):
    def base(field, number):
        return {"message": "odd", "component": name, "fingerprint": f"{field!a} {number}"}

    return list(variants(base, EVENT_FIELDS))


def counted(stack):
    return stack.get("/health")["stats"]["errorsIngested"]


def in_lists(bodies):
    """A number too long to parse spoils its whole request, so it goes alone."""
    spoilt = [body for body in bodies if "9" * 5000 in body]
    return [[body for body in bodies if body not in spoilt], *([body] for body in spoilt)]


def test_events_over_http_are_counted_or_refused(stack):
    before, accepted = counted(stack), 0
    for some in in_lists(events("odd-http")):
        answer = stack.http.post("/ingest", content=f"[{','.join(some)}]")
        assert answer.status_code in (202, 400), answer.text
        accepted += answer.json().get("accepted", 0)
    stack.drained()
    assert counted(stack) - before == accepted > 300
    assert not dead_letters(stack, "batch:")
    for incident in stack.incidents()[::10]:
        stack.get(f"/api/incidents/{incident['id']}")
    for command in ("incidents", "status"):
        assert stack.cli(command).returncode == 0


def test_events_by_task_are_counted_or_dead_letters(stack):
    def seen():
        return counted(stack) + stack.get("/api/status")["deadLetters"]["count"]

    bodies = [body for body in events("odd-task") if '"id":' not in body]
    before = seen()
    app = Celery(broker=stack.broker_url, set_as_current=False)
    with app, app.producer_or_acquire() as producer:
        for number, some in enumerate(in_lists(bodies)):
            producer.publish(
                f"[[[{','.join(some)}]], {{}}, {{}}]",
                routing_key="celery",
                content_type="application/json",
                content_encoding="utf-8",
                headers={"task": "lazarus.ingest", "id": f"odd-{number}"},
            )
    wait_for(lambda: seen() - before == len(bodies), 60)
    assert not dead_letters(stack, "Lazarus's log")


@pytest.mark.parametrize("kind", ["HEARTBEAT", "AGENT_SUCCESS", "RECOVERED"])
def test_signals_are_taken_or_refused(stack, kind):
    base = {"type": kind, "component": "pod", "instance": "one", "fingerprint": "f"}
    for some in in_lists(list(variants(lambda *_: base, EVENT_FIELDS))):
        assert stack.http.post("/signals", content=f"[{','.join(some)}]").status_code in (202, 400)
    stack.drained()
    assert not dead_letters(stack, "batch:")
    assert not stack.redis().zcard("lazarus:heartbeats")


def test_other_bodies_are_taken_or_refused(stack):
    error_id = stack.report("no memory", component="quiet", type="memory_exhausted")
    action = stack.action(target="quiet", status="AWAITING_APPROVAL")
    acting, incident = f"/api/actions/{action['id']}", f"/api/incidents/{action['incidentId']}"
    routes = {
        "/heal": {"errorId": error_id, "action": "CLEAR_CACHE"},
        f"{acting}/delay": {"for": "1h"},
        f"{acting}/modify": {"rung": 99, "parameters": {}},
        f"{incident}/mute": {"for": "1h"},
        "/api/holds": {"target": "quiet", "for": "1ms", "from": None, "reason": "r"},
        "/api/trials": {"target": "nobody", "action": "CLEAR_CACHE"},
        "/api/reset": {"target": "quiet"},
        "/api/pause": {"reason": "r"},
        "/api/resume": {"target": "quiet"},
        f"{acting}/reject": {"reason": "r"},
    }
    try:
        for path, base in routes.items():
            # An error that is not known is waited for, and one such wait is enough.
            fields = [field for field in base if field != "errorId"]
            for body in variants(lambda *_, base=base: base, fields):
                answer = stack.http.post(path, content=body)
                assert answer.status_code < 500, (path, body[:200])
    finally:
        stack.post("/api/resume")
    unknown = '{"errorId": "$ne\\u0000\\ud800", "action": "CLEAR_CACHE"}'
    assert stack.http.post("/heal", content=unknown).status_code == 404
    for path in ("/api/audit", "/api/status", incident):
        stack.get(path)


def test_a_directives_answer_is_stored_whatever_it_holds(stack):
    stack.report("no database", component="store", type="mongo_unreachable")
    (directive,) = wait_for(lambda: stack.get("/directives", target="store", wait=5)["items"], 60)
    fields = ("message", "error", "metadata", "escalate")
    for body in variants(lambda *_: {"success": False}, fields):
        # MongoDB encodes and checks the change even when no directive matches.
        assert stack.http.post("/directives/none", content=body).status_code in (400, 404), body
    odd = ", ".join(f"{json.dumps(key)}: {ODD[-1]}" for key in _KEYS)
    text = '"\\ud800\\u0000"'
    body = f'{{"success": false, "error": {text}, "metadata": {{{odd}, "n": NaN, "i": {2**63}}}}}'
    assert stack.http.post(f"/directives/{directive['id']}", content=body).status_code == 200
    wait_for(lambda: stack.history(target="store", status="FAILED"))
