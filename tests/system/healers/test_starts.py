"""Starts that are slow, and starts that something blocks."""

import shlex
import socket
import sys

import pytest

from lazarus_tasks.healers import Fault
from lazarus_tasks.healers.processes import alive
from lazarus_tasks.healers.starts import stale_files
from lazarus_tasks.healers.starts.boots import Boots
from tests.support import free_port, job_for, wait_for
from tests.system.healers.programs import supervisord
from tests.system.healers.support import Patient, web_server

NEW = {"defaults": 2}
REFUSING = 'test ! -e web.lock || { echo "error: web.lock exists" >&2; exit 1; }; exec "$@"'
FORKING = '"$@" & wait'


def served(folder, run, script, way, config=NEW, **keys):
    port = free_port()
    argv = ["sh", "-c", script, "sh", *web_server(port)]
    if way == "supervisor":
        lines = f"command={shlex.join(argv)}\nautorestart=false\nstartretries=0\nstartsecs=0"
        supervisord(folder, run, web=lines)
    keys |= {"supervisor": "web"} if way == "supervisor" else {"start": argv}
    return Patient(folder, config, kind="service", probe={"tcp": f"127.0.0.1:{port}"}, **keys)


def is_down(it):
    return it.health().fault is Fault.PRESENT


def test_a_process_that_someone_else_has_just_started_is_left_to_boot(tmp_path, run):
    argv = ["sh", "-c", 'until test -e go; do sleep 0.05; done; exec "$@"', "sh"]
    port = free_port()
    probe = [{"tcp": f"127.0.0.1:{port}"}, {"command": ["test", "-e", "go"], "timeout": "20s"}]
    it = Patient(tmp_path, kind="service", restart=["true"], pidFile="web.pid", probe=probe)
    assert is_down(it)
    (tmp_path / "web.pid").write_text(str(run(argv + web_server(port)).pid))
    assert it.health().wait and "it started only" in it.health().evidence
    (tmp_path / "go").touch()
    wait_for(it.well)
    (tmp_path / "go").unlink()
    assert is_down(it)


@pytest.mark.parametrize(("keys", "waits"), [({}, True), ({"readyWithin": "30s"}, False)])
def test_a_silent_boot_gets_longer_unless_its_time_is_written(tmp_path, monkeypatch, keys, waits):
    probe = {"tcp": f"127.0.0.1:{free_port()}"}
    it = Patient(tmp_path, kind="service", restart=["true"], probe=probe, **keys)
    job = job_for(it.settings, "it", "RESTART_SERVICE")
    for age, expected in ((40, waits), (91, False)):
        monkeypatch.setattr(Boots, "since_restart", lambda _, age=age: age)
        assert bool(it.healer.verify(job).wait) == bool(it.healer.check(job).wait) == expected


def test_a_process_that_keeps_starting_anew_is_down(tmp_path):
    boots, allowed = Boots(tmp_path / "process.json"), Patient(tmp_path, kind="service").healer
    verdicts = [boots.is_booting(age, allowed.ready_within) for age in (20, 15, 10, 5)]
    assert verdicts == [True, True, True, False]


@pytest.mark.parametrize("way", ["start", "supervisor"])
def test_a_stale_file_is_set_aside_only_if_it_is_declared(tmp_path, run, way):
    (tmp_path / "web.lock").write_text("4194999\n")
    it = served(tmp_path, run, REFUSING, way)
    wait_for(lambda: is_down(it))
    refused = it.attempt("RESTART_SERVICE")
    assert refused.final and "error: web.lock exists" in refused.said
    declared = it.healer.model_copy(update={"stale_files": [tmp_path / "web.lock"]})
    it.healer = declared
    wait_for(lambda: is_down(it))
    tried = it.attempt("RESTART_SERVICE")
    assert tried.outcome == "verified" and "set aside the stale" in tried.said
    assert (tmp_path / "web.lock.stale").read_text() == "4194999\n"


def test_crashes_before_the_stale_file_went_do_not_count_against_the_new_run(tmp_path, run):
    """Three starts last and then crash. The next fails at once, so no stop will be logged."""
    (tmp_path / "web.lock").touch()
    lasts = "echo >>tries; test $(wc -l <tries) -gt 3 || until rm crash; do sleep 0.05; done"
    argv = ["sh", "-c", f"{lasts}; {REFUSING}", "sh", *web_server(port := free_port())]
    supervisord(tmp_path, run, web=f"command={shlex.join(argv)}\nstartretries=99")
    for crashes in (1, 2, 3):
        log = tmp_path / "supervisord.log"
        wait_for(lambda log=log, n=crashes: log.read_text().count("success: web") == n)
        (tmp_path / "crash").touch()
    keys = {"probe": {"tcp": f"127.0.0.1:{port}"}, "staleFiles": "web.lock"}
    it = Patient(tmp_path, kind="service", supervisor="web", **keys)
    wait_for(lambda: log.read_text().count("exited: web") > 4 and is_down(it))
    tried = it.attempt("RESTART_SERVICE")
    assert tried.outcome == "verified" and "set aside" in tried.said


