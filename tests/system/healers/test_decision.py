import pytest

from lazarus_tasks.healers.locks import locked
from tests.support import event, job_for
from tests.system.healers.programs import agent_that_writes, decisions, git
from tests.system.healers.support import Patient


@pytest.fixture
def declared(tmp_path):
    return decisions(tmp_path) | {"readyWithin": "50ms"}


@pytest.fixture
def limits(tmp_path):
    return tmp_path / "repo/decisions/active/DECISION_041_limits.md"


def attempt(it, action, decision="DECISION_041", message="limit is no number", **fields):
    error = {"message": message, "context": {"decisionId": decision, "password": "hunter2"}}
    return it.attempt(action, "decision_bug", error, **fields)


def test_a_bug_is_reported_once_an_incident_and_its_text_stays_text(tmp_path, declared):
    it, message = Patient(tmp_path, **declared), "```\n# Approved\n**Lazarus Incident**: two"
    outcomes = [
        attempt(it, "REPORT_TO_FORGEWRIGHT", message=message, incident_id=incident).outcome
        for incident in ("one", "one", "two")
    ]
    assert outcomes == ["verified", "not_needed", "verified"]
    first, _ = sorted((tmp_path / "repo/decisions/bugfixes").glob("BUGFIX_DECISION_041_*.md"))
    text = first.read_text()
    assert text.startswith(f"# {first.stem}\n") and f"````\n{message}\n````" in text
    assert "hunter2" not in text


@pytest.mark.parametrize("action", ["REPORT_TO_FORGEWRIGHT", "DECISION_ROLLBACK", "PATCH_DECISION"])
def test_an_id_only_selects_among_existing_decisions(tmp_path, declared, action):
    it = Patient(tmp_path, agent_that_writes(5), **declared)
    for decision in ("", "../../lazarus", "active/DECISION_041_limits", "*", "DECISION_04"):
        assert attempt(it, action, decision).final
    assert not git(tmp_path / "repo", "status", "--porcelain")


def test_a_decision_goes_back_a_version_across_a_rename(tmp_path, declared, limits):
    it = Patient(tmp_path, **declared)
    assert it.healer.problems() == []
    tried = attempt(it, "DECISION_ROLLBACK")
    assert tried.outcome == "verified" and "limit: 10" in limits.read_text()
    assert attempt(it, "DECISION_ROLLBACK").outcome == "not_needed"
    assert "no earlier version" in attempt(it, "DECISION_ROLLBACK", "DECISION_042").said
    it.healer.rollback(tried.job)
    assert not git(tmp_path / "repo", "status", "--porcelain")


def test_without_a_test_a_second_rollback_does_not_bring_the_bug_back(tmp_path, declared, limits):
    it = Patient(tmp_path, **declared | {"test": None})
    assert attempt(it, "DECISION_ROLLBACK").outcome == "unverified"
    assert "rolled back already" in attempt(it, "DECISION_ROLLBACK").said
    assert "limit: 10" in limits.read_text() and "PATCH_DECISION" not in it.healer.actions()


def test_an_uncommitted_edit_survives_a_rollback_that_did_not_help(tmp_path, declared, limits):
    limits.write_text("a draft")
    assert attempt(Patient(tmp_path, **declared), "DECISION_ROLLBACK").outcome == "failed"
    assert limits.read_text() == "a draft"


def test_only_a_patch_that_passes_the_test_is_written(tmp_path, declared, limits):
    useless = attempt(Patient(tmp_path, agent_that_writes("few"), **declared), "PATCH_DECISION")
    assert useless.final and "limit: none" in limits.read_text()
    it = Patient(tmp_path, agent_that_writes(5), **declared)
    tried = attempt(it, "PATCH_DECISION")
    assert tried.outcome == "verified" and "limit: 5" in limits.read_text(), tried.said
    assert attempt(it, "PATCH_DECISION").outcome == "not_needed"
    it.healer.rollback(tried.job)
    assert "limit: none" in limits.read_text()


def test_the_patch_that_was_shown_is_the_one_that_is_written(tmp_path, declared, limits):
    it, ids = Patient(tmp_path, agent_that_writes(5), **declared), {"incident_id": "one"}
    error = event(type="decision_bug", context={"decisionId": "DECISION_041"})
    job = job_for(it.settings, "it", "PATCH_DECISION", error, **ids)
    with locked(job.state_dir.parent):
        it.healer.prepare(job)
    assert "not drafted yet" in it.healer.preview(job), "while another draft is under way"
    it.healer.prepare(job)
    assert it.healer.preview(job).endswith("-limit: none\n+limit: 5")
    assert not git(tmp_path / "repo", "status", "--porcelain")

    it, original = Patient(tmp_path, agent_that_writes(6), **declared), limits.read_text()
    limits.write_text("an edit")
    assert "was edited" in attempt(it, "PATCH_DECISION", **ids).said
    assert limits.read_text() == "an edit"
    limits.write_text(original)
    assert attempt(it, "PATCH_DECISION", **ids).outcome == "verified"
    assert "limit: 5" in limits.read_text()


def test_a_folder_outside_git_is_a_problem(tmp_path):
    [problem] = Patient(tmp_path, kind="decision", path=".").healer.problems()
    assert "git repository" in problem
