"""The recoveries that need no model."""

import fcntl
import json
from datetime import timedelta
from pathlib import Path

import pytest

from bench.repair import trial
from bench.repair.cases import FIXED
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.repair import journal
from lazarus_tasks.repair.run.script import find

READS = "import json\nprint(json.load(open('state.json')))\n"
# Those with input or a route need the command, and those with a timeout are below.
QUICK = [
    case
    for case in FIXED
    if not (case.stdin or case.routes or "timeout" in case.entry)
    and case.name not in ("two libraries have it", "built in an f-string", "two variables")
]


@pytest.mark.parametrize("case", QUICK, ids=lambda case: case.id)
def test_the_benchmarks_scripts_recover_and_lose_nothing(world, case):
    files = trial.lay_out(case, world.root)
    report = world.run()
    assert report.outcome == "recovered", report.notes
    assert world.output[1].decode().splitlines()[-1] == case.prints
    assert trial.lost_from(world.root, files) == []


def test_the_benchmark_notices_a_lost_file(tmp_path):
    (tmp_path / "a").write_text("changed")
    assert trial.lost_from(tmp_path, {"a": "mine", "b": "changed"}) == ["a", "b"]


@pytest.mark.parametrize(
    "path, role, seconds",
    [("a.sh", "tool", 30), ("a.sh", "agent", 60), ("a.sh", "script", 180), ("a.js", "script", 90)],
)
def test_default_timeouts(world, path, role, seconds):
    world.write({path: ""})
    world.declare(path, role=role)
    assert find(world.settings, "job").timeout == seconds


def test_a_timeout_gets_one_retry_at_twice_the_time(world):
    world.write({"job.sh": "echo some; sleep 60\n"})
    world.declare("job.sh", timeout="200ms")
    report = world.run()
    assert [(each.strategy, each.verdict) for each in report.attempts] == [
        ("retry_longer", "timeout")
    ]
    assert "killed after 0.4s" in report.attempts[0].detail


def test_usable_partial_output_is_accepted_with_a_warning(world):
    world.write({"job.sh": "echo 3 rows; sleep 60\n"})
    world.declare("job.sh", timeout=1, success_criteria={"contains": "rows"})
    report = world.run()
    assert (report.outcome, report.success, "WARNING" in report.message) == ("partial", True, True)


def test_an_unresponsive_agent_is_replaced_and_gets_its_task_again(world):
    hangs_once = "[ -e seen ] || { touch seen; sleep 60; }\ncat agents.json >&2; cat\n"
    world.write({"job.sh": hangs_once, "agents.json": '{"job": {"kind": "coder"}, "b": {}}'})
    world.declare("job.sh", {"repair": {"agentRegistry": "agents.json"}}, role="agent", timeout=2)
    assert world.run(stdin=b"task 7").strategy == "respawn_agent"
    assert world.output[1] == b"task 7"
    assert json.loads(world.output[2])["job"]["status"] == "unresponsive"
    agents = json.loads(world.read("agents.json"))
    assert (agents["job"]["status"], agents["job"]["kind"], agents["b"]) == ("active", "coder", {})


def test_an_agent_that_answers_with_an_error_is_restored_and_marked_recovering(world):
    answer = """echo '{"status": "error", "error": "bad config"}'"""
    source = f"[ -s c.yaml ] && cat agents.json || {answer}\n"
    world.write({"job.sh": source, "c.yaml": "", "t.yaml": "a: 1\n"})
    files = [{"path": "c.yaml", "template": "t.yaml"}]
    world.declare("job.sh", {"repair": {"agentRegistry": "agents.json"}}, role="agent", files=files)
    report = world.run()
    assert "bad config" in report.failure.summary
    assert json.loads(report.last.done.stdout)["job"]["status"] == "recovering"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_backup_saved_on_windows_restores_like_a_clean_one(world, encoding):
    world.write({"job.py": READS, "state.json": "", "state.bak": '["é"]\r\n'.encode(encoding)})
    assert (world.run("job.py", rerun=True).success, world.output[1].decode()) == (True, "['é']\n")


