import os
import shlex
import sys

import pytest

from lazarus_tasks.healers import HealError
from tests.support import TOOLS, job_for, tool, wait_for
from tests.system.healers.programs import supervisord
from tests.system.healers.support import Patient

STUCK = "import time\ndef take_payment(): time.sleep(600)\nprint('up', flush=True); take_payment()"
JAVA = (
    "class Shop { public static void main(String[] a) throws Exception { Thread.sleep(600000); }}"
)


def evidence_of(it):
    return it.healer.evidence(job_for(it.settings, "it", "RESTART_SERVICE"))


def whole(it):
    return "\n".join(f"{name}\n{text}" for name, text in evidence_of(it).items())


def test_a_python_programs_logs_figures_and_stacks_are_kept(tmp_path, run):
    spy = TOOLS / "site" / "bin"
    if not (spy / "py-spy").exists():
        pytest.skip("py-spy is not installed; .ci/run installs it")
    (tmp_path / "shop.py").write_text(STUCK)
    (tmp_path / "app.log").write_text("old\n" * 9000 + "last words\n")
    supervisord(tmp_path, run, web=f"command={shlex.join([sys.executable, 'shop.py'])}")
    keys = {"supervisor": "web", "logs": "app*.log", "env": {"PATH": str(spy)}}
    it = Patient(tmp_path, kind="service", **keys)
    parts = ("take_payment (shop.py", "manager's log\nup", "open files", "old\nlast words\n")
    wait_for(lambda: all(map(whole(it).__contains__, parts)), 60)


def test_a_java_programs_stacks_are_kept(tmp_path, run):
    (tmp_path / "Shop.java").write_text(JAVA)
    path = os.path.dirname(tool("jcmd"))  # noqa: PTH120
    it = Patient(tmp_path, kind="service", start=[tool("java"), "Shop.java"], env={"PATH": path})
    it.attempt("RESTART_SERVICE")
    wait_for(lambda: "at Shop.main" in whole(it), 90)


def test_what_hangs_or_breaks_costs_only_its_own_part(tmp_path, run):
    os.mkfifo(tmp_path / "pipe")
    dump = ["sh", "-c", 'echo "of $LAZARUS_PID"; sleep 600']
    it = Patient(tmp_path, kind="service", start=["sleep", "600"], stackDump=dump, logs="pipe")
    it.attempt("RESTART_SERVICE")
    wait_for(lambda: f"of {it.healer.main_pid(it.state_dir)}\n\n(sh was killed" in whole(it))
    nobody = Patient(tmp_path, kind="service", supervisor={"program": "web", "config": "absent"})
    assert "could not be read" in evidence_of(nobody)["manager's log"]


def test_a_commands_output_is_handed_over_even_if_it_fails(tmp_path):
    it, heard = Patient(tmp_path, kind="service"), []
    job = job_for(it.settings, "it", "RESTART_SERVICE", on_output=heard.append)
    it.healer.run(job, ["seq", "100000"])
    with pytest.raises(HealError):
        it.healer.run(job, ["sh", "-c", "echo out; echo err >&2; exit 1"])
    assert heard[0].endswith("\n100000\n") and len(heard[0]) < 70_000 and heard[1] == "out\nerr\n"
