import json
from datetime import timedelta

import pytest

from lazarus_tasks.operate.backtest.simulation import Simulation
from tests.support import T0, lazarus, settings_from, write_config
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


def test_replay_compares_two_configurations_and_touches_nothing(tmp_path):
    restart = {"restart": ["touch", "touched"]}
    write_config(tmp_path, {"targets": {"web": WEB | restart}})
    careful = {"targets": {"web": WEB}, "safetyRules": {"SERVICE_DOWN": "MANUAL"}}
    (tmp_path / "careful.yaml").write_text(json.dumps(careful))
    lines = [
        json.dumps(at(0, message="@everyone | `down`")),
        json.dumps(at(7200)),
        '{"message": "cut o',
    ]
    (tmp_path / "day.jsonl").write_text("\n".join(lines))
    done = lazarus("replay", "day.jsonl", "--against", "careful.yaml", cwd=tmp_path)
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in done.stdout.splitlines()]
    assert ["RESTART_SERVICE on web runs", "2", "0"] in rows
    assert ["RESTART_SERVICE on web waits for approval", "0", "2"] in rows
    assert ["1", "1", "`web`", "service_down", "`@everyone ¦ 'down'`"] in rows
    assert "What this assumes" in done.stdout
    assert "day.jsonl: line 3" in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "careful.yaml",
        "day.jsonl",
        "lazarus.yaml",
    ]


def test_explain_answers_each_event_in_order(tmp_path):
    write_config(tmp_path, CONFIG | {"ingestion": {"ignore": ["noise"]}})
    events = [
        at(0),
        {"message": "OSError: [Errno 28] No space left on device, password=hunter2hunter2"},
        {"message": "who knows"},
        {"message": "just noise"},
    ]
    done = lazarus("explain", "-", "--json", input=json.dumps(events), cwd=tmp_path)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(each["type"], each["action"], each["safety"]) for each in found] == [
        ("service_down", "RESTART_SERVICE", "AUTO"),
        ("disk_full", "ESCALATE", "MANUAL"),
        ("unknown", None, "MANUAL"),
        ("unknown", None, None),
    ]
    assert "safety-rules.yaml:" in found[0]["reasons"][0]
    assert "hunter2" not in done.stdout
    missing = lazarus("explain", "missing.log", cwd=tmp_path)
    assert (missing.returncode, "Check the path" in missing.stderr) == (1, True)
