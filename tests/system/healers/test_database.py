import pytest

from lazarus_tasks.healers import Fault
from lazarus_tasks.healers.processes import alive, launched
from lazarus_tasks.settings.load import ConfigError
from tests.support import free_port
from tests.system.healers.programs import mongod
from tests.system.healers.support import Patient


def reconnect(folder, declared, **keys):
    return Patient(folder, **declared | keys).attempt("MONGO_RECONNECT", "mongo_unreachable")


def test_a_stopped_mongod_is_started_and_a_running_one_is_left_alone(tmp_path, run):
    declared = mongod(tmp_path)
    waiting = reconnect(tmp_path, declared, start=None, readyWithin="50ms", directives=True)
    assert waiting.outcome == "failed" and "nothing to reconnect to" in waiting.said

    started = reconnect(tmp_path, declared)

    assert started.outcome == "verified", started
    [server] = launched(started.job.state_dir / "process.json")
    declared["pingTimeout"] = "30s"
    assert reconnect(tmp_path, declared).outcome == "not_needed"
    asked = reconnect(tmp_path, declared, directives=True)
    assert (asked.outcome, asked.asked.name) == ("verified", "MONGO_RECONNECT")

    wrong = declared | {"url": declared["url"].replace("//", "//app:hunter2@")}
    assert Patient(tmp_path, **wrong).health().fault is Fault.CANNOT_TELL
    unsure = reconnect(tmp_path, wrong)
    assert "hunter2" not in unsure.said and unsure.final and alive(server)


@pytest.mark.parametrize("directives", [False, True])
def test_a_mongod_that_cannot_start_is_not_waited_for(tmp_path, run, directives):
    declared = mongod(tmp_path) | {"pingTimeout": "50ms"}
    (tmp_path / "second-mongod").rmdir()
    tried = reconnect(tmp_path, declared, directives=directives)
    assert tried.outcome == "failed" and "the new process exited 100" in tried.said
    assert "after 1m" not in tried.said


def test_an_external_target_is_only_watched(tmp_path):
    it = Patient(tmp_path, kind="external", probe={"tcp": f"127.0.0.1:{free_port()}"})
    assert it.health().fault is Fault.PRESENT and not it.healer.actions()


@pytest.mark.parametrize("kind", ["database", "external"])
def test_a_target_that_cannot_be_observed_is_refused(tmp_path, kind):
    with pytest.raises(ConfigError, match="probe"):
        Patient(tmp_path, kind=kind)
