from datetime import timedelta

import pytest

from lazarus_tasks.operate.backtest.simulation import Simulation
from tests.support import T0, settings_from
from tests.unit.outage.desk import WEB

AGENTS = {"kind": "agent", "each": "context.agentName", "restart": ["restart"]}
CONFIG = {"targets": {"web": WEB, "agents": AGENTS}}


def at(seconds, **fields):
    moment = (T0 + timedelta(seconds=seconds)).isoformat()
    return {
        "message": "down",
        "component": "web",
        "type": "service_down",
        "occurredAt": moment,
        **fields,
    }


def crash(seconds, agent):
    return at(seconds, component="agents", type="agent_crash", context={"agentName": agent})


def replay(folder, events, **config):
    simulation = Simulation(settings_from(folder, CONFIG | config))
    for event in events:
        simulation.feed(event, T0)
    return simulation.finish().as_json()


@pytest.mark.parametrize(
    ("events", "results", "rules"),
    [
        ([at(n / 1000) for n in range(900)], ["runs"], []),
        ([at(0), at(1, message="another wording")], ["runs"], []),
        ([at(0), at(10)], ["runs", "runs"], ["INS-002"]),
        ([at(n * 300) for n in range(6)], ["runs"] * 4 + ["pages a person"], []),
        ([at(n * 7200) for n in range(6)], ["runs"] * 6, []),
        ([at(0, type=None)], [], []),
        ([crash(0, "a")], ["runs after its countdown"], []),
        (
            [crash(n, agent) for n, agent in enumerate("abc")] + [at(100)],
            ["is held back", "is held back", "halts and pages", "is held back", "runs"],
            ["INS-003"],
        ),
        (
            [
                at(0, type="AGENT_SUCCESS", context={"agentName": "a", "taskId": 1}),
                at(9, context={"agentName": "a", "taskId": 1}),
            ],
            ["pages a person"],
            ["INS-001"],
        ),
    ],
)
def test_the_policy_on_the_events_own_clock(tmp_path, events, results, rules):
    found = replay(tmp_path, events)
    assert sorted(action["result"] for action in found["actions"]) == sorted(results)
    assert [finding["rule"] for finding in found["insanity"]] == rules
    assert sum(fault["events"] for fault in found["commonest"]) >= found["events"]


def test_a_surge_is_one_anomaly(tmp_path):
    seconds = [*range(0, 3600, 30), *(3600 + n / 2 for n in range(600))]
    [surge] = replay(tmp_path, [at(s, component="api") for s in seconds])["anomalies"]
    assert surge["component"] == "api"
    assert timedelta(hours=1) < surge["at"] - T0 < timedelta(hours=1, seconds=30)
