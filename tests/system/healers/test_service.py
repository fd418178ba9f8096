import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pytest
import redis

from lazarus_tasks.healers.processes import alive, launched, named_in
from lazarus_tasks.launch.provision import find_server
from lazarus_tasks.settings.load import ConfigError
from tests.support import ROOT, free_port, job_for, wait_for
from tests.system.healers.programs import supervised
from tests.system.healers.support import Patient, web_server


def plain(folder, wrap=lambda argv: argv, **keys):
    port = free_port()
    probe = {"http": f"http://127.0.0.1:{port}/"}
    return Patient(folder, kind="service", start=wrap(web_server(port)), probe=probe, **keys)


def processes_of(it):
    return launched(it.state_dir / "process.json")


def test_supervisord_restarts_a_program_once(tmp_path, run):
    declared = supervised(tmp_path, run)
    misspelt = Patient(tmp_path, **declared | {"restart": [*declared["restart"][:-1], "wbe"]})
    assert "no such process" in misspelt.attempt("RESTART_SERVICE").said
    it = Patient(tmp_path, **declared)
    assert it.attempt("RESTART_SERVICE").outcome == "verified"
    assert it.attempt("RESTART_SERVICE").outcome == "not_needed"


def test_a_frozen_process_is_killed_without_the_wait(tmp_path, run):
    it = plain(tmp_path, stopWithin="1h")
    assert it.attempt("RESTART_SERVICE").outcome == "verified"
    assert it.attempt("RESTART_SERVICE").outcome == "not_needed"
    [old] = processes_of(it)
    old.suspend()
    wait_for(lambda: old.status() == "stopped")
    assert it.attempt("RESTART_SERVICE", "memory_exhausted").outcome == "verified"
    assert not alive(old)


def test_a_worker_that_outlived_its_parent_and_ignores_term_is_ended(tmp_path, run):
    shell = ["sh", "-c", 'trap "" TERM; "$@" & wait', "sh"]
    it = plain(tmp_path, lambda argv: shell + argv, stopWithin="100ms")
    it.attempt("RESTART_SERVICE")
    parent, worker = sorted(processes_of(it), key=lambda member: member.name() != "sh")
    parent.kill()
    assert it.attempt("RESTART_SERVICE", "memory_exhausted").outcome == "verified"
    assert not alive(worker)


def test_the_process_in_the_pid_file_is_replaced(tmp_path, run):
    it = plain(tmp_path, pidFile="web.pid")
    old = run(["sleep", "600"])
    (tmp_path / "web.pid").write_text(f"{old.pid}\r\n")
    assert f"stopped pid {old.pid}" in it.attempt("RESTART_SERVICE").said
    assert not alive(old)


@pytest.mark.parametrize("text", ["{pid}", "", "-1", "0", "soon", "9" * 30])
def test_a_stale_or_garbled_pid_file_kills_nothing(tmp_path, run, text):
    bystander, file = run(["sleep", "600"]), tmp_path / "web.pid"
    file.write_text(text.format(pid=bystander.pid))
    os.utime(file, (time.time() - 3600,) * 2)
    it = Patient(tmp_path, kind="service", start=["sleep", "600"], pidFile="web.pid")
    assert it.attempt("RESTART_SERVICE").outcome == "unverified"
    assert alive(bystander)


def test_an_older_process_on_the_port_does_not_pass_for_the_new_one(tmp_path, run):
    it = plain(tmp_path, readyWithin="200ms", proof={"staysUp": "60s"})
    run(it.healer.start)
    wait_for(it.well)
    tried = it.attempt("RESTART_SERVICE", "memory_exhausted")
    assert tried.outcome == "failed" and "the new process exited 1" in tried.said


@pytest.mark.parametrize(
    ("script", "keys", "said"),
    [
        ("echo port in use; exit 3", {}, "exited 3: port in use"),
        ("exit 3", {"pidFile": "web.pid"}, "exited 3 ("),
        ("exit 0", {}, "exited 0 ("),
        ("kill -9 $$", {}, "was killed by signal 9"),
    ],
)
def test_a_process_that_has_exited_is_not_waited_for(tmp_path, run, script, keys, said):
    it = plain(tmp_path, lambda _: ["sh", "-c", script], readyWithin="60s", **keys)
    (it.state_dir / "output.log").write_text("what an earlier process said\n")
    tried = it.attempt("RESTART_SERVICE")
    assert tried.outcome == "failed" and f"the new process {said}" in tried.said
    assert "; after " not in tried.said