def test_a_restart_command_is_run_again_once_the_stale_file_is_gone(tmp_path):
    (tmp_path / "web.lock").touch()
    restart, probe = ["sh", "-c", REFUSING, "sh", "touch", "up"], {"command": ["test", "-e", "up"]}
    it = Patient(tmp_path, kind="service", restart=restart, probe=probe, staleFiles="web.lock")
    assert it.attempt("RESTART_SERVICE").outcome == "verified"


def test_a_file_that_is_in_use_is_not_stale(tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pid, lock, sock = (type(tmp_path)(name) for name in ("pid", "lock", "sock"))
    sleeper = run(["sleep", "600"])
    pid.write_text(f"{sleeper.pid}\n")
    assert "which runs" in stale_files.user_of(pid, ["sleep"])
    assert "which runs" in stale_files.user_of(pid, [])
    assert stale_files.user_of(pid, ["gunicorn"]) is None
    assert "which runs" in stale_files.user_of(pid, ["gunicorn"], [sleeper.__eq__])
    pid.write_text(f"{run(web_server(free_port())).pid}\n")
    wait_for(lambda: stale_files.user_of(pid, ["http.server"]))
    assert stale_files.user_of(pid, ["gunicorn", "python"]) is None
    with lock.open("w"), socket.socket(socket.AF_UNIX) as listener:
        listener.bind("sock")
        listener.listen()
        assert "has it open" in stale_files.user_of(lock, [])
        assert "listens" in stale_files.user_of(sock, [])
    assert stale_files.user_of(lock, []) is stale_files.user_of(sock, []) is None
    assert "neither" in stale_files.user_of(tmp_path, [])


@pytest.mark.parametrize("script", [FORKING, f"env -i {FORKING}"], ids=["marked", "unmarked"])
def test_an_orphan_on_the_port_is_ended(tmp_path, run, script):
    it = served(tmp_path, run, script, "supervisor")
    wait_for(it.well)
    parent, orphan = it.healer.processes(it.state_dir)
    try:
        if "env" in script:
            it.healer.remember(it.state_dir, parent.pid)
        parent.kill()
        wait_for(lambda: is_down(it))
        tried = it.attempt("RESTART_SERVICE")
        assert tried.outcome == "verified" and f"(pid {orphan.pid})" in tried.said
        assert not alive(orphan)
    finally:
        if alive(orphan):
            orphan.kill()


def test_an_orphan_that_the_restart_itself_makes_is_ended_by_the_next_attempt(tmp_path, run):
    it = served(tmp_path, run, FORKING, "supervisor")
    wait_for(it.well)
    _, orphan = it.healer.processes(it.state_dir)
    try:
        first = it.attempt("RESTART_SERVICE", "pool_exhausted")
        assert first.outcome == "failed" and not first.final
        wait_for(lambda: is_down(it))
        assert it.attempt("RESTART_SERVICE").outcome == "verified" and not alive(orphan)
    finally:
        if alive(orphan):
            orphan.kill()


@pytest.mark.parametrize("defaults", [1, 2])
def test_a_process_that_may_not_be_ended_is_named(tmp_path, run, defaults):
    """Before `defaults: 2`, that includes the target's own orphan."""
    port, marks = free_port(), {"LAZARUS_TARGET": "it", "LAZARUS_INSTANCE": ""}
    holder = run(web_server(port), env=marks if defaults == 1 else {})
    wait_for(lambda: holder.net_connections())
    probe = {"http": f"http://127.0.0.1:{port}/healthz", "timeout": "20s"}
    start = [sys.executable, "-c", f"import socket; socket.create_server(('127.0.0.1', {port}))"]
    it = Patient(tmp_path, {"defaults": defaults}, kind="service", start=start, probe=probe)
    tried = it.attempt("RESTART_SERVICE")
    assert tried.final and f"port {port} is held by pid {holder.pid}" in tried.said
    assert alive(holder)


@pytest.mark.parametrize(
    ("config", "before", "first"),
    [(NEW, None, True), ({}, None, False), (NEW, "it.pid", False), (NEW, "passed", False)],
)
def test_only_the_start_of_what_has_never_run_is_a_first_start(tmp_path, config, before, first):
    probe = {"command": ["test", "-e", "passed"]}
    it = Patient(tmp_path, config, kind="service", start=["true"], pidFile="it.pid", probe=probe)
    if before:
        (tmp_path / before).touch()
    it.health()
    job = job_for(it.settings, "it", "RESTART_SERVICE")
    assert [it.healer.apply(job).first_start for _ in range(2)] == [first, False]
