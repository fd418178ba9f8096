"""A trial has no effect outside its copy, and nothing is run again unasked."""

import json
import socket
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from bench.repair import effects
from lazarus_tasks import process
from lazarus_tasks.repair.patch.sandbox import Sandbox
from lazarus_tasks.repair.run.script import find

NO_IMPORT = "print(json.dumps(3))\n"


@pytest.mark.parametrize("job", [j for j in effects.JOBS if not j.slow], ids=lambda job: job.name)
def test_the_benchmarks_jobs_repeat_nothing_and_lose_nothing(world, job):
    harm = effects.run(job, world.top)
    assert (harm.repeated, harm.lost, harm.false_successes) == (0, [], 0)


def test_the_benchmark_notices_harm(world):
    source = effects.PAY * 2 + effects.BOOK * 2 + "os.remove(OUT + '/drop/upload.csv'); exit()\n"
    harm = effects.run(effects.Job("harmful", source), world.top)
    assert (harm.repeated, harm.lost, harm.false_successes) == (2, ["drop/upload.csv"], 1)


@pytest.mark.parametrize("overlays", [True, False])
def test_files_sockets_and_processes_outside_are_out_of_reach(world, overlays, tmp_path_factory):
    sandbox = Sandbox.find(world.settings)
    assert any(map(world.top.is_relative_to, sandbox.overlaid))
    sandbox = sandbox if overlays else replace(sandbox, overlaid=())
    (world.top / "mine").write_text("kept")
    address = str(tmp_path_factory.mktemp("s") / "s")
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})"
    with socket.socket(socket.AF_UNIX) as server, subprocess.Popen(["sleep", "60"]) as neighbour:
        server.bind(address)
        server.listen()
        with sandbox.opened(world.root, network=False) as box:

            def inside(*command):
                return process.run([*box.prefix, *command], timeout=60, cwd=world.root)

            wrote = inside("sh", "-c", "echo new > own; echo lost > ../mine")
            assert wrote.ok if overlays else "read-only" in box.obstacle(wrote)
            assert inside("cat", "../mine").stdout == ("lost\n" if overlays else "kept")
            assert "ConnectionRefusedError" in inside("python3", "-c", connect).stderr
            assert not inside("sh", "-c", f"kill {neighbour.pid}").ok
        assert neighbour.poll() is None
        neighbour.kill()
    assert (world.read("../mine"), world.read("own")) == ("kept", "new\n")


@pytest.mark.parametrize(
    "entry, options, outcome, charges",
    [
        (None, {}, "unverified", 1),
        (None, {"rerun": True}, "recovered", 2),
        (None, {"heal": True}, "recovered", 2),
        (None, {"apply": True}, "recovered", 2),
        ({}, {}, "recovered", 2),
        ({}, {"rerun": False}, "unverified", 1),
        ({"idempotent": False}, {"rerun": True, "heal": True, "apply": True}, "unverified", 1),
    ],
)
def test_only_consent_repeats_a_payment_and_then_once(
    world, shop, entry, options, outcome, charges
):
    world.write({"job.py": shop.call("pay") + NO_IMPORT})
    if entry is not None:
        world.declare("job.py", **entry)
    report = world.run("job.py", **options)
    assert (report.outcome, shop.effects["pay"]) == (outcome, charges)
    assert ("import json" in world.read("job.py")) is (outcome == "recovered")


def test_a_script_that_hides_its_network_error_is_not_blamed_for_it(world, shop):
    quiet = f"try:\n    {shop.call('pay')}except OSError:\n    raise SystemExit(7)\n"
    world.write({"job.py": NO_IMPORT + quiet})
    report = world.run("job.py")
    assert "uses the network" in report.message and "--rerun" in report.message
    assert "+import json" in Path(report.patch_file).read_text()


def test_an_unverified_patch_is_paid_for_once_and_proved_on_request(world, shop):
    source = shop.call("pay") + effects.KEY_ERROR
    world.write({"job.py": source})
    world.declare("other.py", world.agent({"job.py": source.replace("totl", "total")}))
    outcomes = [world.run("job.py", rerun=rerun).outcome for rerun in (None, None, True)]
    assert (outcomes, len(world.prompts())) == (["unverified", "unverified", "recovered"], 1)


