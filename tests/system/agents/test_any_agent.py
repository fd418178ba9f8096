"""Declarations, commands and directives."""

from dataclasses import replace
from datetime import timedelta

import pytest

from lazarus_tasks.healers import Ask, HealError
from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.model.remedy import HealingResult
from lazarus_tasks.settings.policy import Step
from tests.support import event, job_for, settings_from
from tests.system.agents.attempts import Declared

URL = "http://127.0.0.1:4096"
COMMANDS = [("restart", "AGENT_RESTART"), ("reload", "AGENT_RELOAD")]


def failure(later=0, **context):
    return event(now=utcnow() + timedelta(seconds=later), context={"agentName": "a1", **context})


@pytest.mark.parametrize(
    ("keys", "actions"),
    [
        ({}, ""),
        ({"opencode": URL}, "AGENT_RELOAD COMPACT_SESSION TASK_RETRY"),
        ({"agent": "a", "config": "c.json", "restart": ["x"]}, "AGENT_RESTART MODEL_FALLBACK"),
        ({"directives": "task_retry"}, "TASK_RETRY"),
    ],
)
def test_the_declaration_decides_the_actions(tmp_path, keys, actions):
    assert sorted(Declared(tmp_path, **keys).healer.actions()) == actions.split()


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"directives": ["TASK_RETRI"]}, "did you mean TASK_RETRY"),
        ({"agent": "a", "each": "instance"}, "keep one of them"),
        ({"config": "c.json"}, "whose entry"),
        ({"wrapped": True, "each": "instance"}, "a target of its own"),
        ({"opencode": URL, "models": ["p/a", "p/b"]}, "no effect without `config`"),
        ({"agent": "a", "config": "c.json", "models": ["a", "b"]}, "provider/model"),
        ({"directives": "MODEL_FALLBACK", "models": ["a", "a"]}, "two or more different"),
    ],
)
def test_a_wrong_declaration_does_not_load(tmp_path, keys, problem):
    with pytest.raises(LazarusError, match=problem):
        Declared(tmp_path, **keys)


def test_only_a_declaration_of_many_needs_the_agents_name(tmp_path):
    assert "agentName" in Declared(tmp_path, agent="a").healer.known_context()
    assert not Declared(tmp_path, each="context.agentName").healer.known_context()


@pytest.mark.parametrize(("key", "action"), COMMANDS)
def test_a_command_is_told_the_agent_and_judged_by_its_probe(tmp_path, key, action):
    keys = {key: ["sh", "-c", 'echo ran >> "$LAZARUS_INSTANCE.up"'], "each": "context.agentName"}
    probe = {"command": ["sh", "-c", 'test -e "$LAZARUS_INSTANCE.up"']}
    agents, error = Declared(tmp_path, probe=probe, directives=True, **keys), failure()
    # A probe cannot show that a reload is not needed, and a second one does no harm.
    again = "not_needed" if key == "restart" else "verified"
    assert [agents.attempt(action, error).outcome for _ in range(2)] == ["verified", again]
    assert [up.name for up in tmp_path.glob("*.up")] == ["a1.up"]
    assert Declared(tmp_path, **keys).attempt(action, error).outcome == "unverified"


def test_a_plain_process_that_exits_is_not_restarted_in_name_only(tmp_path):
    agents = Declared(
        tmp_path,
        start=["true"],
        readyWithin=0.05,
        proof={"staysUp": "20s"},
        probe={"command": ["true"]},
    )
    tried = agents.attempt("AGENT_RESTART", event(type="memory_exhausted"))
    assert tried.outcome == "failed" and "exited 0" in tried.reading.evidence


@pytest.mark.parametrize(("key", "action"), COMMANDS)
def test_a_command_that_fails_or_does_not_help(tmp_path, key, action):
    with pytest.raises(HealError, match="exited 1"):
        Declared(tmp_path, **{key: ["false"]}).attempt(action, failure())
    useless = Declared(tmp_path, probe={"command": ["false"]}, readyWithin=0.05, **{key: ["true"]})
    error = failure()
    assert [useless.attempt(action, error).outcome for _ in range(2)] == ["failed", "failed"]


@pytest.mark.parametrize(
    "action", ["MODEL_FALLBACK", "COMPACT_SESSION", "TASK_RETRY", "AGENT_RESTART", "AGENT_RELOAD"]
)
def test_a_directive_is_believed_unless_the_probe_disagrees(tmp_path, action):
    error = failure(taskId="t1")
    dead = Declared(tmp_path, directives=action, probe={"command": ["false"]}, readyWithin=0.05)
    assert dead.attempt(action, error).outcome == "failed"
    agents = Declared(tmp_path, directives=action)
    tried = agents.attempt(action, error)
    assert (tried.outcome, tried.result.name) == ("verified", action)
    assert tried.result.arguments == {"agentName": "a1", "taskId": "t1", "errorId": error.id}
    assert agents.attempt(action, error).result == tried.result


@pytest.mark.parametrize(
    ("retry_after", "waits"),
    [(40, True), ("1e999", True), (0, False), ("nan", False), ("x", False)],
)
def test_a_retry_on_the_same_model_honours_retry_after(tmp_path, retry_after, waits):
    agents = Declared(tmp_path, directives=["MODEL_FALLBACK", "TASK_RETRY"], models=["a", "b"])
    error = failure(model="a", retryAfter=retry_after)
    retry = job_for(settings_from(tmp_path, {}), "it", "TASK_RETRY", error)
    assert bool(agents.healer.check(retry).wait) is waits
    fallback = replace(retry, step=Step.model_validate("MODEL_FALLBACK"), snapshot={})
    agents.healer.verify(replace(fallback, answer=HealingResult(success=True)))
    assert agents.healer.check(retry).wait is None


def test_lazarus_walks_the_chain_for_an_agent_that_takes_directives(tmp_path):
    actions = ["MODEL_FALLBACK", "TASK_RETRY"]
    agents = Declared(tmp_path, directives=actions, models=["a", "b", "c"], coolDown="2m")

    def move(error):
        tried = agents.attempt("MODEL_FALLBACK", error)
        return tried, (tried.result.arguments["from"], tried.result.arguments["to"])

    error = failure()
    first, moved = move(error)
    assert move(error)[1] == moved
    assert (moved, first.result.undo_after) == (("a", "b"), timedelta(minutes=2))
    assert agents.attempt("TASK_RETRY", failure()).result.arguments["model"] == "b"
    assert move(failure(later=1, model="a"))[1] == ("a", "b")  # it restarted, and forgot
    digest = first.digest()
    second, moved = move(failure(later=2))
    assert moved == ("b", "c") and first.digest() != digest
    with pytest.raises(HealError, match="no model left after a, b, c"):
        move(failure(later=3, model="c"))
    back = second.undo()
    assert isinstance(back, Ask) and (back.name, back.arguments["to"]) == ("MODEL_RESTORE", "a")
    assert move(failure(later=4))[1] == ("a", "b")
