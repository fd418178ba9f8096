"""Discovery as a user meets it, on a real supervisord. tests/platforms has the other managers."""

import os
import shlex
import signal
import sys

import pytest
import yaml

from tests.stack import QUICK, Stack
from tests.support import free_port, lazarus, wait_for
from tests.system.healers.programs import supervisorctl, supervisord
from tests.system.healers.support import Patient, web_server, without_managers


def test_init_writes_what_runs_with_probes_and_dependencies(tmp_path, run):
    web, store = free_port(), free_port()
    listen = f"import socket; s = socket.create_server(('127.0.0.1', {store}))"
    (tmp_path / "store.py").write_text(f"{listen}\nwhile True: s.accept()[0].close()")
    supervisord(
        tmp_path,
        run,
        web=f'command={shlex.join(web_server(web))}\nenvironment=STORE="localhost:{store}"',
        store=f"command={sys.executable} store.py",
        worker="command=sleep 600",
        unused="command=sleep 600\nautostart=false",
    )
    for name, port in (("web", web), ("store", store)):
        probe = {"tcp": f"127.0.0.1:{port}"}
        wait_for(Patient(tmp_path, kind="service", supervisor=name, probe=probe).well, 60)
    wait_for(Patient(tmp_path, kind="service", supervisor="worker").well)

    here = {"cwd": tmp_path, "env": without_managers(tmp_path)}
    done = lazarus("init", "--discover", "--force", **here)
    assert "supervisord: found 3" in done.stdout, done.stdout + done.stderr
    written = yaml.safe_load((tmp_path / "lazarus.yaml").read_text())
    usual = {"kind": "service", "watch": "5s"}
    assert written["mode"] == "observe"
    assert written["targets"] == {
        "store": usual | {"supervisor": "store", "probe": {"tcp": f"127.0.0.1:{store}"}},
        "web": usual
        | {"supervisor": "web", "probe": {"http": f"http://127.0.0.1:{web}/"}}
        | {"dependsOn": ["store"]},
        "worker": usual | {"supervisor": "worker"},
    }
    assert lazarus("validate", **here).returncode == 0


@pytest.mark.timeout(400)
def test_targets_come_and_go_with_no_edit_and_keep_their_holds(tmp_path, run):
    job = "command=sleep 600\nautorestart=false"
    supervisord(tmp_path, run, one=job, two=job)
    supervisorctl(tmp_path, "stop", "two")
    supervisorctl(tmp_path, "remove", "two")
    rule = {"supervisor": "*", "every": "1s", "forgetAfter": 0, "target": {"watch": "300ms"}}

    with Stack(tmp_path, QUICK | {"discover": [rule]}) as stack:

        def names():
            return {target["name"] for target in stack.get("/api/targets")["items"]}

        def is_known():
            return stack.http.post("/api/inspections", json={"target": "two"}).is_success

        def crash(name):
            os.kill(int(supervisorctl(tmp_path, "pid", name)), signal.SIGKILL)

        wait_for(lambda: names() == {"one"}, 60)
        supervisorctl(tmp_path, "add", "two")
        wait_for(lambda: names() == {"one", "two"}, 60)
        assert stack.cli("hold", "two", "--for", "1h").returncode == 0
        supervisorctl(tmp_path, "stop", "two")
        supervisorctl(tmp_path, "remove", "two")
        wait_for(lambda: not is_known(), 60)
        supervisorctl(tmp_path, "add", "two")
        wait_for(is_known, 60)

        crash("two")
        stack.incident(target="two")
        crash("one")
        stack.incident(target="one", status="RESOLVED")
        assert [(a["target"], a["outcome"]) for a in stack.history()] == [("one", "verified")]
        assert "the rule selects 1 now" in " ".join(stack.cli("check").stdout.split())
