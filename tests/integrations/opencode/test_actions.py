"""Each action on real opencode. Its plugin is installed, and Lazarus never answers it."""

import json
import socket

import pytest

from lazarus_tasks.healers import Fault, HealError
from lazarus_tasks.model.base import utcnow
from tests.integrations.opencode.models import ModelServer
from tests.integrations.opencode.server import Opencode
from tests.support import event, wait_for
from tests.system.agents.attempts import Declared

CHAIN = ["mock/first", "mock/second", "mock/third"]
RUNG = ["MODEL_FALLBACK", "COMPACT_SESSION", "TASK_RETRY"]
PASSWORD = "not-a-secret"


@pytest.fixture(scope="module")
def models():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def server(tmp_path_factory, models):
    with socket.create_server(("127.0.0.1", 0)) as hung:
        plugin = {"LAZARUS_URL": f"http://127.0.0.1:{hung.getsockname()[1]}"}
        with Opencode(tmp_path_factory.mktemp("opencode"), models, plugin, PASSWORD) as opencode:
            yield opencode


@pytest.fixture
def opencode(server, models):
    saved = server.config.read_text()
    yield server
    models.behave()
    if server.config.read_text() != saved:
        server.config.write_text(saved)
        server.http.post("/instance/dispose")


@pytest.fixture
def declare(tmp_path, opencode):
    usual = {
        "each": "context.agentName",
        "opencode": {"url": opencode.url, "password": PASSWORD},
        "config": str(opencode.config),
        "models": CHAIN,
    }
    return lambda **keys: Declared(tmp_path, **(usual | keys))


def failure(session=None, kind="model_context_length", agent="builder"):
    context = {"agentName": agent, "sessionId": session, "model": "mock/first"}
    return event(now=utcnow(), type=kind, context=context)


def outcomes(agents, actions, error):
    return [agents.attempt(action, error).outcome for action in actions]


def loaded(opencode, agent="builder"):
    found = next(one for one in opencode.get("/agent") if one["name"] == agent)
    return found.get("model", {}).get("modelID")


def test_falls_back_compacts_and_retries_once(opencode, models, declare):
    models.behave(first="overflow")
    agents, saved = declare(), opencode.config.read_text()
    session = opencode.run("count the beans", tools={"bash": False})
    error = failure(session)
    fallback = agents.attempt("MODEL_FALLBACK", error)
    assert [fallback.outcome, *outcomes(agents, RUNG[1:], error)] == ["verified"] * 3
    opencode.wait_until_idle(session)
    assert opencode.answer(session) == "answered by second"
    assert opencode.messages(session)[-2]["info"]["tools"] == {"bash": False}
    assert (loaded(opencode), loaded(opencode, "reviewer")) == ("second", "first")

    assert outcomes(agents, RUNG, error) == ["not_needed"] * 3
    summary, retry = models.asked("second")
    assert "summary" in summary and "count the beans" in retry

    fallback.undo()
    assert (opencode.config.read_text(), loaded(opencode)) == (saved, "first")


def test_another_agents_work_goes_on_and_the_reload_waits_for_it(opencode, models, declare):
    models.behave(first=lambda prompt: "held" if "review" in prompt else "limited")
    agents = declare(readyWithin="60s")
    review = opencode.start("review", agent="reviewer")
    session = opencode.start("build")
    wait_for(lambda: opencode.get("/session/status")[session]["type"] == "retry")

    error = failure(session, "model_rate_limit")
    assert outcomes(agents, RUNG, error) == ["unverified", "not_needed", "verified"]
    with pytest.raises(HealError, match="a reload would abort them"):
        declare(readyWithin="50ms").attempt("AGENT_RELOAD", error)
    agents.healer.tend(agents.state_dir)
    assert loaded(opencode) == "first"

    models.released.set()
    for one, answer in ((review, "answered by first"), (session, "answered by second")):
        opencode.wait_until_idle(one)
        assert opencode.answer(one) == answer
    agents.healer.tend(agents.state_dir)
    assert loaded(opencode) == "second"


def test_a_call_that_hangs_is_given_up_for_the_next_model(opencode, models, declare):
    models.behave(first="held")
    session = opencode.start("build")
    wait_for(lambda: models.asked("first"))
    error = failure(session, "model_timeout")
    assert outcomes(declare(), ["MODEL_FALLBACK", "TASK_RETRY"], error)[1] == "verified"
    assert loaded(opencode) == "second"


