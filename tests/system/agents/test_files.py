"""MODEL_FALLBACK in configuration files, with no server."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from lazarus_tasks.healers import HealError
from lazarus_tasks.healers.agent import jsonc
from lazarus_tasks.model.base import utcnow
from tests.support import event
from tests.system.agents.attempts import Declared

THESEUS = """{
  // Café rules: keep this comment.
  "agents": {
    "fixer": {
      "currentModel": "p/a", // the cheap one
      "models": [
        "p/a",
        /* slower */ "p/b",
        "q/vendor/c",
      ],
    },
    "oracle": {"model": "p/a"},
  },
  "fallback": {"chains": {"oracle": ["p/a", "p/b"]}},
}
"""


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "oh-my-opencode-theseus.jsonc"
    path.write_text(THESEUS)
    return path


@pytest.fixture
def agents(tmp_path, file):
    return Declared(tmp_path, each="context.agentName", config=file.name)


def failure(agent="fixer", **context):
    return event(now=utcnow(), context={"agentName": agent, **context})


def entry(file, agent="fixer"):
    return jsonc.loads(file.read_text())["agents"][agent]


def test_falls_back_keeps_comments_and_returns(agents, file):
    tried = agents.attempt("MODEL_FALLBACK", failure(model="p/a"))
    assert entry(file) == {"currentModel": "p/b", "models": ["p/b", "q/vendor/c", "p/a"]}
    assert "// the cheap one" in file.read_text() and "/* slower */" in file.read_text()
    assert tried.result.metadata == {"previousModel": "p/a", "newModel": "p/b"}
    assert tried.result.undo_after == timedelta(minutes=15)
    assert tried.outcome == "unverified"  # no agent was there to ask
    assert tried.undo() == "returned fixer to p/a"
    assert file.read_text() == THESEUS
    assert "already" in tried.undo()


@pytest.mark.parametrize("context", [{"model": "p/a"}, {"model": "a"}, {}])
def test_twice_skips_no_model(agents, file, context):
    error = failure(**context)
    first = agents.attempt("MODEL_FALLBACK", error)
    assert agents.attempt("MODEL_FALLBACK", error).outcome == "not_needed"
    agents.healer.apply(first.job)
    assert entry(file)["currentModel"] == "p/b"


def test_walks_the_chain_once_and_returns_to_its_start(agents, file):
    agents.attempt("MODEL_FALLBACK", failure(model="p/a"))
    second = agents.attempt("MODEL_FALLBACK", failure(model="p/b"))
    assert entry(file)["currentModel"] == "q/vendor/c"
    with pytest.raises(HealError, match="no model left") as raised:
        agents.attempt("MODEL_FALLBACK", failure(model="vendor/c"))
    assert raised.value.final
    second.undo()
    assert file.read_text() == THESEUS


def test_the_digest_sees_only_this_agent(agents, file):
    fixer = agents.attempt("MODEL_FALLBACK", failure())
    digest = fixer.digest()
    agents.attempt("MODEL_FALLBACK", failure("oracle"))
    assert fixer.digest() == digest
    fixer.undo()
    assert fixer.digest() != digest
    assert entry(file)["currentModel"] == "p/a"
    assert entry(file, "oracle") == {"model": "p/b"}


def test_a_persons_later_choice_becomes_the_first_model(agents, file):
    agents.attempt("MODEL_FALLBACK", failure())
    chosen = THESEUS.replace('"currentModel": "p/a"', '"currentModel": "z/new"')
    file.write_text(chosen)
    tried = agents.attempt("MODEL_FALLBACK", failure(model="z/new"))
    assert entry(file)["currentModel"] == "p/a"
    tried.undo()
    assert file.read_text() == chosen


def test_agents_that_share_a_file_lose_no_change(tmp_path):
    names, file = [f"agent{n}" for n in range(8)], tmp_path / "opencode.json"
    file.write_text(jsonc.put('{"model": "p/a"}', ["agent"], {name: {} for name in names}))
    before = file.read_text()
    agents = Declared(tmp_path, each="context.agentName", config=file.name, models=["p/a", "p/b"])
    with ThreadPoolExecutor(8) as pool:
        tried = list(pool.map(lambda name: agents.attempt("MODEL_FALLBACK", failure(name)), names))
        assert jsonc.loads(file.read_text())["agent"] == {name: {"model": "p/b"} for name in names}
        list(pool.map(lambda one: one.undo(), tried))
    assert file.read_text() == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_encoding_line_ends_mode_and_symlink_survive(agents, file, encoding):
    real, saved = file.with_name("dotfile"), THESEUS.replace("\n", "\r\n").encode(encoding)
    real.write_bytes(saved)
    real.chmod(0o640)
    file.unlink()
    file.symlink_to(real)
    tried = agents.attempt("MODEL_FALLBACK", failure())
    assert '"currentModel": "p/b", // the cheap one\r\n' in real.read_bytes().decode(encoding)
    tried.undo()
    assert (real.read_bytes(), real.stat().st_mode & 0o777, file.is_symlink()) == (
        saved,
        0o640,
        True,
    )


@pytest.mark.parametrize(
    ("agent", "text", "problem"),
    [
        ("nobody", THESEUS, "has no agent nobody"),
        ("../fixer", THESEUS, "must be an agent's name"),
        ("", THESEUS, "must be an agent's name"),
        ("fixer", THESEUS[:-5], "line 14: expected"),
        ("fixer", "[]", "holds no JSON object"),
        ("fixer", '{"agents": {"fixer": {"models": "p/a"}}}', "must list models"),
        ("fixer", '{"agents": {"fixer": {"currentModel": "p/a"}}}', "declare `models`"),
    ],
)
def test_a_failure_leaves_the_file_alone(agents, file, agent, text, problem):
    file.write_text(text)
    with pytest.raises(HealError, match=problem):
        agents.attempt("MODEL_FALLBACK", failure(agent))
    assert file.read_text() == text


def test_a_file_that_is_not_the_one_in_use_is_a_problem(tmp_path, file):
    file.with_suffix(".json").write_text(THESEUS)
    healer = Declared(tmp_path, agent="fixr", config=file.with_suffix(".json").name).healer
    problems = "\n".join(healer.problems())
    assert ".jsonc is read instead" in problems and "no agent fixr, only fixer, oracle" in problems
