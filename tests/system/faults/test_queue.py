"""Ways in which Celery on Redis loses work, loops on it or stalls."""

import json
import signal
from contextlib import suppress
from datetime import timedelta

import psutil
import pytest
from kombu import Connection

from drills.faults import junk
from drills.faults.faults import frozen
from drills.faults.programs import is_alive, send
from drills.faults.proxy import Proxy
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.stages.base import Wakeup
from lazarus_tasks.store.draining import write_anyway
from lazarus_tasks.tasks.app import make_app
from lazarus_tasks.tasks.node import Node
from lazarus_tasks.tasks.publish import publish
from lazarus_tasks.tasks.transport import Transport
from tests.support import free_port, wait_for


def letters(stack, mark):
    found = stack.get("/api/dead-letters", limit=1000)["items"]
    return [letter for letter in found if mark in letter["body"]]


def problems(stack):
    return " ".join(stack.http.get("/health").json()["problems"])


def test_each_piece_of_junk_is_one_dead_letter_and_ends_no_worker(stack):
    workers, marks = [stack.part(f"worker {role}") for role in ("intake", "pipeline")], {}
    for queue in ("celery", "lazarus.timers"):
        for name in junk.pieces(""):
            marks[queue, name] = mark = f"junk-{len(marks)}-x"
            stack.redis().lpush(queue, junk.pieces(mark)[name])

    def miscounted():
        bodies = [letter["body"] for letter in letters(stack, "junk-")]
        return [key for key, mark in marks.items() if sum(mark in body for body in bodies) != 1]

    with suppress(AssertionError):
        wait_for(lambda: not miscounted(), 60)
    assert not miscounted()
    assert all(worker.is_running() for worker in workers)


def test_a_report_that_kombu_would_take_for_an_object_of_its_own_is_counted(stack):
    odd = {
        "message": "odd",
        "component": "odd",
        "context": {"x": {"__type__": "Foo", "__value__": 1}},
    }
    stack.send_task([odd, {"message": "its neighbour", "component": "odd"}])
    wait_for(lambda: len(stack.incidents(component="odd")) == 2)


def test_a_message_that_raises_is_a_dead_letter(stack):
    stack.send_task({"message": "it trips its reader"})
    [letter] = wait_for(lambda: letters(stack, "trips its reader"), 60)
    assert "ZeroDivisionError" in letter["error"]


def test_a_message_that_keeps_killing_its_worker_is_a_dead_letter(stack):
    with frozen([stack.part("worker intake")]):
        stack.send_task({"message": "before it", "component": "before"})
        stack.send_task({"message": "it crashes its reader"})
        stack.send_task({"message": "behind it", "component": "behind"})
    redis = stack.redis()

    def buried():
        # Spares the wait for each return.
        for name in redis.zrange("lazarus:parcels", 0, -1):
            redis.zadd("lazarus:parcels", {name: 1}, xx=True)
        return letters(stack, "crashes its reader")

    [letter] = wait_for(buried, 120)
    assert "died" in letter["error"]
    assert [stack.incident(component=name)["count"] for name in ("before", "behind")] == [1, 1]


def test_a_message_counts_once_by_what_it_is_and_not_by_its_id_alone(stack):
    def message(text, task_id):
        event = {"message": text, "component": "receipts"}
        return junk.envelope([[event], {}, {}], {"id": task_id})

    nameless = message("no id", None)
    for each in (nameless, nameless, message("first", "same"), message("second", "same")):
        stack.redis().lpush("celery", each)
    stack.incident(lambda incident: incident["message"] == "second", component="receipts")
    stack.drained()
    counts = {i["message"]: i["count"] for i in stack.incidents(component="receipts")}
    assert counts == {"no id": 1, "first": 1, "second": 1}


def test_a_redis_at_its_memory_limit_refuses_senders_and_still_drains(stack):
    redis, intake = stack.redis(), stack.part("worker intake")
    limit = redis.config_get("maxmemory")["maxmemory"]
    try:
        with frozen([intake]):
            for _ in range(5):
                stack.send_task({"message": "down", "component": "web", "type": "service_down"})
            redis.lpush("celery", "junk while full")
            redis.config_set("maxmemory", 100_000)
        assert stack.incident(component="web", status="RESOLVED")["resolution"] == "verified"
        stack.incident(lambda incident: incident["count"] == 5, component="web")
        assert "memory limit" in problems(stack)
        answer = stack.http.post("/ingest", json={"message": "one more"})
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "2")
        wait_for(lambda: letters(stack, "junk while full"))
        for role in ("intake", "pipeline"):
            stack.part(f"worker {role}").kill()
        # As a worker leaves it that died with a report in its hands.
        held = json.loads(junk.envelope([[{"message": "held", "component": "held"}], {}, {}]))
        write_anyway(
            redis,
            ("HSET", "lazarus:unacked", "tag", json.dumps([held, "", "celery"])),
            ("ZADD", "lazarus:unacked-index", 1, "tag"),
        )
        assert stack.incident(component="held")["count"] == 1
        assert "OutOfMemoryError" not in stack.log.read_text()
    finally:
        redis.config_set("maxmemory", limit)


