import os
import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pytest
import redis

from lazarus_tasks.healers import Fault
from lazarus_tasks.healers.limits import Meter
from lazarus_tasks.launch.provision import find_server
from lazarus_tasks.operate.inspection import examine
from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.load import ConfigError
from tests.support import free_port, wait_for
from tests.system.healers.certificates import certificate, serving
from tests.system.healers.programs import supervisord
from tests.system.healers.support import Patient

# Its child misbehaves once, when the file of that name appears.
GREEDY = """
import os, resource, time
if os.fork():
    os.wait()
    os._exit(0)
resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
def asked(name):
    return os.path.exists(name) and not os.unlink(name)
while True:
    if asked("memory"):
        kept = b"x" * 80 * 2**20
    if asked("openFiles"):
        kept = [open(os.devnull) for _ in range(92)]
    if asked("cpu"):
        while True:
            pass
    time.sleep(0.1)
"""


def measured(it, name):
    return Meter(it.healer, it.state_dir).measure(name).reading


@pytest.mark.parametrize(
    ("name", "limit", "type", "managed"),
    [
        ("memory", "60MB", "memory_exhausted", False),
        ("memory", "60MB", "memory_exhausted", True),
        ("openFiles", "90%", "resource_exhausted", False),
        ("openFiles", 50, "resource_exhausted", False),
        ("cpu", "1.5%", "resource_exhausted", False),
    ],
)
def test_a_limit_sees_its_fault_and_proves_the_restart(tmp_path, run, name, limit, type, managed):
    (tmp_path / "greedy.py").write_text(GREEDY)
    argv = [sys.executable, str(tmp_path / "greedy.py")]
    way = {"supervisor": "web"} if managed else {"start": argv}
    it = Patient(tmp_path, kind="service", limits={name: limit}, **way)
    if managed:
        supervisord(tmp_path, run, web=f"command={shlex.join(argv)}\nstopasgroup=true")
        wait_for(it.well)
    else:
        assert "no process" in measured(it, name).evidence
        it.attempt("RESTART_SERVICE")
    wait_for(lambda: len(it.healer.processes(it.state_dir)) == 2)
    wait_for(lambda: measured(it, name).fault is Fault.GONE)
    report = {"context": {"limit": name}}
    assert it.attempt("RESTART_SERVICE", type, report).outcome == "not_needed"
    (tmp_path / name).touch()
    wait_for(lambda: measured(it, name).fault is Fault.PRESENT)
    tried = it.attempt("RESTART_SERVICE", type, report)
    assert tried.outcome == "verified" and f"the limit is {limit}" in tried.said


def test_a_restart_that_leaves_the_limit_exceeded_has_failed(tmp_path, run):
    keys = {"start": ["sleep", "600"], "probe": {"command": ["true"]}, "readyWithin": "200ms"}
    it = Patient(tmp_path, kind="service", limits={"memory": "1KB"}, **keys)
    tried = it.attempt("RESTART_SERVICE", "memory_exhausted")
    assert tried.outcome == "failed" and "the limit is 1KB" in tried.said


def test_an_error_within_the_limit_is_not_ruled_out(tmp_path, run):
    it = Patient(tmp_path, kind="service", start=["sleep", "600"], limits={"memory": "1GB"})
    it.attempt("RESTART_SERVICE")
    assert "stopped pid" in it.attempt("RESTART_SERVICE", "memory_exhausted").said


@pytest.mark.parametrize(
    ("disk", "fault", "said"),
    [
        ({"used": "100%", "inodes": "100%"}, "gone", "% full"),
        ({"used": "0.001%"}, "present", "the limit is 0.001%"),
        ({"free": "900TB"}, "present", "it needs 900TB"),
        (["absent", {"free": "900TB"}], "present", "it needs 900TB"),
        ("absent", "cannot tell", "No such file"),
    ],
)
def test_a_disk_is_measured(tmp_path, disk, fault, said):
    reading = measured(Patient(tmp_path, kind="external", limits={"disk": disk}), "disk")
    assert reading.fault == fault and said in reading.evidence


@pytest.fixture
def small_disk():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


