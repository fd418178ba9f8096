import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import pytest
from celery import Celery

from tests.stack import QUICK, Stack
from tests.support import wait_for
from tests.system.stages.yard import service

CONFIG = {
    **QUICK,
    "ingestion": {"maxOccurrences": 5000, "ignore": ["harmless noise"]},
    "targets": {"web": service("web")},
}
SECRET = "hunter2hunter2"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("intake"), CONFIG, flower=True) as running:
        yield running


def test_flower_shows_the_five_tasks_and_none_of_the_text(stack):
    event = {"component": "web", "type": "service_down", "message": "a very private matter"}
    stack.send_task(event)
    address = stack.state["flowerUrl"]
    five = {f"lazarus.{stage}" for stage in ("ingest", "dedup", "detect", "classify", "heal")}

    def tasks():
        stack.send_task(event)
        answer = httpx.get(f"{address}/api/tasks", trust_env=False)
        return answer.text if five <= {task["name"] for task in answer.json().values()} else None

    assert "private" not in wait_for(tasks, 60)
    anonymous = f"http://127.0.0.1:{stack.state['flowerPort']}/api/tasks"
    assert httpx.get(anonymous, trust_env=False).status_code == 401
    sent = httpx.post(f"{address}/api/task/send-task/lazarus.ingest", json={}, trust_env=False)
    assert sent.status_code == 403


def test_one_bad_event_costs_only_itself(stack):
    events = [
        {"message": "first", "component": "mixed"},
        {"component": "mixed"},
        {"message": "x", "severity": "banana"},
        "just text",
        {"message": "x", "type": "heartbeat"},
        {"message": "x", "occurredAt": "yesterday"},
        {"message": "last one", "component": "mixed"},
    ]
    answer = stack.post("/ingest", events)
    fields = [(bad["index"], bad["error"].partition(":")[0]) for bad in answer["rejected"]]
    assert fields == [(1, "message"), (2, "severity"), (3, "event"), (4, "type"), (5, "occurredAt")]
    assert "send it to /signals" in answer["rejected"][3]["error"]
    stack.drained()
    assert answer["accepted"] == len(stack.incidents(component="mixed")) == 2
    for body in (b"", b"{", b"[]", b'[{"component": "x"}]'):
        assert stack.http.post("/ingest", content=body).status_code == 400


def test_a_bad_event_from_send_task_is_a_redacted_dead_letter(stack):
    stack.send_task([{"message": "fine", "component": "lettered"}, {"password": SECRET}])
    stack.incident(component="lettered")
    letters = wait_for(lambda: stack.get("/api/status")["deadLetters"]["latest"])
    assert letters[0]["error"].startswith("message: is required")
    assert json.loads(letters[0]["body"]) == {"password": "[REDACTED]"}
    assert "message: is required" in stack.cli("status").stdout


def test_spelling_does_not_matter(stack):
    moment = datetime(2026, 3, 1, 12, tzinfo=UTC)
    common = {"message": "same thing", "component": "spelling"}
    stack.send_task(
        [
            common
            | {"Type": "DISK_FULL", "SEVERITY": "warning", "occurred_at": moment, "tags": None},
            common | {"type": "diskFull", "severity": 2, "timestamp": moment.timestamp() * 1000},
            common | {"type": 12, "severity": "Warn", "stack_trace": None, "context": None},
            common
            | {"type": "disk-full", "level": "WARN", "context": {"__type__": "x", "__value__": 1}},
        ]
    )
    incident = stack.incident(lambda i: i["count"] == 4, component="spelling")
    assert (incident["type"], incident["severity"]) == ("disk_full", "WARN")
    assert datetime.fromisoformat(incident["event"]["occurredAt"]) == moment


def test_secrets_reach_no_store_and_no_log(stack):
    event = {
        "message": f"cannot reach postgres://app:{SECRET}@db/shop",
        "component": "leaky",
        "severity": "CRITICAL",
        "stackTrace": f"Authorization: Bearer {SECRET}",
        "context": {"db": {"password": SECRET}},
    }
    stack.post("/ingest", event)
    stack.incident(component="leaky")
    with stack.mongo() as mongo:
        stored = [
            list(mongo.lazarus[name].find()) for name in mongo.lazarus.list_collection_names()
        ]
    assert "postgres://app:" in str(stored)
    assert SECRET not in str(stored) + stack.log.read_text()


def test_a_resend_with_an_id_is_harmless(stack):
    event = {"id": "order-7", "message": "sent again", "component": "resent"}
    assert stack.post("/ingest", [event, event])["ids"] == ["order-7", "order-7"]
    stack.post("/ingest", [event, event | {"id": "order-8"}])
    stack.send_task([event, event | {"id": "order-9"}])
    stack.send_task({"message": "the end", "component": "resent-end"})
    stack.incident(component="resent-end")
    stack.drained()
    assert stack.incident(component="resent")["count"] == 3