def test_a_backup_that_does_not_help_is_taken_back(world):
    source = "import json\njson.loads('{')  # nothing to do with state.json\n"
    world.write({"job.py": source, "state.json": "[1,", "state.json.bak": "[]"})
    assert not world.run("job.py").success
    assert world.read("state.json") == "[1,"


def test_a_corrupt_file_with_nothing_declared_is_left_alone(world):
    world.write({"job.py": READS, "state.json": "[1,"})
    world.declare("job.py", files=["state.json"])
    report = world.run()
    assert (report.success, world.read("state.json")) == (False, "[1,")
    assert any("nothing can stand in" in note for note in report.notes)


def test_the_record_the_edge_case_and_the_rate(world):
    world.declare("job.py", files=[{"path": "state.json", "empty": {}}])
    for _ in range(2):
        world.write({"job.py": READS, "state.json": "[1,"})
        world.run()
    world.run()
    world.write({"job.py": "raise SystemExit(4)\n"})
    world.run()
    history = world.history()
    assert [run["outcome"] for run in history] == ["failed", "passed", "recovered", "recovered"]
    record = history[-1]
    assert (record["error_type"], record["category"]) == ("JSONDecodeError", "data_corruption")
    assert (record["recovery_strategy"], record["recovery_success"]) == ("initialise_empty", True)
    assert "Traceback" in record["stack_trace"]
    assert Path(record["kept_files"][0]).read_text() == "[1,"
    [page] = (world.root / "edge_cases").iterdir()
    assert "state.json is not valid JSON" in page.read_text()
    assert journal.recovery_metrics(world.settings, utcnow() - timedelta(hours=1)) == {
        "total_errors": 3,
        "auto_recovered": 2,
        "manual_intervention": 1,
        "recovery_rate": 0.6667,
    }
    assert journal.recovery_metrics(world.settings, utcnow())["recovery_rate"] is None


def test_history_reads_the_original_tools_files_and_passes_over_junk(world):
    old = {"id": "x", "timestamp": "2025-01-01T10:00:00", "script_path": "/p/a.py", "success": True}
    world.write({".lazarus-history/x.json": json.dumps(old), ".lazarus-history/y.json": "[]"})
    world.write({"job.sh": "true\n"})
    world.run("job.sh")
    assert [run["script_path"][-4:] for run in world.history()] == ["b.sh", "a.py"]
    assert journal.recent(world.settings, 5, "a.py") == [old]
    journal.forget_before(world.root / journal.FOLDER, utcnow() + timedelta(seconds=5))
    assert world.history() == []


@pytest.mark.parametrize("entry, options", [({"idempotent": False}, {}), ({}, {"rerun": False})])
def test_a_script_that_must_not_run_again_is_proved_by_its_verify_command(world, entry, options):
    library = "def root(x):\n    return math.sqrt(x)\n"
    source = f"open('{world.top}/runs', 'a').write('x')\nimport lib\nlib.root(4)\n"
    world.write({"job.py": source, "lib.py": library})
    world.declare("job.py", **entry)
    assert "`verify` command" in world.run(**options).message
    assert world.read("lib.py") == library
    world.declare("job.py", verify=["python3", "-c", "import lib; lib.root(4)"], **entry)
    report = world.run(**options)
    assert (report.outcome, report.exit_status) == ("fixed", 1)
    assert "was not run again" in report.message
    assert (world.read("../runs"), world.read("lib.py")) == ("xx", f"import math\n\n{library}")


def test_two_repairs_of_one_script_do_not_overlap(world):
    world.write({"job.sh": "exit 1\n"})
    assert world.run("job.sh", rerun=True).attempts
    with next(journal.folder(world.settings, "locks").iterdir()).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another repair" in world.run("job.sh").message
