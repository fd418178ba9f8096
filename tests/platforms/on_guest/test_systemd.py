"""`systemd: UNIT`, on real systemd and polkit."""

import os

import pytest

from lazarus_tasks.healers.managers import ManagerError, Phase
from tests.platforms.guest import PATIENCE
from tests.platforms.support import Managed, check
from tests.support import wait_for

SLEEP = "ExecStart=/bin/sleep 9999"
UNITS = {
    "crash": "ExecStart=/bin/sh -c 'echo last words; exec sleep 9999'",
    "hang": "ExecStart=/bin/busybox httpd -f -p 127.0.0.1:{port} -h /tmp/image/www",
    "stop": SLEEP,
    "java": "ExecStart=/bin/sh -c 'trap \"exit 143\" TERM; sleep 9999 & wait'\nKillMode=mixed",
    "slow": f"Type=notify\nTimeoutStartSec=1h\n{SLEEP}",
    "retry": "ExecStart=/bin/false\nRestart=always\nRestartSec=1h",
    "limit": "ExecStart=/bin/sh -c 'test -e /run/mended && exec sleep 9999; exit 3'\nRestart=always"
    "\n[Unit]\nStartLimitIntervalSec=1h\nStartLimitBurst=2",
    "loop": "ExecStart=/bin/sh -c 'exit 4'\nRestart=always\n[Unit]\nStartLimitIntervalSec=0",
    "oom": "ExecStart=/bin/busybox tail /dev/zero\nMemoryMax=12M",
    # One start an hour, so that healing it takes both of the verbs that the rule grants.
    "guarded": f"{SLEEP}\n[Unit]\nStartLimitIntervalSec=1h\nStartLimitBurst=1",
}


@pytest.fixture(scope="module")
def port(booted):
    port = booted.port()
    for name, lines in UNITS.items():
        text = f"[Service]\n{lines.format(port=port)}\n"
        booted.write(f"/etc/systemd/system/{name}.service", text)
    booted.sh("systemctl daemon-reload")
    return port


@pytest.fixture
def unit(guest, port, tmp_path):
    started = []

    def start(name, **declaration):
        started.append(name)
        guest.sh(f"systemctl start --no-block {name}")
        return Managed(tmp_path, "systemd", {"unit": name}, **declaration)

    yield start
    guest.sh(f"systemctl stop --no-block {' '.join(started)}")


def test_a_crash_is_explained_and_healed(guest, unit):
    it = unit("crash")
    it.is_well("crash.service runs under systemd")
    assert it.manager.usage().memory > 0 and it.manager.usage().cpu_seconds > 0
    guest.sh("kill -SEGV $(systemctl show -P MainPID crash)")
    it.is_down("was killed by SIGSEGV")
    wait_for(lambda: "last words" in it.manager.logs(), PATIENCE)
    it.is_healed()


def test_a_hang_is_seen_by_the_probe_and_healed(guest, unit, port, tmp_path):
    probe = {"http": f"http://127.0.0.1:{port}/", "timeout": "3s"}
    it = unit("hang", probe=probe, readyWithin="1s")
    it.is_well("answered 200")
    guest.sh("kill -STOP $(systemctl show -P MainPID hang)")
    it.is_down("though hang.service runs")
    it.healer.restart_now(it.jobs_of("service_down", 0)[0])
    it.is_well("answered 200")


@pytest.mark.parametrize("name, ends", [("stop", "inactive"), ("java", "failed")])
def test_what_a_person_stopped_is_left_alone(guest, unit, name, ends):
    it = unit(name)
    it.is_well()
    # Its handler is in place once it sleeps.
    wait_for(lambda: "sleep" in guest.sh(f"ps -eo unit,comm | grep ^{name}.service"), PATIENCE)
    assert guest.sh(f"systemctl stop {name}; systemctl show -P ActiveState {name}") == ends
    it.is_left_alone("was stopped")
    it.is_refused("was stopped")


def test_what_systemd_is_starting_or_restarting_is_left_alone(unit):
    unit("slow", readyWithin="1ms").is_left_alone("activating, start")
    unit("retry").is_left_alone("about to start retry.service again; it exited 1")


def test_a_start_limit_is_noticed_and_lifted(guest, unit):
    it = unit("limit")
    it.is_down("has hit systemd's start limit")
    guest.sh("touch /run/mended")
    it.is_healed()


def test_a_crash_loop_is_noticed_and_not_added_to(unit):
    it = unit("loop")
    it.is_down("keeps crashing")
    assert it.is_refused("would change nothing").final


def test_an_out_of_memory_kill_is_named(unit):
    unit("oom").is_down("was killed for running out of memory")


def test_the_printed_polkit_rule_is_enough_and_no_more(guest, unit, monkeypatch, tmp_path):
    other, it = unit("stop"), unit("guarded")
    it.is_well()
    monkeypatch.setenv("PATH", f"{guest.programs('lazarus')}:{os.environ['PATH']}")
    monkeypatch.setenv("LOGNAME", "lazarus")
    (problem,) = check(tmp_path)
    with pytest.raises(ManagerError, match="systemd-journal"):
        it.manager.logs()

    # Asking for the permission restarts nothing, even where it is granted.
    pid = guest.sh("systemctl show -P MainPID guarded")
    guest.sh("systemctl restart --job-mode=triggering guarded || true")
    assert guest.sh("systemctl show -P MainPID guarded") == pid
    guest.sh(f"kill -KILL {pid}")
    it.is_down()
    assert it.is_refused("may not restart guarded.service").final
    assert it.state().phase is Phase.FAILED

    guest.write("/etc/polkit-1/rules.d/50-lazarus.rules", problem.partition("\n")[2])
    guest.sh("systemctl restart polkit")
    assert check(tmp_path) == [] and it.state().phase is Phase.FAILED
    it.is_healed()
    assert other.healer.problems()
    assert "authentication" in guest.sh("! systemctl stop guarded 2>&1", user="lazarus")


def test_an_unknown_unit_or_a_systemd_that_is_slow_or_down_is_no_outage(unit, tmp_path):
    unit("stop")
    # The guest runs no manager for its users.
    down = Managed(tmp_path, "systemd", {"unit": "stop", "user": True})
    down.is_left_alone("Failed to connect to bus")
    down.is_refused("cannot be asked")
    Managed(tmp_path, "systemd", {"unit": "nowhere"}).is_left_alone("has no unit nowhere.service")
    Managed(tmp_path, "systemd", {"unit": "stop", "timeout": "1ms"}).is_left_alone(
        "cannot be asked"
    )
