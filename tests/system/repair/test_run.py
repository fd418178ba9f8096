"""`lazarus run` as a user meets it."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import LAZARUS, ROOT, wait_for, write_config
from tests.system.repair.standins import StandIn

COUNTS_RUNS = "echo run >> ../runs\n"
INTEGER = {"type": "object", "properties": {"n": {"type": "integer"}}}


@pytest.fixture
def listener():
    server = StandIn()
    yield server
    server.stop()


def test_a_passing_script_streams_both_ways_and_lazarus_says_nothing(world):
    world.write({"job.py": "import sys\nprint(sys.argv[1:])\nprint(input(), file=sys.stderr)\n"})
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*LAZARUS, "run", "job.py", "--", "-v", "a b", "$(x)"]
    with subprocess.Popen(command, text=True, **pipes) as running:
        assert running.stdout.readline() == "['-v', 'a b', '$(x)']\n"
        assert running.communicate("late\n", timeout=60) == ("", "late\n")
    assert running.returncode == 0
    [entry] = world.history()
    assert (entry["outcome"], entry["script_path"]) == ("passed", str(world.root / "job.py"))


def test_a_passing_run_loads_no_server_library_and_no_rung(world):
    world.write({"job.sh": "true\n"})
    command = [sys.executable, "-X", "importtime", *LAZARUS[1:], "run", "job.sh"]
    loaded = subprocess.run(command, input="", capture_output=True, text=True, check=True).stderr
    names = {line.rpartition("| ")[2].strip() for line in loaded.splitlines()}
    assert "lazarus_tasks.repair.runner" in names
    assert not names & {"celery", "redis", "pymongo", "httpx", "lazarus_tasks.repair.ladder"}


def test_help_first_warns_of_side_effects(world):
    first = world.lazarus("heal", "--help").stdout.split("\n\n")[1]
    assert "runs the script again, side effects included" in first


def test_exit_codes_for_a_missing_script_and_a_bad_configuration(world):
    world.declare("job.sh")
    done = world.lazarus("run", "jobb")
    assert (done.returncode, "did you mean job?" in done.stderr) == (2, True)
    world.declare("job.sh", fallbacks=["nobody"])
    done = world.lazarus("run", "job")
    assert (done.returncode, "nobody is no script" in done.stderr) == (2, True)


def test_piped_input_is_sent_again_and_the_configuration_is_found_from_afar(world):
    world.write({"job.py": "import json, sys\nprint(abs(json.load(sys.stdin)['n']))\n"})
    world.declare("job.py", input_schema=INTEGER)
    done = world.lazarus("run", world.root / "job.py", input='{"n": "-7"}', cwd=world.top)
    assert (done.returncode, done.stdout) == (0, "7\n")
    assert world.history()[0]["input_payload"] == {"args": [], "stdin": '{"n": "-7"}'}


def test_input_that_has_not_ended_is_never_sent_again_in_part(world):
    world.write({"job.sh": f"read line\n{COUNTS_RUNS}exit 1\n"})
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*LAZARUS, "run", "job.sh"], **pipes) as running:
        running.stdin.write(b"first\n")
        running.stdin.flush()
        assert b"cannot be sent again" in running.stderr.read()
    assert (running.returncode, world.read("../runs")) == (1, "run\n")


def test_the_script_hears_sigterm_and_is_not_repaired(world):
    world.write({"job.sh": "trap 'touch tidied; exit 1' TERM\ntouch up\nsleep 60 & wait\n"})
    with subprocess.Popen([*LAZARUS, "run", "job.sh"], stdin=subprocess.DEVNULL) as running:
        wait_for((world.root / "up").exists)
        running.send_signal(signal.SIGTERM)
        assert running.wait(30) == 143
    assert (world.root / "tidied").exists()


def test_a_reader_that_stops_early_starts_no_repair(world):
    world.write({"job.sh": "while echo more; do :; done\n"})
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*LAZARUS, "run", "job.sh"], **pipes) as running:
        running.stdout.readline()
        running.stdout.close()
        assert (running.stderr.read(), running.wait(30)) == (b"", 141)


def test_dry_run_names_the_steps_and_changes_nothing(world):
    world.write({"job.py": "open('out', 'w')\nprint(json.load(open('state.json')))\n"})
    world.declare("job.py", world.agent(), files=[{"path": "state.json", "default": {}}])
    done = world.lazarus("heal", "job", "--dry-run")
    assert done.returncode == 1
    assert "1. create_default_file: state.json is missing" in done.stdout
    assert "2. add_import: added `import json` in job.py" in done.stdout
    assert sorted(path.name for path in world.root.iterdir()) == ["job.py", "lazarus.yaml"]
    assert world.prompts() == []


def test_chains_and_routes_end_in_a_structured_error(world):
    world.write({"a.sh": "exit 1\n", "b.sh": "echo 'disk error' >&2; exit 2\n"})
    scripts = [
        {"name": "a", "path": "a.sh", "fallbacks": ["gone", "b"]},
        {"name": "b", "path": "b.sh", "fallbacks": ["a"]},
        {"name": "gone", "path": "gone.sh"},
    ]
    write_config(world.root, {"scripts": scripts, "routes": {"sum": "a"}})
    error = json.loads(world.lazarus("run", "--route", "sum").stdout)["error"]
    stood_in = [each["detail"] for each in error["attempts"] if each["strategy"] == "fallback"]
    assert [detail.partition(":")[0] for detail in stood_in] == ["gone", "b"]
    done = world.lazarus("run", "--route", "other")
    assert (done.returncode, json.loads(done.stdout)["error"]["category"]) == (1, "routing_failure")


def test_a_run_inside_a_repair_starts_no_other(world, monkeypatch):
    monkeypatch.setenv("LAZARUS_REPAIRING", "1")
    world.write({"job.sh": f"{COUNTS_RUNS}exit 1\n"})
    assert not world.run("job.sh").success
    assert (world.read("../runs"), world.history()) == ("run\n", [])


def test_data_loss_is_told_to_the_channels_and_the_server(world, listener, monkeypatch):
    monkeypatch.setenv("LAZARUS_URL", listener.url)
    world.write({"job.py": "import json\njson.load(open('a.json'))\n", "a.json": "{"})
    channels = {"webhook": {"url": f"{listener.url}/old"}}
    channels["channels"] = [{"type": "webhook", "url": f"{listener.url}/page"}]
    world.declare("job.py", {"notifications": channels}, files=[{"path": "a.json", "empty": []}])
    done = world.lazarus("run", "job")
    assert (done.returncode, "CRITICAL: data was lost" in done.stderr) == (0, True)
    first, last = dict(reversed(listener.requests)), dict(listener.requests)
    assert set(first["/old"]) == {"event", "success", "script", "result", "execution", "attempts"}
    assert "lost data" in last["/page"]["title"]
    assert [(e["type"], e["severity"]) for e in last["/ingest"]] == [("data_loss", "CRITICAL")]
    assert [each["type"] for each in last["/signals"]] == ["HEARTBEAT", "RECOVERED"]


def test_the_log_file_gets_a_line_a_run_and_the_terminal_none(world):
    world.write({"job.py": "print({}['aa'])\n", "ok.sh": "true\n"})
    tries = ({"job.py": "print({}['bb'])\n"}, {"job.py": "print({'c': 1}['aa'])\n"})
    world.declare("job.py", world.agent(*tries) | {"logging": {"file": "logs/runs.log"}})
    assert world.lazarus("run", "ok.sh").stderr == ""
    world.lazarus("run", "job", "--", "password=hunter2hunter2")
    passed, circled = map(json.loads, world.read("logs/runs.log").splitlines())
    assert (passed["level"], passed["message"]) == ("INFO", "ok.sh: passed")
    assert (circled["level"], circled["run"]) == ("CRITICAL", world.history()[0])
    assert "go round in a circle" in circled["message"] and "hunter2" not in str(circled)


@pytest.mark.parametrize("damage", [b"\0\0\0", b"", b"<<<<<<< a\n=======\n>>>>>>> b\n", None])
def test_a_damaged_protected_file_halts_and_pages(world, listener, damage):
    world.write({"job.py": "print(json.dumps(1))\n", "architecture/flow.md": "# Flow\n"})
    channel = {"type": "webhook", "url": listener.url, "events": ["emergency"]}
    world.declare("job.py", {"notifications": {"channels": [channel]}})
    world.commit()
    page = world.root / "architecture/flow.md"
    page.unlink() if damage is None else page.write_bytes(damage)
    report = world.run(apply=True)
    assert (report.outcome, report.attempts) == ("halted", [])
    [(_, notice)] = listener.requests
    assert "architecture/flow.md" in notice["body"]


@pytest.mark.parametrize(
    "name, source",
    [
        ("job", b"#!/usr/bin/env python3\r\nprint('hi')\r\n"),
        ("job.py", b"\xef\xbb\xbfprint('hi')"),
        ("my job.sh", b"[[ 1 ]] && echo hi\n"),
        ("job.mjs", b"import 'fs'; console.log('hi')\n"),
    ],
)
def test_scripts_start_as_people_save_them(world, name, source):
    world.write({name: source})
    assert (world.run(name).outcome, world.output[1]) == ("passed", b"hi\n")


@pytest.mark.parametrize(
    "criteria, problem",
    [
        ({"exit_code": 3, "contains": "n", "regex_match": r"\d", "schema": INTEGER}, ""),
        ({}, "exited 3"),
        ({"exit_code": [0, 3], "contains": "done"}, "lacks 'done'"),
        ({"exit_code": 3, "not_contains": "careful"}, "contains 'careful'"),
        ({"exit_code": 3, "stderr_contains": "n"}, "error output lacks"),
        ({"exit_code": 3, "stderr_not_contains": "careful"}, "error output contains"),
        ({"exit_code": 3, "regex_match": r"\d\d"}, "does not match"),
        ({"exit_code": 3, "schema": {"required": ["m"]}}, "does not fit the schema"),
        ({"exit_code": 3, "duration_less_than": "0.001ms"}, "must take less"),
    ],
)
def test_success_criteria(world, criteria, problem):
    world.write({"job.sh": """echo '{"n": 1}'; echo careful >&2; exit 3\n"""})
    world.declare("job.sh", success_criteria=criteria)
    found = world.run(rerun=False).first.problem
    assert problem in found and bool(problem) == bool(found)


def test_setup_commands_come_first_and_their_failure_is_not_the_scripts(world):
    world.write({"job.sh": "cat made\n"})
    world.declare("job.sh", setup_commands=["echo ready > made"])
    assert (world.run().outcome, world.output[1]) == ("passed", b"ready\n")
    world.declare("job.sh", world.agent(), setup_commands=["exit 9"])
    assert "setup command" in world.run().failure.summary
    assert world.prompts() == []


@pytest.mark.parametrize(
    "source, code", [("exit 42", 42), ("kill -TERM $$", 143), ("echo wrong", 1), ("echo done", 0)]
)
def test_the_exit_code_is_the_scripts_own_and_json_has_standard_output(world, source, code):
    world.write({"job.sh": f"echo starting; {source}\n"})
    world.declare("job.sh", idempotent=False, success_criteria={"contains": "done"})
    done = world.lazarus("run", "--json", "job")
    assert (done.returncode, json.loads(done.stdout)["exit_status"]) == (code, code)
    assert done.stderr.startswith("starting\n")


def test_any_command_runs_after_two_dashes_and_only_there(world):
    assert world.lazarus("run", "touch", "made").returncode == 2
    assert not (world.root / "made").exists()
    assert "no project" in world.lazarus("run", "--", "cat", "nothing").stderr
    world.declare("other.py", world.agent({}, {}, {}))
    assert world.lazarus("run", "--", "sh", "-c", "exit 9").returncode == 9
    assert len(world.prompts()) == 3
    world.write({"pkg/__init__.py": "", "pkg/__main__.py": "from . import a\n"})
    world.write({"pkg/a.py": "import sys\nprint(json.dumps(sys.argv[1:]))\n"})
    done = world.lazarus("run", "--rerun", "--", "python3", "-m", "pkg", "--json", "--", "x")
    assert (done.returncode, done.stdout) == (0, '["--json", "--", "x"]\n'), done.stderr


def test_a_command_that_names_a_declared_script_keeps_to_its_declaration(world):
    world.write({"job.sh": f"{COUNTS_RUNS}exit 1\n"})
    world.declare("job.sh", idempotent=False)
    world.lazarus("heal", "--", "bash", "job.sh")
    assert world.read("../runs") == "run\n"


def test_the_github_actions_example_fails_its_step_and_writes_a_summary(world, github, monkeypatch):
    workflow = yaml.safe_load((ROOT / "examples/github-actions/nightly.yml").read_text())
    [step] = [s for s in workflow["jobs"]["report"]["steps"] if "lazarus run" in s.get("run", "")]
    (world.bin / "lazarus").symlink_to(Path(sys.executable).with_name("lazarus"))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(world.top / "summary"))
    world.write({"jobs/report.py": "print(json.dumps(3))\n"})
    world.commit(remote=True)
    assert subprocess.run(["bash", "-e", "-c", step["run"]], input=b"").returncode == 1
    summary = world.read("../summary")
    assert "was **not** done" in summary and github.pulls[0]["url"] in summary