# The daemon goes on only once its launcher has gone.
DAEMON = """
import os, pathlib, time
launcher = os.getpid()
if os.fork() == 0:
    os.setsid()
    while os.getppid() == launcher or not os.path.exists("go"):
        time.sleep(0.01)
    pathlib.Path("web.pid").write_text(str(os.getpid()))
    time.sleep(600)
"""


@pytest.mark.parametrize(
    ("keys", "said"), [({"pidFile": "web.pid"}, "names no running"), ({}, "declare its pidFile")]
)
def test_a_launcher_that_daemonises_is_waited_for(tmp_path, run, keys, said):
    it = Patient(tmp_path, kind="service", start=[sys.executable, "-c", DAEMON], **keys)
    job = job_for(it.settings, "it", "RESTART_SERVICE")
    it.healer.apply(job)
    try:
        reading = wait_for(lambda: it.healer.exited(job))
        assert said in reading.evidence and not reading.final
    finally:
        (tmp_path / "go").touch()
        daemon = wait_for(lambda: named_in(tmp_path / "web.pid"))
        known = it.healer.exited(job) is None
        daemon.kill()
    assert known == bool(keys)


def test_a_command_probe_is_told_which_instance_to_look_at(tmp_path):
    restart, probe = (["sh", "-c", f'{do} "$LAZARUS_INSTANCE.up"'] for do in ("touch", "test -e"))
    keys = {"restart": restart, "probe": {"command": probe}, "readyWithin": "50ms"}
    it = Patient(tmp_path, kind="service", each="instance", **keys)
    outcomes = [it.attempt("RESTART_SERVICE", instance=name).outcome for name in "aab"]
    assert outcomes == ["verified", "not_needed", "verified"]


def test_a_missing_program_is_named(tmp_path):
    it = Patient(tmp_path, kind="service", start=["./absent"])
    assert it.healer.problems() == ["./absent is not found or not executable"]
    assert "could not start" in it.attempt("RESTART_SERVICE").said


@pytest.fixture
def cache(tmp_path):
    (tmp_path / "precious").mkdir()
    (tmp_path / "precious" / "orders").write_text("keep")
    (tmp_path / "cache" / "deep").mkdir(parents=True)
    (tmp_path / "cache" / "-poison").write_text("bad")
    for link in ("cache/link", "cache/deep/link"):
        (tmp_path / link).symlink_to(tmp_path / "precious")
    yield tmp_path / "cache"
    assert (tmp_path / "precious" / "orders").read_text() == "keep"


def cached(folder, cache="cache", **keys):
    keys = {"probe": {"command": ["test", "!", "-e", "cache/-poison"]}, **keys}
    return Patient(folder, kind="service", cache=cache, readyWithin="50ms", **keys)


def test_a_cache_is_set_aside_and_can_be_put_back(tmp_path, cache):
    it = cached(tmp_path)
    tried = it.attempt("CLEAR_CACHE")
    assert tried.outcome == "verified" and not list(cache.iterdir())
    assert it.attempt("CLEAR_CACHE").outcome == "not_needed"
    cleared = it.healer.digest(tried.job)
    (cache / "-poison").write_text("newer")
    assert it.healer.digest(tried.job) != cleared
    assert it.healer.rollback(tried.job) == "put back 2 files and folders"
    assert (cache / "link").is_symlink() and (cache / "-poison").read_text() == "newer"


@pytest.fixture
def other_disk():
    if not Path("/dev/shm").is_dir():
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


def test_a_cache_on_another_disk_comes_back_when_clearing_it_did_not_help(tmp_path, other_disk):
    (other_disk / "-entry").write_text("x")
    tried = cached(tmp_path, str(other_disk), probe={"command": ["false"]}).attempt("CLEAR_CACHE")
    assert tried.outcome == "failed" and "set aside 1 " in tried.said
    assert (other_disk / "-entry").read_text() == "x"


@pytest.mark.parametrize("declared", ["cache/link", "up/precious"])
def test_a_cache_behind_a_symlink_is_refused(tmp_path, cache, declared):
    (tmp_path / "up").symlink_to(tmp_path)
    it = cached(tmp_path, declared)
    assert "symlink" in it.attempt("CLEAR_CACHE").said
    assert "symlink" in it.healer.problems()[0]


def test_a_cache_is_cleared_before_a_restart_in_one_rung(tmp_path, cache):
    keys = {"restart": ["touch", "up"], "probe": {"command": ["test", "-e", "up"]}}
    it = cached(tmp_path, ladders={"service_down": [["CLEAR_CACHE", "RESTART_SERVICE"]]}, **keys)
    assert [step.outcome for step in it.rung("service_down", 0)] == ["verified", "verified"]
    assert not list(cache.iterdir())


