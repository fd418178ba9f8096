"""A `script` target, alone and through the real pipeline."""

import sys

import pytest

from lazarus_tasks.healers import Fault, HealError
from lazarus_tasks.model.base import utcnow
from tests.stack import Stack
from tests.support import event, job_for, wait_for

NO_IMPORT = "print(json.dumps(3))\n"


def target(world, entry=(), **keys):
    targets = {"job": {"kind": "script", "script": "job", **keys}}
    world.declare("job.py", {"targets": targets}, **dict(entry))
    settings = world.settings
    return settings.targets["job"], job_for(settings, "job", "REPAIR_SCRIPT", event(now=utcnow()))


@pytest.mark.parametrize(
    "on_entry, on_target, offered",
    [(None, None, False), (True, None, True), (None, True, True), (False, True, False)],
)
def test_the_rung_needs_idempotent_spelt_out(world, on_entry, on_target, offered):
    world.write({"job.py": NO_IMPORT})
    healer, _ = target(world, {"idempotent": on_entry}, idempotent=on_target)
    assert bool(healer.actions()) is offered
    assert ("idempotent: true" in " ".join(healer.problems())) is not offered


def test_a_long_script_and_its_repair_are_not_taken_to_hang(world):
    world.write({"job.py": NO_IMPORT})
    healer, job = target(world, {"timeout": "2h"}, idempotent=True)
    assert healer.longest(job).total_seconds() > 2 * 3600 + 900


def test_a_fix_on_a_branch_is_no_heal_and_is_not_made_twice(world):
    world.write({"job.py": NO_IMPORT})
    healer, job = target(world, idempotent=True)
    world.commit()
    with pytest.raises(HealError, match="is on the branch") as raised:
        healer.apply(job)
    assert raised.value.final
    assert healer.verify(job).fault is Fault.CANNOT_TELL
    with pytest.raises(HealError, match="a repair has run since"):
        healer.apply(job)
    assert (len(world.history()), world.read("job.py")) == (1, NO_IMPORT)


def test_a_report_that_arrives_after_the_repair_starts_no_other(world):
    world.write({"job.py": NO_IMPORT})
    healer, job = target(world, idempotent=True)
    assert healer.check(job).fault is Fault.CANNOT_TELL
    world.run()
    assert healer.check(job).fault is Fault.GONE


def test_through_the_pipeline(tmp_path):
    counts = "open({!r}, 'a').write('x')\n".format
    sources = {
        "mended": NO_IMPORT,
        "local": counts(str(tmp_path / "local.runs")) + NO_IMPORT,
        "hopeless": counts(str(tmp_path / "hopeless.runs")) + "raise SystemExit(4)\n",
    }
    entry = {"idempotent": True, "interpreter": [sys.executable]}
    config = {
        "healing": {"agent": [sys.executable, "-c", "pass"], "maxAttempts": 1},
        "safetyRules": {"SCRIPT_FAILURE": "AUTO"},
        "scripts": [{"name": name, "path": f"jobs/{name}.py", **entry} for name in sources],
        "targets": {name: {"kind": "script", "script": name} for name in sources},
    }
    stack = Stack(tmp_path / "project", config)
    (jobs := stack.folder / "jobs").mkdir()
    for name, source in sources.items():
        (jobs / f"{name}.py").write_text(source)
    with stack:
        stack.report("the job exited 1", component="mended", type="script_failure")
        assert stack.cli("run", "local", input="").returncode == 0
        assert stack.cli("run", "hopeless", input="").returncode == 4

        stack.incident(component="mended", status="RESOLVED")
        [attempt] = stack.history(target="mended")
        assert attempt["outcome"] == "verified"
        assert (jobs / "mended.py").read_text().startswith("import json")
        done = stack.cli("rollback", attempt["actionId"])
        assert done.returncode == 0, done.stderr
        wait_for(lambda: (jobs / "mended.py").read_text() == NO_IMPORT)

        stack.incident(component="hopeless", status="ESCALATED")
        assert (tmp_path / "hopeless.runs").read_text() == "xx", "the run and its one retry"
        (jobs / "hopeless.py").write_text("pass\n")
        assert stack.cli("run", "hopeless", input="").returncode == 0
        stack.incident(component="hopeless", status="RESOLVED")

        assert stack.incidents(component="local") == []
        assert (tmp_path / "local.runs").read_text() == "xx", "the run, and in place"
