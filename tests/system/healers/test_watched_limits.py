"""From the watcher's finding to a proved remedy, through one `lazarus up`."""

import shlex
import sys
from itertools import cycle

import pytest

from lazarus_tasks.healers.processes import launched
from lazarus_tasks.model.base import utcnow
from tests.stack import QUICK, Stack
from tests.support import wait_for
from tests.system.healers.certificates import certificate, serving
from tests.system.healers.programs import supervisord
from tests.system.healers.support import end, start
from tests.system.healers.test_limits import GREEDY

FLAKY = cycle([500, 500, 200])


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder, started = tmp_path_factory.mktemp("limits"), []

    def run(argv):
        started.append(start(argv, cwd=folder))

    def flaky(request):
        request.send_response(next(FLAKY) if (folder / "flaky").exists() else 200)

    (folder / "greedy.py").write_text(GREEDY)
    certificate(folder / "site.pem", 90)
    command = shlex.join([sys.executable, "greedy.py"])
    supervisord(folder, run, web=f"command={command}\nstopasgroup=true")
    often, passes = {"kind": "service", "watch": "200ms"}, {"command": ["true"], "timeout": "20s"}
    with serving(flaky) as address, serving(pem=certificate(folder / "own.pem", 90)) as secure:
        targets = {
            "web": often | {"supervisor": "web", "limits": {"memory": "60MB", "for": "1s"}},
            "tls": often
            | {"limits": {"certificate": "site.pem"}, "renew": ["cp", "own.pem", "site.pem"]},
            "flaky": often
            | {"probe": {"http": f"http://{address}/"}, "restart": ["rm", "-f", "flaky"]},
            "private": often
            | {
                "probe": {"http": f"https://{secure}/", "timeout": "20s"},
                "restart": ["touch", "x"],
            },
            "locked": often | {"probe": {"command": ["./greedy.py"]}, "start": ["touch", "x"]},
            "new": {
                "kind": "service",
                "start": ["sh", "-c", "touch new.up; until [ ! -e new.up ]; do sleep 0.05; done"],
                "probe": {"command": ["test", "-e", "new.up"], "timeout": "20s"},
                "budget": {"max": 1},
            },
            "silent": {
                "kind": "service",
                "probe": passes,
                "restart": ["touch", "restarted"],
                "match": {"component": "Watchdog"},
                "heartbeat": "4s",
            },
        }
        try:
            with Stack(folder, QUICK | {"defaults": 2, "targets": targets}) as stack:
                yield stack
        finally:
            (folder / "new.up").unlink(missing_ok=True)
            end(started)


def healed(stack, name, type):
    incident = stack.incident(lambda it: it["type"] == type, target=name, status="RESOLVED")
    assert incident["resolution"] == "verified", incident["timeline"]
    return incident


def test_a_silent_target_is_restarted_behind_its_passing_probe(stack):
    wait_for((stack.folder / "restarted").exists, 60)

    def beat_and_look():
        alert = {"status": "firing", "labels": {"alertname": "Watchdog", "severity": "none"}}
        stack.post("/alertmanager", {"alerts": [alert]})
        return stack.incidents(target="silent", status="RESOLVED")

    assert wait_for(beat_and_look, 60)[0]["resolution"] == "verified"


def test_a_process_over_its_memory_limit_is_restarted(stack):
    (stack.folder / "memory").touch()
    assert "(the limit is 60MB)" in healed(stack, "web", "memory_exhausted")["message"]


def test_a_certificate_is_renewed_before_it_expires(stack):
    certificate(stack.folder / "site.pem", 3)
    healed(stack, "tls", "certificate_expired")


def test_a_target_that_fails_two_probes_in_three_is_restarted(stack):
    (stack.folder / "flaky").touch()
    assert "probes failed" in healed(stack, "flaky", "service_down")["message"]


def test_a_probe_that_may_not_be_run_goes_to_a_person_and_starts_nothing(stack):
    assert "Permission denied" in stack.incident(target="locked", status="ESCALATED")["message"]
    assert not (stack.folder / "x").exists()


def test_an_untrusted_certificate_goes_to_a_person_and_restarts_nothing(stack):
    assert "`ca`" in stack.incident(target="private", status="ESCALATED")["message"]
    assert not (stack.folder / "x").exists()


def test_a_first_start_leaves_the_whole_budget_and_no_more(stack):
    for starts in (1, 2):
        stack.report(component="new", type="service_down", occurredAt=utcnow().isoformat())
        wait_for(lambda n=starts: len(stack.history(target="new", status="SUCCESS")) == n, 60)
        stack.incident(target="new", status="RESOLVED")
        (stack.folder / "new.up").unlink()
        wait_for(lambda: not launched(stack.data_dir / "targets/new/process.json"))
    stack.report(component="new", type="service_down", occurredAt=utcnow().isoformat())
    assert stack.incident(target="new", status="ESCALATED")["reason"] == "over_budget"