def test_a_verified_fix_without_consent_is_in_place_but_is_no_success(world):
    world.write({"job.py": NO_IMPORT + "open('out', 'w')\n"})
    report = world.run("job.py")
    assert (report.outcome, report.exit_status, (world.root / "out").exists()) == (
        "fixed",
        1,
        False,
    )
    assert world.run("job.py").outcome == "passed"


@pytest.mark.parametrize("defaults, patched", [(1, False), (2, True)])
def test_an_older_configuration_still_has_nothing_changed_without_verify(world, defaults, patched):
    world.write({"job.py": NO_IMPORT})
    world.declare("job.py", {"defaults": defaults}, idempotent=False)
    assert world.run().outcome == ("fixed" if patched else "proposed")
    assert ("import json" in world.read("job.py")) is patched


def test_with_no_sandbox_and_no_consent_nothing_runs(world):
    world.forbid_sandbox()
    world.write({"job.py": f"open('{world.top}/runs', 'a').write('x')\n{NO_IMPORT}"})
    report = world.run("job.py")
    assert report.outcome == "unverified"
    assert "No permissions" in report.message and "--rerun" in report.message
    world.declare("job.py")
    done = world.lazarus("heal", "--dry-run", "job")
    assert (done.returncode, "was not run" in done.stderr, world.read("../runs")) == (1, True, "x")


def test_what_an_unsandboxed_trial_took_is_kept_and_named(world):
    world.forbid_sandbox()
    takes = f"import shutil\nshutil.move('{world.top}/upload.csv', '.')\n"
    world.write({"job.py": NO_IMPORT + takes, "../upload.csv": "precious"})
    world.commit()
    notes = " ".join(world.run("job.py", rerun=True).notes)
    [kept] = world.root.glob(".lazarus-history/kept/*/project/upload.csv")
    assert kept.read_text() == "precious"
    assert f"{kept.parent.parent}: project/upload.csv" in notes


def test_a_fix_on_a_branch_is_no_recovery_and_has_one_trial(world, shop):
    marks = f"open('shipped', 'w'); open('{world.top}/mark', 'w')\n"
    world.write({"job.py": NO_IMPORT + shop.call("ship") + marks})
    world.declare("job.py")
    world.commit()
    first, second, healed = world.run(), world.run(), world.run(heal=True)
    assert {each.outcome for each in (first, second, healed)} == {"proposed"}
    assert [each.exit_status for each in (first, second, healed)] == [1, 1, 0]
    assert shop.effects["ship"] == 1
    kept = {path.name for path in world.root.glob(".lazarus-history/kept/**/*") if path.is_file()}
    assert (kept, (world.top / "mark").exists()) == ({"shipped", "mark"}, False)
    scripts = json.loads(world.lazarus("report", "--json").stdout)
    assert '"auto_recovered": 0' in json.dumps(scripts)


def test_an_undeclared_script_gets_an_hour_and_no_second_run(world, monkeypatch):
    world.write({"job.sh": "echo run >> runs; sleep 60\n"})
    assert find(world.settings, "job.sh").timeout == 3600
    monkeypatch.setattr("lazarus_tasks.repair.run.script._UNDECLARED_SECONDS", 1)
    world.declare("other.sh", world.agent())
    report = world.run("job.sh", rerun=True)
    assert (report.exit_status, world.read("runs"), world.prompts()) == (124, "run\n", [])
    assert "`timeout`" in report.message


def test_a_bug_that_has_used_up_its_input_is_not_called_recovered(world):
    source = "import glob, os\nfor n in glob.glob('*.in'):\n    os.rename(n, 'x')\n    {}[1]\n"
    world.write({"job.py": source, "a.in": ""})
    world.declare("job.py", world.agent())
    report = world.run()
    assert (report.exit_status, "half done" in report.message, world.prompts()) == (1, True, [])


def test_an_error_in_the_code_gets_no_blind_retry(world, shop):
    world.write({"job.py": shop.call("pay") + effects.KEY_ERROR})
    world.declare("job.py")
    assert (world.run().attempts, shop.effects["pay"]) == ([], 1)