def test_a_full_disk_is_measured_and_deleting_needs_permission(tmp_path, cache):
    def attempt(**keys):
        return cached(tmp_path, {"folders": "cache", **keys}).attempt("CLEAR_CACHE", "disk_full")

    assert attempt(minFree="1KB", deleteWhenDiskFull=True).outcome == "not_needed"
    assert "deleteWhenDiskFull" in attempt(minFree="100%").said and list(cache.iterdir())
    still_full = attempt(minFree="100%", deleteWhenDiskFull=True)
    assert still_full.outcome == "failed" and "deleted 3" in still_full.said
    assert not list(cache.iterdir())
    assert "already empty" in attempt(minFree="100%", deleteWhenDiskFull=True).said


def test_deleting_frees_the_disk(tmp_path, other_disk):
    (other_disk / "blob").write_bytes(bytes(16 * 2**20))
    enough = f"{shutil.disk_usage(other_disk).free + 8 * 2**20}B"
    it = cached(
        tmp_path, {"folders": str(other_disk), "minFree": enough, "deleteWhenDiskFull": True}
    )
    assert it.attempt("CLEAR_CACHE", "disk_full").outcome == "verified"
    assert it.attempt("CLEAR_CACHE", "disk_full").outcome == "not_needed"


def test_only_keys_with_the_prefix_are_set_aside(tmp_path, run):
    port = free_port()
    keys = {"url": f"redis://:hunter2@127.0.0.1:{port}", "prefixes": ["page[1]:"]}
    it = cached(tmp_path, {"redis": keys})
    [problem] = it.healer.problems()
    assert it.attempt("CLEAR_CACHE", "data_corruption").outcome == "failed"
    options = ["--port", port, "--bind", "127.0.0.1", "--requirepass", "hunter2", "--save", ""]
    run([find_server("redis-server"), *options])
    wait_for(lambda: not it.healer.problems())
    with redis.Redis.from_url(keys["url"]) as client:
        client.set(b"page[1]:\xff", "old", ex=600)
        client.hset("page[1]:hash", "a", "b")
        client.set("page1:other", "stays")

        tried = it.attempt("CLEAR_CACHE", "data_corruption")

        assert tried.outcome == "verified" and client.keys() == [b"page1:other"]
        assert "already empty" in it.attempt("CLEAR_CACHE", "data_corruption").said
        client.set("page[1]:hash", "newer")
        assert it.healer.rollback(tried.job) == "put back 1 keys"
        assert 0 < client.ttl(b"page[1]:\xff") <= 601 and client.get("page[1]:hash") == b"newer"
    assert "hunter2" not in problem + it.healer.describe(tried.job.step)


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ({"restart": ["a"], "start": [sys.executable]}, "not both"),
        ({"supervisor": "a", "pidFile": "a.pid"}, "not needed"),
        ({"cache": "."}, "cache's own folder"),
        ({"cache": {"folders": "c", "minFree": "plenty"}}, "no amount of space"),
        ({"cache": {"redis": {"url": "redis://127.0.0.1", "prefixes": [""]}}}, "plain start"),
    ],
)
def test_a_wrong_declaration_is_refused(tmp_path, keys, hint):
    with pytest.raises(ConfigError, match=hint):
        Patient(tmp_path, kind="service", **keys)


@pytest.mark.parametrize(("launcher_lives", "said"), [(True, "exited 3"), (False, "exited")])
def test_any_process_can_say_how_a_start_ended(tmp_path, run, launcher_lives, said):
    script = "until test -e go; do sleep 0.02; done; echo no licence; exit 3"
    it = plain(tmp_path, lambda _: ["sh", "-c", script])
    launch = (
        "import pathlib, sys, time; from tests.support import job_for, load;"
        "settings = load(pathlib.Path(sys.argv[1]));"
        "settings.targets['it'].apply(job_for(settings, 'it', 'RESTART_SERVICE', attempt_id='A'));"
        "time.sleep(600)"
    )
    worker = run([sys.executable, "-c", launch, it.settings.file], cwd=ROOT)
    wait_for(lambda: processes_of(it))
    if not launcher_lives:
        worker.kill()
        worker.wait()
    (tmp_path / "go").touch()
    job = job_for(it.settings, "it", "RESTART_SERVICE", attempt_id="A")
    reading = it.healer.prove(lambda: it.healer.verify(job))
    assert reading.final and f"the new process {said}: no licence" in reading.evidence
