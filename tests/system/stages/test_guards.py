"""Hosts, groups, dependencies, breakers, ladders and heartbeats."""

import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tests.stack import APART, Stack
from tests.support import wait_for
from tests.system.client.stand_in import StandIn
from tests.system.stages.yard import (
    NOTE,
    held_back,
    let_go,
    mend,
    outage,
    restarts,
    service,
    story,
    until_told,
    wait_restarts,
)

SHOPS = [f"shop{n}" for n in range(4)]
POOL = [f"pool{n}" for n in range(4)]
PLUGIN = """
from lazarus_tasks.healers import Applied, Healer, Reading
class Lamp(Healer):
    switch: str
    def actions(self): return frozenset({"SWITCH_ON"})
    def health(self, state_dir):
        on = (self.cwd / self.switch).exists()
        return Reading.gone("it is lit") if on else Reading.present("it is dark")
    def apply(self, job):
        (self.cwd / self.switch).touch()
        return Applied("switched it on")
"""


def step(script, **more):
    return {"command": ["sh", "-c", script], **more}


def config(hook_url):
    climb = [
        "CHROME_RESPAWN",
        step("echo gentle >> climbed; touch dirty", undo=["rm", "dirty"], attempts=1),
        [step("echo drain >> climbed"), "RESTART_SERVICE", step("cat > facts.json")],
    ]
    targets = {
        "db": {"kind": "external", "probe": {"command": ["test", "-e", "db.up"], "timeout": "20s"}},
        **{name: service(name, dependsOn=["db"]) for name in SHOPS},
        **{name: service(name, then=until_told("pool"), group="pool") for name in POOL},
        "far": service("far", host="web-1"),
        "far-watched": service("far-watched", host="web-1", watch="200ms", failAfter=1),
        "breaks": service(
            "breaks",
            then="exit 1",
            ladders={"service_down": [{"do": "RESTART_SERVICE", "attempts": 9}]},
        ),
        "climber": service("climber", readyWithin="200ms", ladders={"service_down": climb}),
        "hooked": {"kind": "service", "ladders": {"service_down": [{"http": hook_url}]}},
        "workers": {
            "kind": "service",
            "restart": ["sh", "-c", NOTE],
            "each": "instance",
            "budget": {"max": 1},
        },
        "live": service("live", match={"component": "api", "environment": "production"}),
        "beating": {"kind": "external", "heartbeat": {"every": "1s", "grace": "1s"}},
        "job": {"kind": "external", "heartbeat": {"cron": "* * * * * *", "grace": "1s"}},
        "lamp": {"kind": "lamp", "switch": "lit", "ladders": {"service_down": ["SWITCH_ON"]}},
        "miswired": service("miswired", restart=["no-such-program"]),
    }
    return {
        "healing": {"backoffMs": "10ms", "workerWait": "1s"},
        "decision": APART,
        "groups": {"pool": {"maxAtOnce": 2}},
        "targets": targets,
    }


@pytest.fixture(scope="module")
def hook():
    return StandIn()


@pytest.fixture(scope="module")
def stack(tmp_path_factory, hook):
    folder = tmp_path_factory.mktemp("guards")
    env = {"PYTHONPATH": str(install_plugin(folder))}
    with Stack(folder, config(hook.url + "/mend"), env=env) as running:
        yield running


def install_plugin(folder):
    """A third party's package, installed by pip with its entry point."""
    (source := folder / "plugin").mkdir()
    (source / "lamps.py").write_text(PLUGIN)
    (source / "pyproject.toml").write_text(
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
        '[project]\nname = "lamps"\nversion = "1"\n'
        '[project.entry-points."lazarus.healers"]\nlamp = "lamps:Lamp"\n'
        '[tool.hatch.build]\ninclude = ["lamps.py"]\n'
    )
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", folder / "site", source], check=True, capture_output=True)
    return folder / "site"


def test_a_third_partys_healer_is_found_by_its_entry_point(stack):
    outage(stack, "lamp")
    assert stack.incident(target="lamp", status="RESOLVED")["resolution"] == "verified"
    assert (stack.folder / "lit").exists()


def test_a_database_outage_is_one_page_and_no_restarts(stack):
    for name in SHOPS:
        outage(stack, name)
    for name in SHOPS:
        stack.incident(lambda i: i["waitsFor"] == "db", target=name)
    stack.incident(target="db", status="ESCALATED")
    concerned = [i for i in stack.incidents() if i["target"] in ("db", *SHOPS)]
    assert [i["target"] for i in concerned if i["pagedAt"]] == ["db"]
    for name in (*SHOPS[1:], "db"):
        mend(stack, name)
    for name in (*SHOPS, "db"):
        stack.incident(target=name, status="RESOLVED")
    assert [restarts(stack, name) for name in SHOPS] == [1, 0, 0, 0]


