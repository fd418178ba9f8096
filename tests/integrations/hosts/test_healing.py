"""What a host does while all is well with its link."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from tests.integrations.hosts.fleet import service
from tests.support import wait_for, write_config
from tests.system.healers.programs import supervisorctl, supervisord
from tests.system.healers.support import end, start

TRACE = "ERROR OSError: [Errno 28] No space left on device, password=hunter2hunter2\n"


def test_a_host_probes_measures_follows_and_heals_in_little_memory(fleet):
    stack, folder = fleet.stack, fleet.folder
    (folder / "app.log").write_text("ERROR from before the host began\n")
    (folder / "backup.tar").touch()
    (folder / "release").write_text("v1")
    fleet.bring_up("web")
    assert fleet.hosts()["web"]["via"] == "token"

    fleet.file("watched", "down").touch()
    assert fleet.healed("watched")["resolution"] == "verified"
    assert fleet.runs("watched") == 1

    with (folder / "app.log").open("a") as log:
        log.write(TRACE)
    logged = stack.incident(target="logging")
    assert logged["type"] == "disk_full"
    assert "hunter2" not in json.dumps(logged)
    (folder / "app.log").rename(folder / "app.log.1")
    (folder / "app-new.log").write_text("ERROR the ledger does not balance\n")
    stack.incident(lambda incident: "ledger" in incident["message"], target="logging")
    assert sum(incident["count"] for incident in stack.incidents(target="logging")) == 2

    os.utime(folder / "backup.tar", (0, 0))
    assert "backup.tar" in stack.incident(target="backup")["message"]

    fleet.fail("undo")
    stack.incident(target="undo", status="ESCALATED")
    [attempt] = stack.history(target="undo")
    assert (attempt["outcome"], attempt["rolledBack"]) == ("failed", True)
    assert not (folder / "undo.done").exists()

    def releases():
        state = stack.mongo().get_default_database().targets.find_one({"_id": "released"})
        return state and [(each["name"], each["well"]) for each in state["releases"]]

    wait_for(lambda: releases() == [("v1", True)])

    site = [*fleet.network.inside("web"), sys.executable, "-m", "http.server", "8080"]
    with subprocess.Popen([*site, "-b", "127.0.0.1"], cwd=folder / "machines") as server:
        try:
            wait_for(lambda: stack.post("/api/inspections", {"target": "site"})["fault"] == "gone")
        finally:
            server.kill()

    process = psutil.Process(fleet.processes["web"].pid)
    status = Path(f"/proc/{process.pid}/status").read_text()
    peak = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024
    print(f"The host took at most {peak:.1f} MiB")
    assert peak < 60
    assert not [m.path for m in process.memory_maps() if re.search("bson|mongo|redis", m.path)]
    assert not [c for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
    process.terminate()
    assert fleet.processes["web"].wait(60) == 0
    assert fleet.hosts()["web"]["state"] == "down"


def test_a_host_runs_nothing_but_its_own_copy_of_the_approved_plan(fleet):
    stack, folder = fleet.stack, fleet.folder
    fleet.machine(
        "odd",
        changed=service(folder, "changed", "odd", restart=["touch", f"{folder}/changed.other"]),
        missing=None,
        observed=service(folder, "observed", "odd", mode="observe"),
        extra=service(folder, "extra", "odd", watch="300ms"),
    )
    fleet.start("odd")
    told = wait_for(lambda: fleet.hosts()["odd"]["mismatches"], 90)
    assert [said.split()[0] for said in told] == ["missing", "extra", "changed"]
    assert "on the host run `touch" in told[2]
    assert set(told) <= set(stack.http.get("/health").json()["problems"])

    reasons = {
        "changed": "does not have the plan that was approved. changed differs",
        "missing": "does not declare missing with `host: odd`",
        "observed": "says `mode: observe`",
    }
    for name in reasons:
        fleet.fail(name)
    for name, why in reasons.items():
        incident = stack.incident(target=name, status="ESCALATED")
        assert any(why in entry["text"] for entry in incident["timeline"]), incident["timeline"]
        assert not fleet.runs(name)
    assert not (folder / "changed.other").exists()

    where = ("--host", "odd", "--url", fleet.network.url, "--ca", fleet.network.ca)
    for checked in (fleet.cli("odd", "check", *where), stack.cli("check")):
        assert checked.returncode == 1
        assert "failed  changed differs between the server and odd" in checked.stdout
    assert "the token of unset is not set" in checked.stdout


def test_with_the_servers_whole_file_a_host_discovers_and_heals_its_own(fleet):
    hosts = {name: {"token": "${ONLY_THERE}"} for name in fleet.config["hosts"]}
    write_config(fleet.machine("finder"), fleet.config | {"hosts": hosts})
    started = []

    def run(argv):
        started.append(start(argv, cwd=fleet.folder))

    try:
        supervisord(fleet.folder, run, job="command=sleep 600\nautorestart=false")
        fleet.start("finder")
        wait_for(lambda: fleet.hosts()["finder"]["targets"] == 1, 90)
        wait_for(lambda: "RUNNING" in (fleet.folder / "supervisord.log").read_text())
        before = supervisorctl(fleet.folder, "pid", "job")
        os.kill(int(before), signal.SIGKILL)
        assert fleet.healed("job")["resolution"] == "verified"
        assert supervisorctl(fleet.folder, "pid", "job") != before
        assert not fleet.hosts()["finder"]["mismatches"]
        assert "WARNING" not in fleet.log("finder")
    finally:
        fleet.kill("finder")
        end(started)


def test_a_slow_host_delays_no_other_target(fleet):
    """It has more remedies that hang than the heal worker has processes, or threads for it."""
    fleet.bring_up("slow", "far")
    slow = [name for name in fleet.config["targets"] if name.startswith("slow-")]
    for name in slow:
        fleet.file(name, "wait").touch()
        fleet.fail(name)
    wait_for(lambda: sum(map(fleet.runs, slow)) >= 2, 60)
    for name in ("far", "local"):
        fleet.fail(name)
    for name in ("far", "local"):
        assert fleet.healed(name)["resolution"] == "verified"
    assert sum(map(fleet.runs, slow)) < len(slow)
    for name in slow:
        fleet.file(name, "wait").unlink()
    for name in slow:
        fleet.healed(name)
    assert set(map(fleet.runs, slow)) == {1}