def test_an_id_that_two_faults_of_one_list_share_counts_once(stack):
    events = [{"id": "twice", "message": word, "component": "shared"} for word in ("apple", "pear")]
    stack.post("/ingest", events)
    stack.drained()
    assert [(i["message"], i["count"]) for i in stack.incidents(component="shared")] == [
        ("apple", 1)
    ]


def test_every_id_in_an_answer_leads_to_the_incident(stack):
    event = {"message": "some have ids", "component": "findable"}
    ids = stack.post("/ingest", [event, event | {"id": "own"}])["ids"]
    stack.drained()
    assert len(set(ids)) == 2
    for event_id in ids:
        answer = stack.http.post("/heal", json={"errorId": event_id, "action": "RESTART_SERVICE"})
        assert "no target" in answer.text.lower()


def test_ignored_errors_are_dropped(stack):
    assert stack.post("/ingest", {"message": "harmless noise", "component": "noisy"})["ids"] == [
        None
    ]
    stack.drained()
    assert stack.incidents(component="noisy") == []


def test_several_workers_count_each_report_once(stack):
    extra = stack.also_run("worker", "intake", "pipeline")
    wait_for(lambda: len(stack.get("/api/status")["workers"]) >= 7, 90)
    before = stack.get("/health")["stats"]["errorsIngested"]
    levels = ("WARN", "ERROR", "INFO")

    def send(n):
        words = ("apple", "pear", "plum", "fig")
        events = [{"message": w, "component": "many", "severity": levels[n % 3]} for w in words * 5]
        return stack.send_task(events) if n % 2 else stack.post("/ingest", events)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send, range(120)))
    wait_for(lambda: stack.get("/health")["stats"]["errorsIngested"] >= before + 2400, 60)
    stack.drained()
    assert [incident["count"] for incident in stack.incidents(component="many")] == [600] * 4
    extra.terminate()
    assert extra.wait(60) == 0


def test_too_many_occurrences_fetch_a_person(stack):
    event = {"message": "over and over", "component": "repeats"}
    stack.post("/ingest", [event] * 5000)
    assert stack.incident(component="repeats")["status"] == "NEW"
    stack.post("/ingest", event)
    assert (
        "maxOccurrences"
        in stack.incident(component="repeats", status="ESCALATED")["timeline"][-1]["text"]
    )


@pytest.mark.parametrize("way", ["http", "send_task"])
def test_a_critical_report_overtakes_a_backlog(stack, way):
    worker = stack.part("worker pipeline" if way == "http" else "worker intake")
    names = [f"{way}-backlog-{n}" for n in range(1200 if way == "http" else 100)]
    urgent = {"message": "fire", "component": f"{way}-urgent", "severity": "CRITICAL"}
    worker.suspend()
    try:
        if way == "http":
            stack.post("/ingest", [{"message": "meh", "component": name} for name in names])
            stack.post("/ingest", urgent)
        else:
            with Celery(broker=stack.broker_url, set_as_current=False) as app:
                for name in names:
                    app.send_task("lazarus.ingest", args=[{"message": "meh", "component": name}])
            stack.send_task(urgent, queue="lazarus.critical")
    finally:
        worker.resume()
    # The backlog's first message may already have been on its way to the worker.
    assert (
        stack.incident(component=urgent["component"])["id"]
        < stack.incident(component=names[-50])["id"]
    )


def test_lists_page_through_everything_once(stack):
    events = [
        {"message": "fire", "component": "paged", "instance": n, "severity": 4} for n in range(7)
    ]
    stack.post("/ingest", events)
    stack.drained()
    for path in ("/api/incidents", "/api/actions"):
        seen, after = [], {}
        while True:
            page = stack.get(path, component="paged", limit=3, **after)
            seen += [item["id"] for item in page["items"]]
            if not page["next"]:
                break
            after = {"after": page["next"]}
        assert (len(set(seen)), seen) == (7, sorted(seen, reverse=True))


def test_send_reports_text_json_and_files(stack):
    (stack.folder / "events.jsonl").write_text(
        '{"message": "from a file"}\n{"message": "so is this"}\n'
    )
    for args in (["plain [text]"], ['{"message": "as json"}'], ["--file", "events.jsonl"]):
        assert stack.cli("send", *args, "--component", "by-hand").returncode == 0
    bad = stack.cli("send", "x", "--severity", "loud")
    assert (bad.returncode, "severity: 'loud' is not known" in bad.stderr) == (1, True)
    stack.drained()
    messages = {incident["message"] for incident in stack.incidents(component="by-hand")}
    assert messages == {"plain [text]", "as json", "from a file", "so is this"}
