"""Sound code in the wrong surroundings: a busy service, a lock, a folder, a missing package."""

import os
import subprocess
import sys
import zipfile

import pytest

from lazarus_tasks.repair.recoveries import retries
from lazarus_tasks.repair.run.script import find_command

LOCKING = "import os\nif os.path.exists('job.lock'):\n    raise SystemExit('already running')\n"


@pytest.fixture
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr(retries, "sleep", slept.append)
    return slept


def dead_pid():
    with subprocess.Popen(["sh", "-c", ":"]) as gone:
        return gone.pid


def make_venv(world):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    return next(world.root.glob(".venv/lib/*/site-packages"))


@pytest.mark.parametrize(
    "defaults, refusals, slept, outcome",
    [
        (2, [503, 429, 503], [2, 4, 8], "recovered"),
        (2, [503, 429, 502, 429, 503], [2, 4, 8, 16], "failed"),
        (2, [401], [], "failed"),
        (1, [503], [10], "recovered"),
        (1, [503, 503], [10], "failed"),
    ],
)
def test_transient_errors_get_backoff(world, shop, waits, defaults, refusals, slept, outcome):
    shop.refusals = list(refusals)
    world.write({"job.py": shop.call("pay")})
    world.declare("job.py", world.agent() | {"defaults": defaults})
    report = world.run()
    assert (report.outcome, waits, world.prompts(), report.circled) == (outcome, slept, [], False)


@pytest.mark.parametrize("seconds, slept", [(45, [45]), (7200, [])])
def test_retry_after_is_obeyed_or_found_too_long(world, waits, seconds, slept):
    refused = f"echo 'HTTP 429, Retry-After: {seconds}' >&2; exit 22"
    world.write({"job.sh": f"[ -e seen ] || {{ touch seen; {refused}; }}\n"})
    report = world.run("job.sh", rerun=True)
    assert (waits, report.exit_status) == (slept, 0 if slept else 22)


def test_exit_75_is_transient_and_is_passed_on(world, waits):
    world.write({"job.sh": "exit 75\n"})
    world.declare("job.sh", world.agent() | {"repair": {"backoff": ["1s", "1m"]}})
    assert (world.run().exit_status, waits, world.prompts()) == (75, [1, 60], [])


@pytest.mark.parametrize(
    "name, source",
    [
        ("job.py", LOCKING),
        ("job.py", "open('job.lock', 'x')\n"),
        (
            "job.sh",
            'LOCK=job.lock\n[ ! -e "$LOCK" ] || { echo "another run is active"; exit 1; }\n',
        ),
    ],
)
def test_a_dead_owners_lock_is_set_aside(world, name, source):
    world.write({name: source, "job.lock": f"{dead_pid()}\n"})
    report = world.run(name, rerun=True)
    assert (report.strategy, len(report.kept)) == ("remove_stale_lock", 1)


@pytest.mark.parametrize(
    "alive, top, said", [(True, {"defaults": 2}, "still runs"), (False, {}, "`defaults: 2`")]
)
def test_a_live_lock_stays_as_does_any_under_an_older_configuration(world, alive, top, said):
    world.write({"job.py": LOCKING, "job.lock": str(os.getpid() if alive else dead_pid())})
    world.declare("job.py", world.agent() | top)
    assert said in world.run().message
    assert ((world.root / "job.lock").exists(), world.prompts()) == (True, [])


@pytest.mark.parametrize(
    "name, source",
    [("job.py", "print(open('data/rows.csv').read())\n"), ("job.sh", "cat data/rows.csv\n")],
)
def test_a_wrong_folder_gets_no_patch(world, monkeypatch, name, source):
    world.write({f"jobs/{name}": source, "jobs/data/rows.csv": "a,b\n"})
    world.declare("other.py", world.agent())
    world.commit()
    assert f"started in {world.root}/jobs" in world.run(f"jobs/{name}").message
    assert world.run(f"jobs/{name}", rerun=True).strategy == "working_directory"
    assert world.output[1].startswith(b"a,b")
    assert (world.git("branch"), world.prompts()) == ("* main", [])


def test_the_venv_beside_it_is_used_unasked_only_if_nothing_has_run(world):
    (make_venv(world) / "acme.py").write_text("")
    world.write({"job.py": '"""Doc."""\nimport os\nimport acme\n'})
    assert world.run("job.py").strategy == "use_venv"
    world.write({"job.py": "open('runs', 'a').write('x')\nimport acme\n"})
    assert ".venv/bin/python" in world.run("job.py").message
    assert world.read("runs") == "x"
    assert world.run("job.py", rerun=True).strategy == "use_venv"


def test_a_required_package_is_installed_only_if_allowed(world):
    import pip

    (make_venv(world) / "pip").symlink_to(pip.__path__[0])
    with zipfile.ZipFile(world.top / "acme_tools-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("acme_tools.py", "")
        wheel.writestr(
            "acme_tools-1.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: acme-tools\nVersion: 1\n",
        )
        wheel.writestr(
            "acme_tools-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"
        )
        wheel.writestr("acme_tools-1.dist-info/RECORD", "")
    listing = f"--no-index\n--find-links {world.top}\nAcme-Tools==1  # ours\n"
    world.write({"job.py": "import acme_tools\n", "requirements.txt": listing})
    world.declare("job.py", world.agent())
    command = f"{world.root}/.venv/bin/python -m pip install -r {world.root}/requirements.txt"
    assert (command in world.run().message, world.prompts()) == (True, [])
    world.declare("job.py", {"repair": {"installPackages": True}})
    assert world.run().strategy == "use_venv+install_package"


@pytest.mark.parametrize(
    "files, command",
    [
        (
            {"job.js": "require('acme')", "package.json": '{"dependencies": {"acme": "1"}}'},
            "npm install",
        ),
        (
            {"job.py": "import acme", "pyproject.toml": "[project]\ndependencies=['PyAcme>1']"},
            "pip install 'PyAcme>1'",
        ),
    ],
)
def test_other_lists_of_requirements(world, files, command):
    world.write(files)
    assert command in world.run(next(iter(files))).message


def test_that_the_agent_could_not_help_is_remembered_until_the_code_changes(world):
    world.write({"job.py": "import no_such_package\n"})
    world.declare("job.py", world.agent({}, {}, {}) | {"repair": {"installPackages": True}})
    world.run()
    assert ("found no fix" in world.run().message, len(world.prompts())) == (True, 1)
    world.run(max_attempts=1)
    world.write({"job.py": "import os, no_such_package\n"})
    world.run()
    assert len(world.prompts()) == 3


def test_a_command_gets_the_right_folder_and_only_an_interpreter_names_a_script(world):
    world.write({"jobs/job.sh": "cat rows.csv\n", "jobs/rows.csv": "a,b"})
    assert world.lazarus("heal", "--", "sh", "jobs/job.sh").stdout == "a,b"
    world.declare("jobs/job.sh")
    assert not find_command(world.settings, "cat", ["jobs/job.sh"]).is_declared
