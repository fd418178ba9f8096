"""`supervisor: PROGRAM`, on a real supervisord."""

import os
import shlex
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from lazarus_tasks.healers import Fault
from lazarus_tasks.healers.managers import Exit, Phase
from lazarus_tasks.healers.managers.listings import share_listings
from tests.support import free_port, wait_for
from tests.system.healers.programs import supervisorctl, supervisord
from tests.system.healers.support import Patient, web_server

SLEEP = "sleep 600"


def phase(patient):
    return patient.healer.managed_state(patient.state_dir).phase


def left_alone(patient):
    reading = patient.health()
    assert reading.fault is Fault.CANNOT_TELL and reading.wait, reading
    return reading.evidence


def down(patient):
    return wait_for(lambda: (r := patient.health()).fault is Fault.PRESENT and r.evidence, 60)


def test_a_crash_is_explained_and_healed(tmp_path, run):
    command = "sh -c 'printf \"\\033[1mhello\\n\"; echo oops >&2; exec sleep 600'"
    supervisord(tmp_path, run, web=f"command={command}\nautorestart=false")
    patient = Patient(tmp_path, kind="service", supervisor="web")
    wait_for(patient.well)
    assert patient.healer.problems() == []
    assert patient.attempt("RESTART_SERVICE").outcome == "not_needed"
    assert patient.healer.manager.logs().splitlines() == ["[1mhello", "oops"]

    os.kill(patient.healer.main_pid(patient.state_dir), signal.SIGKILL)
    assert "was killed by SIGKILL" in down(patient)
    assert patient.healer.manager.state(patient.state_dir).exit == Exit(signal="SIGKILL")
    assert patient.attempt("RESTART_SERVICE").outcome == "verified"


def test_a_hang_is_seen_by_the_probe_and_healed(tmp_path, run):
    port = free_port()
    supervisord(tmp_path, run, web=f"command={shlex.join(web_server(port))}\nstopwaitsecs=1")
    probe = {"http": f"http://127.0.0.1:{port}/", "timeout": "1s"}
    patient = Patient(tmp_path, kind="service", supervisor="web", probe=probe, readyWithin="8s")
    wait_for(patient.well)
    os.kill(patient.healer.main_pid(patient.state_dir), signal.SIGSTOP)
    assert "though web runs under supervisord" in down(patient)
    tried = patient.attempt("RESTART_SERVICE")
    assert tried.outcome == "verified", tried.said


def test_what_is_stopped_or_starting_is_left_alone(tmp_path, run):
    deaf = {"tcp": f"127.0.0.1:{free_port()}"}
    supervisord(tmp_path, run, web=f"command={SLEEP}", slow=f"command={SLEEP}\nstartsecs=600")
    patient = Patient(tmp_path, kind="service", supervisor="web", probe=deaf, readyWithin="10m")
    wait_for(lambda: phase(patient) is Phase.RUNNING)
    assert "started only" in left_alone(patient)
    supervisorctl(tmp_path, "stop", "web")
    assert "was stopped" in left_alone(patient)
    assert patient.attempt("RESTART_SERVICE").outcome != "verified"
    assert phase(patient) is Phase.STOPPED
    assert "is starting slow" in left_alone(Patient(tmp_path, kind="service", supervisor="slow"))


def test_a_start_limit_and_a_crash_loop_are_noticed(tmp_path, run):
    supervisord(
        tmp_path,
        run,
        fatal="command=sh -c 'test -e ok && exec sleep 600; exit 3'\nstartretries=0\nstartsecs=3",
        loop="command=sh -c 'sleep 0.5; exit 4'\nstartsecs=0",
    )
    fatal = Patient(tmp_path, kind="service", supervisor="fatal")
    assert "has given up starting fatal" in down(fatal) and "exited 3" in down(fatal)
    tried = fatal.attempt("RESTART_SERVICE")
    assert tried.outcome == "failed" and "after 30s" not in tried.said
    (tmp_path / "ok").touch()
    assert fatal.attempt("RESTART_SERVICE").outcome == "verified"

    loop = Patient(tmp_path, kind="service", supervisor="loop")
    assert "keeps crashing" in down(loop)
    tried = loop.attempt("RESTART_SERVICE")
    assert tried.final and "would change nothing" in tried.said and "exited 4" in tried.said
    assert tried.declined


@pytest.mark.parametrize(
    "declared, said",
    [
        ({"password": "wrong"}, "refuses the login"),
        ({"program": "wbe"}, "has no program wbe"),
        ({"url": "unix://{}/none.sock"}, "cannot be reached"),
        ({"config": "none.conf"}, "No such file"),
    ],
)
def test_a_manager_that_cannot_be_asked_is_no_outage(tmp_path, run, declared, said):
    supervisord(tmp_path, run, web=f"command={SLEEP}")
    declared = {key: value.format(tmp_path) for key, value in declared.items()}
    patient = Patient(tmp_path, kind="service", supervisor={"program": "web"} | declared)
    assert said in left_alone(patient)
    assert said in patient.healer.problems()[0]


def test_a_frozen_manager_is_no_outage(tmp_path, run):
    daemon = supervisord(tmp_path, run, web=f"command={SLEEP}")
    daemon.suspend()
    patient = Patient(tmp_path, kind="service", supervisor={"program": "web", "timeout": "200ms"})
    assert "did not answer within 0.2s" in left_alone(patient)


def test_a_shared_listing_never_speaks_for_one_that_is_down(tmp_path, run):
    many = f"command={SLEEP}\nnumprocs=25\nprocess_name=%(process_num)d"
    supervisord(tmp_path, run, many=many)
    patients = [Patient(tmp_path, kind="service", supervisor=f"many:{n}") for n in range(25)]
    with ThreadPoolExecutor(2, initializer=share_listings) as watcher:
        wait_for(lambda: all(watcher.map(Patient.well, patients)))
        supervisorctl(tmp_path, "stop", "many:24")
        wait_for(lambda: list(watcher.map(Patient.well, patients)) == [True] * 24 + [False])
