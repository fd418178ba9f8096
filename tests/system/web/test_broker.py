"""What someone with the broker's password, but no operator token, can and cannot make happen."""

import json

import pytest
from celery import Celery, signature

from lazarus_tasks.model.base import ulid, utcnow
from lazarus_tasks.model.batch import Group, Part, Pile, as_stored
from lazarus_tasks.model.enums import Priority
from lazarus_tasks.store.arrivals import Arrival, Arrivals
from tests.support import event, wait_for
from tests.system.web.conftest import dead_letters, ledger


@pytest.fixture
def writer(stack):
    with Celery(broker=stack.broker_url, set_as_current=False) as app:
        app.conf.control_exchange = "lazarus-control"
        yield app


def write_batch(stack, target, kind, **fields):
    report = event(now=utcnow(), component="written", type=kind)
    known = {"key": ulid(), "last_received": utcnow(), "priority": Priority.HIGH, **fields}
    group = Group(event=report, target=target, declared=True, **known)
    window = report.timestamp - report.timestamp.replace(year=2020)
    part = Part(piles=[Pile(group.key, report.severity, 1, [], utcnow(), [], [])])
    arrival = Arrival(Priority.HIGH, part, [(report.id, as_stored(group))])
    Arrivals(stack.redis(), stack.redis()).add([arrival], utcnow(), window)


def test_no_message_or_batch_approves_an_action(stack, writer):
    stack.report("no memory", component="ledger", type="memory_exhausted")
    action = stack.action(target="ledger", status="AWAITING_APPROVAL")
    incident, queue = action["incidentId"], "lazarus.heal.service"
    approve = signature("lazarus.approve", [incident], queue="lazarus.timers", app=writer)
    for subject in (incident, action["id"]):
        writer.send_task("lazarus.approve", [subject], queue="lazarus.timers")
        writer.send_task("lazarus.heal", [subject], {"approved": True}, queue=queue)
    writer.send_task("lazarus.heal", [action | {"status": "PENDING"}], queue=queue)
    writer.send_task("celery.map", [approve, [1]], queue=queue)
    key = stack.mongo().lazarus.incidents.find_one({"_id": incident})["key"]
    write_batch(stack, "ledger", "service_down", key=key)
    callback = signature("lazarus.ingest", [{"message": "x", "component": "called-back"}])
    marker = {"message": "last", "component": "after-the-messages", "status": "HEALING"}
    writer.send_task("lazarus.ingest", [marker], link=callback, chain=[callback])

    stack.incident(lambda found: found["count"] == 2, target="ledger")
    stack.incident(component="after-the-messages")
    wait_for(lambda: dead_letters(stack, "celery.map") and dead_letters(stack, "takes only ids"))
    assert stack.get(f"/api/actions/{action['id']}")["status"] == "AWAITING_APPROVAL"
    assert not ledger(stack, "ledger") and not stack.incidents(component="called-back")
    stack.post(f"/api/actions/{action['id']}/approve")
    wait_for(lambda: ledger(stack, "ledger"))


def test_a_written_batch_passes_no_odd_instance_to_a_command(stack):
    for instance in ("../up", "-rf", "$(true)", "plain"):
        write_batch(stack, f"pod/{instance}", "service_down")
    stack.drained()
    assert wait_for(lambda: ledger(stack, "pod")) == ["ran plain"]
    assert [attempt["target"] for attempt in stack.history(component="written")] == ["pod/plain"]


def test_workers_can_be_looked_at_but_not_commanded(stack, writer):
    for junk in (b"[1]", b'{"__type__": "decimal", "__value__": "x"}', b'{"body": 1}'):
        stack.redis().publish("/0.lazarus-control.pidbox", junk)
    commands = {
        "shutdown": {},
        "conf": {},
        "pool_grow": {"n": 1},
        "terminate": {"signal": "KILL", "task_id": "any"},
        "cancel_consumer": {"queue": "celery"},
    }
    for command, arguments in commands.items():
        replies = writer.control.broadcast(command, arguments, reply=True, limit=3, timeout=30)
        assert json.dumps(replies).count("take no commands") == 3, command
    assert len(writer.control.ping(limit=3, timeout=30)) == 3
