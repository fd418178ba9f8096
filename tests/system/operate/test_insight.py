import json
import subprocess
import time

import yaml

from tests.support import ROOT, tool, wait_for
from tests.system.operate.conftest import breaks

ALERTS = ROOT / "deploy" / "prometheus-alerts.yml"
TYPES = {
    "lazarus_errors_ingested_total": "counter",
    "lazarus_errors_by_type": "counter",
    "lazarus_healing_attempts_total": "counter",
    "lazarus_healing_success_rate": "gauge",
    "lazarus_healing_duration_ms": "histogram",
    "lazarus_circuit_breaker_state": "gauge",
    "lazarus_queue_size": "gauge",
    "lazarus_anomaly_score": "histogram",
}


def promtool(*args, **options):
    done = subprocess.run([tool("promtool"), *args], capture_output=True, text=True, **options)
    return done.returncode, done.stdout + done.stderr


def scrape(stack):
    lines = stack.http.get("/metrics").text.splitlines()
    return {name: float(n) for name, n in (x.rsplit(" ", 1) for x in lines if x[0] != "#")}


def test_metrics_count_what_other_processes_did(stack):
    before = scrape(stack)
    breaks(stack, "measured", status="RESOLVED")
    stack.post("/ingest", [{"message": "hm", "component": "sender-chosen", "severity": "INFO"}] * 4)
    stack.drained()
    after = scrape(stack)
    assert after.keys() == before.keys()
    for name, growth in {
        "lazarus_errors_ingested_total": 5,
        'lazarus_errors_by_type{type="unknown"}': 4,
        'lazarus_healing_attempts_total{action="RESTART_SERVICE",outcome="verified"}': 1,
        'lazarus_healing_duration_ms_count{action="RESTART_SERVICE"}': 1,
        "lazarus_anomaly_score_count": 5,
    }.items():
        assert after[name] - before[name] == growth, name
    assert 0 < after["lazarus_healing_success_rate"] <= 1


def test_promtool_objects_only_to_two_of_the_fixed_names(stack):
    text = stack.http.get("/metrics").text
    assert all(f"# TYPE {name} {kind}\n" in text for name, kind in TYPES.items())
    assert promtool("check", "metrics", input=text)[1].splitlines() == [
        'lazarus_errors_by_type counter metrics should have "_total" suffix',
        "lazarus_healing_duration_ms metric names should not contain abbreviated units",
    ]


def test_the_sample_alerts_fire_on_series_that_exist(stack, tmp_path):
    names = {name.partition("{")[0] for name in scrape(stack)}
    series = {
        'lazarus_store_up{store="redis"}': "0x30",
        'lazarus_worker_up{role="heal"}': "0x30",
        'lazarus_channel_failing{channel="slack"}': "1x30",
        'lazarus_circuit_breaker_state{action="A",target="t"}': "1x30",
        "lazarus_healing_success_rate": "0x30",
        'lazarus_healing_attempts_total{outcome="failed"}': "0+1x30",
        "lazarus_queue_size": "500x30",
    }
    assert {name.partition("{")[0] for name in series} <= names
    rules = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    firing = {"expr": 'count(ALERTS{alertstate="firing"})', "eval_time": "25m"}
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": v} for name, v in series.items()],
        "promql_expr_test": [firing | {"exp_samples": [{"labels": "{}", "value": len(rules)}]}],
    }
    (tmp_path / "test.yml").write_text(
        yaml.safe_dump({"rule_files": [str(ALERTS)], "tests": [case]})
    )
    status, said = promtool("test", "rules", tmp_path / "test.yml")
    assert status == 0, said


def test_a_remedy_that_keeps_failing_is_demoted_and_says_so(stack, hooks):
    for _ in range(3):
        incident = breaks(stack, "shaky", status="ESCALATED")
        assert incident["actions"][0]["safety"] == "AUTO"
        stack.post(f"/api/incidents/{incident['id']}/resolve")
    incident = breaks(stack, "shaky")
    assert incident["actions"][0]["safety"] == "GUARDED"
    assert "3 of the last 3" in hooks.first(kind="demoted", incidentId=incident["id"])["body"]
    assert [row["target"] for row in stack.get("/api/report")["demoted"]] == ["shaky"]
    stack.incident(component="shaky", status="ESCALATED")
    stack.post("/api/reset", {"target": "shaky"})
    assert stack.get("/api/report")["demoted"] == []


def test_the_report_counts_a_period_and_proposes_without_granting(stack):
    def heal_with_approval():
        action = breaks(stack, "trusted", "config_error")["actions"][0]
        assert action["safety"] == "MANUAL"
        stack.post(f"/api/actions/{action['id']}/approve")
        wait_for(lambda: stack.incidents(component="trusted")[0]["status"] == "RESOLVED")

    def since(start):
        return stack.get("/api/report", since=f"{time.time() - start:.3f}s")

    start = time.time()
    for _ in range(10):
        heal_with_approval()
    breaks(stack, "steady", status="RESOLVED")
    breaks(stack, "nobodys", status="ESCALATED")
    stack.post("/ingest", [{"message": "\x1b[2Jwhat is this", "component": "puzzle"}] * 7)
    stack.drained()

    report = since(start)
    criteria = {row["id"]: (row["value"], row["met"]) for row in report["criteria"]}
    assert criteria.pop("meanSecondsToHeal")[0] > 0
    assert criteria == {
        "knownErrorsHealed": (round(1 / 12, 4), False),
        "falseHeals": (0, None),
        "insanityEscalated": (None, None),
        "actionsRecorded": (1, True),
    }
    assert (report["recovery"]["totalErrors"], report["recovery"]["autoRecovered"]) == (12, 1)
    assert [(row["attempts"], row["verified"]) for row in report["actions"]] == [(11, 11)]
    assert [(row["target"], row["heals"]) for row in report["recurring"]] == [("trusted", 10)]
    assert [(row["component"], row["reports"]) for row in report["unknownErrors"]] == [
        ("puzzle", 7)
    ]
    [proposal] = report["promotions"]
    assert (proposal["from"], proposal["to"]) == ("MANUAL", "GUARDED")
    assert "steady" in proposal["unprovenTargets"]
    heal_with_approval()

    printed = stack.cli("report", "--since", "1h").stdout
    assert "what is this" in printed and "\x1b" not in printed and "Success criteria" in printed
    empty = json.loads(stack.cli("report", "--since", "1ms", "--json").stdout)
    assert empty["incidents"] == 0 and {row["met"] for row in empty["criteria"]} == {None}