def test_a_larger_window_needs_no_compaction(opencode, models, declare):
    config = json.loads(opencode.config.read_text())
    for name, tokens in (("first", 50_000), ("second", 200_000)):
        config["provider"]["mock"]["models"][name] = {"limit": {"context": tokens, "output": 1000}}
    opencode.config.write_text(json.dumps(config))
    opencode.http.post("/instance/dispose")
    models.behave(first="overflow")
    error = failure(opencode.run("build"))
    assert outcomes(declare(), RUNG, error) == ["verified", "not_needed", "verified"]


def test_a_model_that_refuses_fails_the_step_and_is_left_in_turn(opencode, models, declare):
    models.behave(first="overflow", second="denied")
    agents, error = declare(), failure(opencode.run("build"))
    agents.attempt("MODEL_FALLBACK", error)
    for action in ("COMPACT_SESSION", "TASK_RETRY"):
        with pytest.raises(HealError, match=r"mock/second.*Incorrect API key"):
            agents.attempt(action, error)
    assert outcomes(agents, ["MODEL_FALLBACK", "TASK_RETRY"], error) == ["verified"] * 2
    assert loaded(opencode) == "third"


def test_a_built_in_agent_gets_an_entry_and_an_unknown_model_is_passed_over(opencode, declare):
    saved = opencode.config.read_text()
    agents = declare(models=["mock/first", "mock/retired", "mock/third"])
    assert agents.healer.problems() == ["opencode offers no model mock/retired"]
    error = failure(agent="plan")
    tried = agents.attempt("MODEL_FALLBACK", error)
    assert (tried.outcome, loaded(opencode, "plan")) == ("verified", "third")
    assert outcomes(agents, RUNG[1:], error) == ["not_needed"] * 2  # it names no session
    tried.undo()
    assert opencode.config.read_text() == saved


def test_a_fallback_in_a_file_that_opencode_ignores_fails(opencode, declare, tmp_path):
    (tmp_path / "other.json").write_text(opencode.config.read_text())
    tried = declare(config="other.json", readyWithin="50ms").attempt("MODEL_FALLBACK", failure())
    assert (
        tried.outcome == "failed" and "still runs builder on mock/first" in tried.reading.evidence
    )


def test_a_report_only_selects_among_the_agents_own_sessions(opencode, models, declare):
    models.behave(first="denied")
    agents, theirs = declare(), opencode.run("review", agent="reviewer")
    for session, problem in (
        (theirs, "is reviewer's, not builder's"),
        ("ses_unknown", "404"),
        (f"{theirs}/message?x=", "not the id of an opencode session"),
        (None, "names no session"),
    ):
        with pytest.raises(HealError, match=problem) as raised:
            agents.attempt("TASK_RETRY", failure(session, "task_failure"))
        assert raised.value.final
    assert len(models.calls) == 1


def test_a_task_that_a_person_cancelled_is_not_retried(opencode, models, declare):
    models.behave(first="held")
    session = opencode.start("build")
    wait_for(lambda: models.asked("first"))
    opencode.http.post(f"/session/{session}/abort")
    assert "cancelled" in declare().attempt("TASK_RETRY", failure(session)).reading.evidence


def test_reload_loads_a_good_file_and_never_a_broken_one(opencode, declare):
    agents, error, good = declare(), failure(kind="config_error"), opencode.config.read_text()
    assert loaded(opencode) == "first"
    opencode.config.write_text(good[:-9])
    with pytest.raises(HealError, match="is not JSON"):
        agents.attempt("AGENT_RELOAD", error)
    assert loaded(opencode) == "first"
    opencode.config.write_text(good.replace("mock/first", "mock/third"))
    assert outcomes(agents, ["AGENT_RELOAD"] * 2, error) == ["verified"] * 2
    assert loaded(opencode) == "third"


def test_a_wrong_password_is_no_reason_to_restart(opencode, declare):
    agents = declare(opencode=opencode.url, restart=["true"])
    assert "password" in agents.healer.problems()[0]
    with pytest.raises(HealError, match="may be at work"):
        agents.attempt("AGENT_RESTART", failure(kind="agent_crash"))


def test_restart_brings_a_killed_opencode_back_once(opencode, declare):
    clean = ["env", "-i", *(f"{name}={value}" for name, value in opencode.env.items())]
    agents = declare(start=clean + opencode.command, cwd=str(opencode.project), readyWithin="90s")
    error = failure(kind="agent_crash")
    opencode.kill()
    assert agents.healer.health(agents.state_dir).fault is Fault.PRESENT
    tried = agents.attempt("AGENT_RESTART", error)
    opencode.strays.append(tried.result.metadata["pid"])
    assert tried.outcome == "verified"
    assert agents.attempt("AGENT_RESTART", error).outcome == "not_needed"
