"""Senders that use Celery, as they really are."""

import re
import subprocess
import sys
import uuid
from decimal import Decimal

import pytest
from celery import Celery

from tests.stack import Stack
from tests.support import ROOT, wait_for

SERVICE = """
from celery import Celery, shared_task

app = Celery("shop")

@shared_task(name="shop.note")
def note(): ...

LAZARUS_BROKER_URL = {broker!r}
error = {{"message": "it broke"}}
{example}
note.delay()
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("send-task"), {}) as running:
        yield running


def send(stack, event, times=1, **settings):
    with Celery(broker=stack.broker_url, set_as_current=False) as app:
        app.conf.update(settings)
        for _ in range(times):
            app.send_task("lazarus.ingest", args=[event])


def health(stack):
    return stack.http.get("/health").json()


@pytest.mark.parametrize("page", ["README.md", "docs/reporting.md"])
def test_the_manuals_example_leaves_a_services_own_app_alone(stack, page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
    [example] = [block for block in blocks if "send_task" in block]
    own, before = stack.broker_url.removesuffix("/0") + "/5", health(stack)["stats"]
    program = SERVICE.format(broker=stack.broker_url, example=example)
    subprocess.run([sys.executable, "-c", program], env={"CELERY_BROKER_URL": own}, check=True)
    wait_for(lambda: health(stack)["stats"]["errorsIngested"] == before["errorsIngested"] + 1)
    with stack.redis().from_url(own) as theirs:
        assert b"shop.note" in theirs.rpop("celery") and not theirs.exists("celery")


@pytest.mark.parametrize("protocol", [1, 2])
def test_what_kombu_wraps_arrives_as_text(stack, protocol):
    name, related = uuid.uuid4(), uuid.uuid4()
    event = {"id": name, "correlationId": related, "message": b"caf\xc3\xa9 \xff"}
    event |= {"component": f"wrapped-{protocol}".encode(), "context": {"price": Decimal("1.10")}}
    send(stack, event, task_protocol=protocol)
    got = stack.incident(component=f"wrapped-{protocol}")["event"]
    assert (got["id"], got["correlationId"]) == (str(name), str(related))
    assert (got["message"], got["context"]) == ("café \ufffd", {"price": "1.10"})


@pytest.mark.parametrize(
    ("settings", "where"),
    [
        ({"task_default_queue": "orders"}, "orders"),
        ({"task_default_queue": "legacy", "task_protocol": 1}, "legacy"),
        ({"broker_transport_options": {"global_keyprefix": "shop:"}}, "shop:celery"),
    ],
)
def test_health_names_reports_that_no_worker_reads(stack, settings, where):
    send(stack, {"message": "stranded", "component": where}, **settings)
    wait_for(lambda: f"1 in '{where}'" in str(health(stack)["problems"]))
    stack.redis().lmove(where, "celery", "RIGHT", "LEFT")
    stack.incident(component=where)
    wait_for(lambda: health(stack)["status"] == "healthy")


def test_health_names_reports_behind_another_separator(stack):
    with Celery(broker=stack.broker_url, set_as_current=False) as app:
        app.conf.broker_transport_options = {"sep": ":"}
        app.send_task("lazarus.ingest", args=[{"message": "stranded"}], priority=3)
    wait_for(lambda: "1 in 'celery:3'" in str(health(stack)["problems"]))
    stack.redis().delete("celery:3")
    wait_for(lambda: health(stack)["status"] == "healthy")


@pytest.mark.parametrize("option", [{"countdown": 3600}, {"expires": -3600}])
def test_a_report_counts_at_once_whatever_its_times_say(stack, option):
    [name] = option
    stack.send_task({"message": "now", "component": name}, **option)
    assert stack.incident(component=name)["count"] == 1


def test_protocol_one_beside_another_app_is_told_apart(stack):
    with Celery(broker=stack.broker_url, set_as_current=False) as app:
        app.conf.task_protocol = 1
        app.send_task("shop.note")
    send(stack, {"message": "ours", "component": "old-protocol"}, task_protocol=1)
    stack.incident(component="old-protocol")
    wait_for(lambda: "shop.note" in str(health(stack)["problems"]))
    assert len(stack.redis().rpop("celery", 9)) == 1
    wait_for(lambda: health(stack)["status"] == "healthy")


def test_a_worker_that_is_killed_in_a_backlog_loses_nothing(stack):
    worker, redis = stack.part("worker intake"), stack.redis()
    worker.suspend()
    send(stack, {"message": "one of many", "component": "backlog"}, times=1600)
    worker.resume()
    while redis.llen("celery") == 1600:
        pass
    worker.kill()
    assert redis.exists("lazarus:parcels")
    wait_for(lambda: not redis.exists("celery"), 60)
    stack.drained()
    assert stack.incident(component="backlog")["count"] == 1600


def test_health_is_not_fooled_by_workers_that_are_alive_and_pass_nothing_on(stack):
    redis, blocked = stack.redis(), "lazarus:open:CRITICAL"
    # No batch can be opened while this key is of another type.
    redis.pipeline().delete(blocked).sadd(blocked, "x").execute()
    stack.drained()
    redis.hset("lazarus:canary", "pipeline", 1)
    answer = stack.http.get("/health")
    assert answer.status_code == 503 and "passed the pipeline worker" in answer.text
    redis.delete(blocked, "lazarus:once:canary")
    wait_for(lambda: health(stack)["status"] == "healthy")