def test_wake_ups_do_not_pile_up_while_no_worker_takes_them(stack):
    app = make_app(Node.find(stack.config, stack.data_dir))
    soon = utcnow() + timedelta(seconds=20)
    wakeups = [
        Wakeup(task, subject, at=at, queue="lazarus.idle")
        for task, subject, at in (
            ("heal", "one", soon),
            ("heal", "one", None),
            ("heal", "other", None),
            ("sweep", "", None),
        )
    ]
    publish(app, wakeups)
    publish(app, wakeups[1:])
    assert stack.redis().llen("lazarus.idle\x06\x163") == len(wakeups)
    app.close()


def test_a_record_or_an_acknowledgement_that_redis_misses_costs_nothing(stack):
    proxy = Proxy(stack.broker_url)
    stack.redis().lpush("lazarus.cut", junk.envelope(["kept"]))
    connection = Connection(proxy.url, transport=Transport)
    channel = connection.default_channel
    channel.basic_qos(prefetch_count=1)
    message = channel.Message(channel._get("lazarus.cut"), channel=channel)
    proxy.close()
    channel.qos.append(message, message.delivery_tag)
    assert not channel.qos.can_consume()
    channel.qos.ack(message.delivery_tag)
    assert channel.qos.can_consume()
    connection.collect()


@pytest.mark.timeout(120, func_only=True)
def test_a_worker_that_is_woken_for_a_broadcast_which_is_not_there_goes_on(stack):
    with Connection(stack.broker_url, transport=Transport) as connection:
        channel = connection.default_channel
        channel.subclient.subscribe("quiet")
        wait_for(channel.subclient.get_message)
        assert not channel._receive()


def test_the_scheduler_keeps_no_file_that_a_kill_could_tear(stack):
    assert not list(stack.folder.glob("celerybeat*"))


def test_a_worker_that_holds_a_countdown_outlives_redis(stack):
    redis, worker = stack.redis(), stack.part("worker pipeline")
    eta = (utcnow() + timedelta(seconds=25)).isoformat()
    countdown = junk.envelope([["held"], {}, {}], {"task": "lazarus.approve", "eta": eta})
    redis.lpush("lazarus.timers", countdown)
    wait_for(lambda: any(eta.encode() in held for held in redis.hvals("lazarus:unacked")))
    stack.part("redis").kill()
    after = {"message": "after the cut", "component": "cut"}
    wait_for(lambda: stack.http.post("/ingest", json=after).is_success, 60)
    stack.incident(component="cut")
    assert is_alive(worker)


def test_health_names_a_redis_that_only_reads(stack):
    redis = stack.redis()
    redis.replicaof("127.0.0.1", free_port())
    try:
        assert "read only" in problems(stack)
        assert stack.http.post("/ingest", json={"message": "x"}).status_code == 503
    finally:
        redis.replicaof("NO", "ONE")
    stack.send_task({"message": "writable again", "component": "replica"})
    stack.incident(component="replica")


def test_a_worker_that_loses_a_right_logs_the_cause(stack):
    redis = stack.redis()
    redis.execute_command("ACL", "SETUSER", "default", "resetchannels")
    try:
        wait_for(lambda: "work waits: No permissions to access a channel" in stack.log.read_text())
    finally:
        redis.execute_command("ACL", "SETUSER", "default", "allchannels")
    stack.send_task({"message": "allowed again", "component": "rights"})
    stack.incident(component="rights")


def test_up_recovers_from_the_death_of_everything_with_a_torn_log(stack):
    """A full disk or a power cut leaves half a command at the end of Redis's log."""
    stack.drained()
    up = psutil.Process(stack.process.pid)
    pool = stack.part("worker heal").children()
    with frozen([stack.part("worker pipeline")]):
        stack.report("acknowledged", component="torn")
        log = max((stack.data_dir / "redis").glob("*/*.incr.aof"))
        wait_for(lambda: b'"torn"' in log.read_bytes())
        send([up, *up.children()], signal.SIGKILL)
    stack.process.wait()
    wait_for(lambda: not any(map(is_alive, pool)), what="the pool to end with its worker")
    with log.open("ab") as file:
        file.write(b"*3\r\n$3\r\nSET\r\n$4\r\nha")
    stack.start()
    assert stack.incident(component="torn")["count"] == 1