def test_a_group_is_touched_only_so_much_at_once(stack):
    def touched():
        return sum(restarts(stack, name) for name in POOL)

    def waiting():
        return sum("allows 2 at once" in (a["waitingFor"] or "") for a in stack.actions())

    for name in POOL:
        outage(stack, name)
    wait_for(lambda: touched() >= 2 and waiting() == 2, 60)
    assert touched() == 2
    let_go(stack, "pool")
    wait_for(lambda: touched() == 4, 60)


def test_only_its_hosts_worker_heals_a_target(stack):
    outage(stack, "far")
    assert "no worker for service targets is alive on the host web-1" in story(
        stack.incident(target="far", status="ESCALATED")
    )
    assert stack.incidents(target="far-watched") == []
    assert "lazarus worker service --host web-1" in stack.cli("test", "far").stderr
    assert stack.get("/health")["status"] == "degraded"
    stack.also_run("worker", "--host", "web-1", "--concurrency", "1")
    stack.incident(target="far-watched", status="RESOLVED", seconds=120)
    assert restarts(stack, "far") == 0
    assert "exited 1" in stack.cli("test", "far").stdout
    stack.post(f"/api/incidents/{stack.incident(target='far')['id']}/retry")
    wait_restarts(stack, "far", 1)


def test_five_failures_open_the_breaker(stack):
    outage(stack, "breaks")
    held_back(stack, "breaks", "circuit breaker is open")
    assert restarts(stack, "breaks") == 5
    assert stack.get("/health")["circuitBreakers"]["RESTART_SERVICE"] == "OPEN"
    stack.post("/api/reset", {"target": "breaks"})
    stack.incident(target="breaks", status="ESCALATED")
    assert restarts(stack, "breaks") == 9


def test_a_ladder_is_climbed_and_a_failed_rung_undone(stack):
    outage(stack, "climber", "it's `down`")
    incident = stack.incident(target="climber", status="RESOLVED")
    assert incident["ladder"] == [
        "RUN_COMMAND",
        "RUN_COMMAND + RESTART_SERVICE + RUN_COMMAND",
        "ESCALATE",
    ]
    assert incident["resolution"] == "verified"
    assert (stack.folder / "climbed").read_text().split() == ["gentle", "drain"]
    assert not (stack.folder / "dirty").exists()
    assert stack.history(target="climber")[-1]["rolledBack"]
    assert (
        json.loads((stack.folder / "facts.json").read_text())["event"]["message"] == "it's `down`"
    )


def test_a_rung_can_be_an_http_call(stack, hook):
    outage(stack, "hooked")
    incident = stack.incident(target="hooked", status="RESOLVED")
    assert [call["incidentId"] for call in hook.taken("/mend")] == [incident["id"]]


def test_each_instance_has_its_own_budget(stack):
    for instance in ("a", "b"):
        outage(stack, "workers", instance=instance)
        stack.incident(target=f"workers/{instance}", status="RESOLVED")
    outage(
        stack, "workers", "another fault", instance="a", occurredAt=datetime.now(UTC).isoformat()
    )
    outage(stack, "workers", instance="../../etc")
    assert "budget" in story(
        stack.incident(lambda i: not i["leadId"], target="workers/a", status="ESCALATED")
    )
    assert (
        stack.incident(lambda i: i["instance"] == "../../etc", component="workers")["target"]
        is None
    )
    assert (restarts(stack, "workersa"), restarts(stack, "workersb")) == (1, 1)


def test_staging_never_restarts_production(stack):
    for environment in ("staging", None):
        stack.report(component="api", type="service_down", environment=environment)
    stack.drained()
    assert [incident["target"] for incident in stack.incidents(component="api")] == [None, None]
    stack.report(component="API", type="service_down", environment="Production")
    wait_restarts(stack, "live", 1)


@pytest.mark.parametrize(("name", "kind"), [("beating", "service_down"), ("job", "job_missed")])
def test_silence_is_reported_and_a_heartbeat_ends_it(stack, name, kind):
    silent = stack.incident(target=name, status="ESCALATED")
    assert silent["type"] == kind

    def recovered():
        stack.post("/signals", {"type": "heartbeat", "component": name})
        return stack.get(f"/api/incidents/{silent['id']}")["resolution"] == "recovered"

    wait_for(recovered, 60)


def test_a_wrong_declaration_is_caught_before_it_is_needed(stack):
    done = stack.cli("test", "miswired")
    assert (done.returncode, "no-such-program is not found" in done.stdout) == (1, True)
    assert "climber cannot do CHROME_RESPAWN" in stack.cli("validate").stderr
