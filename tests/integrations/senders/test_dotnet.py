import json

from lazarus_tasks.model.enums import ActionType, ErrorType, Severity
from lazarus_tasks.sources.events import read_event
from tests.integrations.senders.programs import TOKEN
from tests.support import T0, free_port, wait_for


def test_the_enums_are_the_servers(built):
    names = [[member.name for member in words] for words in (ErrorType, Severity, ActionType)]
    assert built.run("", "words", "app") == (0, [names])


def test_the_host_runs_on_and_exits_when_lazarus_is_down(built):
    status, (said,) = built.run(f"http://127.0.0.1:{free_port()}", "outage", "app")
    assert (status, said["heard"], said["heal"]["success"]) == (0, False, False)
    assert "LAZARUS_URL" in said["heal"]["error"]


def test_a_bounded_queue_outlasts_an_outage(built, server):
    server.fail_with((503, {"error": "Redis is away"}))
    with built.start(server.url, "outage", "app", token="t0ken") as process:
        during = json.loads(process.stdout.readline())
        server.recover()
        after = json.loads(process.communicate("\n", timeout=120)[0])
    assert during["heal"]["error"] == "Redis is away" and 0 < during["dropped"] < 200
    assert after == {"flushed": True, "heard": True}
    events = [read_event(raw, T0) for raw in server.taken()]
    assert [e.message.split()[1] for e in events] == list(map(str, range(200 - during["dropped"])))
    assert events[0].context == {"cycle": "<List`1>", "nan": "NaN", "agentName": "a"}
    assert server.requests[0].headers["Authorization"] == "Bearer t0ken"


def test_a_crash_is_reported_and_stays_a_crash(built, server):
    status, _ = built.run(server.url, "crash", "app")
    crash = read_event(server.taken()[-1], T0)
    assert status != 0 and crash.severity == "CRITICAL"
    assert crash.message == "System.InvalidOperationException: cannot save"
    assert "No space left on device" in crash.stack_trace


def test_every_directive_is_answered(built, server):
    paths = [server.ask(name, taskId="t1") for name in ("TASK_RETRY", "AGENT_RELOAD", "HALT")]
    with built.start(server.url, "listen", "app"):
        answers = [wait_for(lambda path=path: server.taken(path), 60)[0] for path in paths]
    assert [(a["success"], a.get("message") or a["error"]) for a in answers] == [
        (True, "t1"),
        (False, "System.TimeoutException: still busy"),
        (False, "the application has no handler for HALT"),
    ]


def test_the_sample_reconnects_when_a_live_lazarus_says_so(built, stack):
    with built.start(stack.url, program="Sample", token=TOKEN) as sample:
        incident = stack.incident(component="H4ND", status="RESOLVED")
        printed, _ = sample.communicate("\n", timeout=60)
    assert sample.returncode == 0 and "CDP_RECONNECT for H4ND" in printed
    assert (incident["type"], incident["event"]["source"]) == ("cdp_disconnect", "P4NTH30N")
    assert [action["outcome"] for action in stack.actions(component="H4ND")] == ["verified"]


def test_a_requested_remedy_passes_the_safety_rules(built, stack):
    status, (result,) = built.run(stack.url, "heal", "cart", token=TOKEN)
    assert (status, result["success"]) == (0, False)
    assert result["metadata"]["status"] == "AWAITING_APPROVAL"
    assert stack.action(component="cart")["id"] == result["metadata"]["id"]


def test_the_requests_of_a_plain_http_client_work_unchanged(built, stack):
    status, (asked, unknown) = built.run(stack.url, "bare", "till", token=TOKEN)
    assert (status, asked["metadata"]["status"]) == (0, "AWAITING_APPROVAL")
    assert unknown["success"] is False and "errorId" in unknown["error"]
    incident = stack.incident(component="till")
    assert (incident["severity"], incident["event"]["context"]) == ("WARN", {"chromePid": 12})
    assert stack.action(component="till")["type"] == "RESTART_SERVICE"