def test_inodes_are_counted(tmp_path, small_disk):
    for number in range(os.statvfs(small_disk).f_files // 50_000 + 1):
        (small_disk / str(number)).touch()
    disk = {"path": str(small_disk), "used": "100%", "inodes": "0.001%"}
    reading = measured(Patient(tmp_path, kind="external", limits={"disk": disk}), "disk")
    assert reading.fault is Fault.PRESENT and "of its inodes" in reading.evidence


@pytest.mark.parametrize("mode", ["a", "w"])
def test_an_open_log_is_trimmed_and_nothing_else(tmp_path, small_disk, mode):
    log, text = small_disk / "web.log", "".join(f"line {n}\n" for n in range(2_000_000))
    spared = {tmp_path / "far.log": text[:9000], small_disk / "table.log": "row\0" * 9000}
    spared[small_disk / "orders"] = text[:9000]
    for file, content in spared.items():
        file.write_text(content)
    (small_disk / "link.log").symlink_to(small_disk / "orders")
    with log.open(mode) as writer:
        print(text, end="", file=writer, flush=True)
        disk = {"path": str(small_disk), "free": f"{shutil.disk_usage(small_disk).free + 2**23}B"}
        trim = {"files": [f"{small_disk}/*.log", "far.log"], "keep": "1KB"}
        it = Patient(tmp_path, kind="service", limits={"disk": disk}, trimLogs=trim)
        assert it.attempt("TRIM_LOGS", "disk_full").outcome == "verified"
        kept = log.read_text()
        assert 1000 < len(kept) <= 1024 and text.endswith(f"\n{kept}")
        print("goes on", file=writer)
    assert log.read_text().endswith("goes on\n")
    assert it.attempt("TRIM_LOGS", "disk_full").outcome == "not_needed"
    assert all(file.read_text() == content for file, content in spared.items())


def test_a_disk_that_logs_do_not_fill_is_given_up(tmp_path):
    (tmp_path / "web.log").write_text("short\n")
    it = Patient(tmp_path, kind="service", limits={"disk": {"free": "900TB"}}, trimLogs="web.log")
    assert it.attempt("TRIM_LOGS", "disk_full").final


def test_a_certificate_is_renewed_and_the_served_one_is_the_proof(tmp_path):
    old, _ = certificate(tmp_path / "site.pem", 3), certificate(tmp_path / "new.pem", 90)

    def renewed(limit):
        keys = {"renew": ["cp", "new.pem", "site.pem"], "readyWithin": "50ms"}
        it = Patient(tmp_path, kind="service", limits={"certificate": limit}, **keys)
        return it.attempt("RENEW_CERTIFICATE", "certificate_expired")

    with serving(pem=old) as address:
        assert [renewed("site.pem").outcome for _ in "12"] == ["verified", "not_needed"]
        stale = renewed(address)
    assert stale.outcome == "failed" and "expires in 2d 23h" in stale.said.replace("3d", "2d 23h")
    it = Patient(tmp_path, kind="external", limits={"certificate": "lazarus.yaml"})
    assert "no PEM certificate" in it.healer.problems()[0]


def test_a_file_that_is_not_written_any_more_is_a_hang(tmp_path):
    limits = {"fileAge": {"path": "beat", "max": "5m"}}
    it = Patient(tmp_path, kind="service", restart=["touch", "beat"], limits=limits)
    assert "does not exist" in measured(it, "fileAge").evidence
    (tmp_path / "beat").touch()
    os.utime(tmp_path / "beat", (time.time() - 600,) * 2)
    report = {"context": {"limit": "fileAge"}}
    outcomes = [it.attempt("RESTART_SERVICE", "service_hung", report).outcome for _ in "12"]
    assert outcomes == ["verified", "not_needed"]


def test_a_queue_is_counted_in_redis(tmp_path, run):
    url = f"redis://127.0.0.1:{(port := free_port())}"
    queue = {"redis": url, "key": ["jobs", "events", "empty"], "max": 3}
    it = Patient(tmp_path, kind="external", limits={"queue": queue})
    assert measured(it, "queue").fault is Fault.CANNOT_TELL
    run([find_server("redis-server"), "--port", port, "--bind", "127.0.0.1", "--save", ""])
    wait_for(lambda: measured(it, "queue").fault is Fault.GONE)
    with redis.Redis.from_url(url) as client:
        client.rpush("jobs", *"abc")
        assert measured(it, "queue").fault is Fault.GONE
        client.xadd("events", {"a": "b"})
    assert measured(it, "queue").evidence == "its queue holds 4 (the limit is 3)"


def test_a_long_queue_is_healed_once_it_drains(tmp_path):
    (tmp_path / "depth").write_text("900")
    script = "n=$(cat depth); echo $n; test ! -e consuming || echo $((n - 1)) >depth"
    limits = {"queue": {"command": ["sh", "-c", script], "max": 10}}
    it = Patient(tmp_path, kind="service", restart=["touch", "consuming"], limits=limits)
    tried = it.attempt("RESTART_SERVICE", "queue_stalled", {"context": {"limit": "queue"}})
    assert tried.outcome == "verified" and "it is draining" in tried.said


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ({"limits": {"memory": 500}}, "like 500MB"),
        ({"limits": {"openFiles": "120%"}}, "never be reached"),
        ({"limits": {"cpu": "90%"}}, "need the target's process"),
        ({"limits": {"for": "1m"}}, "names no limit"),
        ({"limits": {"disk": "90%"}, "each": "instance"}, "cannot be used with `each`"),
        ({"limits": {"queue": {"key": "a", "max": 1}}}, "redis and key"),
        ({"renew": ["certbot"]}, "when it is due"),
    ],
)
def test_a_wrong_limit_is_refused(tmp_path, keys, hint):
    with pytest.raises(ConfigError, match=hint):
        Patient(tmp_path, kind="service", restart=["true"], **keys)


def test_testing_a_target_shows_its_limits(tmp_path):
    it = Patient(tmp_path, kind="external", limits={"disk": {"free": "900TB"}})
    found = examine(it.settings, Home(tmp_path / ".lazarus"), it.healer)
    assert found["fault"] == "present" and "it needs 900TB" in found["evidence"]
