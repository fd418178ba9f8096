"""`lazarus replay` and `explain`."""

import json

from tests.support import lazarus, write_config
from tests.unit.operate.test_backtest import CONFIG, at
from tests.unit.outage.desk import WEB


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
