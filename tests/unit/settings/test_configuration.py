from datetime import timedelta

import pytest

from lazarus_tasks.outage.ladders import remedies_of
from lazarus_tasks.settings.load import ConfigError, load, unset_variables
from lazarus_tasks.sources.intake import Intake
from tests.support import T0, settings_from

WEB = "targets:\n  web:\n    kind: service\n    restart: [systemctl, restart, wéb]\n"


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("decision:\n  autoAproveTimeout: 5s\n", 2, "did you mean autoApproveTimeout?"),
        ("lazarus:\n  decision:\n    max_queue_size: lots\n", 3, "decision.maxQueueSize"),
        ("decision:\n  autoApproveTimeout: soon\n", 2, "is not a duration"),
        ("safetyRules:\n  SERVICE_DWON: {default: AUTO}\n", 2, "did you mean service_down?"),
        ("safetyRules:\n  DISK_FULL:\n    default: AUTOO\n", 3, "did you mean AUTO?"),
        ("targets:\n  web: {kind: servise}\n", 2, "did you mean service?"),
        ("targets:\n  web:\n    kind: service\n    restart: systemctl restart web\n", 4, "a list"),
        (WEB + "    watch: 5s\n", 5, "needs a probe"),
        (WEB + "    probe: http://localhost/\n", 5, "{http: URL}"),
        (WEB + "    probe: {http: localhost/health}\n", 5, "http://"),
        (WEB + "    probe: {tcp: nowhere}\n", 5, "host:port"),
        (WEB + "    dependsOn: [wbe]\n", 5, "did you mean web?"),
        (WEB + "    dependsOn: [web]\n", 5, "circle"),
        (WEB + "    kind: file\n", 5, "already stands at"),
        (
            "ladders:\n  disk_full:\n    - CLEAR_CACHE\n    - CLEAR_CASH\n",
            4,
            "did you mean CLEAR_CACHE?",
        ),
        ("notifications:\n  channels:\n    - type: log\n    - type: slack\n", 4, "url"),
        ("ingestion:\n  ignore: ['(?=x)']\n", 2, "look-around"),
        ("ingestion:\n  forwardToSentry: sentry.io\n", 2, "must be a Sentry DSN"),
        ("targets:\n\tweb: {}\n", 2, "not tabs"),
        ("- a list\n", 1, "must hold keys"),
    ],
)
def test_a_mistake_names_its_line_and_the_way_out(tmp_path, text, line, said):
    with pytest.raises(ConfigError) as refused:
        settings_from(tmp_path, text)
    assert f"lazarus.yaml:{line}: " in str(refused.value)
    assert said in str(refused.value)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (path := tmp_path / "lazarus.yaml").write_bytes(
        f"\n{WEB}\n".replace("\n", newline).encode(encoding)
    )
    assert load(path).targets["web"].restart == ["systemctl", "restart", "wéb"]


def test_no_break_spaces_from_a_web_page_read_as_spaces(tmp_path):
    pasted = WEB.replace("  ", "\xa0\xa0").replace(": ", ":\xa0")
    assert settings_from(tmp_path, pasted).targets["web"].restart[0] == "systemctl"


def test_bare_numbers_keep_their_units(tmp_path):
    settings = settings_from(
        tmp_path,
        "lazarus:\n  ingestion: {deduplication_window: 1500}\n  detection: {baselineWindow: 90}\n"
        "  healing: {maxBackoffMs: 1m 30s}\n  storage:\n    redis: {host: cache, port: 6380}\n",
    )
    assert settings.ingestion.deduplication_window == timedelta(seconds=1.5)
    assert settings.detection.baseline_window == timedelta(minutes=90)
    assert settings.healing.max_backoff_ms == timedelta(seconds=90)
    assert settings.storage.redis.address() == "redis://cache:6380/0"


def test_variables_expand_as_values_never_as_yaml(tmp_path, monkeypatch):
    monkeypatch.setenv("UNIT", "web, rm]")
    text = WEB.replace("wéb", '"${UNIT}", "${NOT_SET:-now}", "${NOT_SET}"')
    assert settings_from(tmp_path, text).targets["web"].restart[2:] == [
        "web, rm]",
        "now",
        "${NOT_SET}",
    ]


def test_a_rules_file_beside_the_configuration_is_read_and_can_be_overruled(tmp_path):
    (tmp_path / "safety-rules.yaml").write_text(
        "safetyRules:\n  DISK_FULL: AUTO\n  TASK_FAILURE: AUTO\n"
    )
    settings = settings_from(tmp_path, "safety_rules:\n  task_failure: {default: manual}\n")
    assert [settings.safety_rules[kind].default for kind in ("disk_full", "task_failure")] == [
        "AUTO",
        "MANUAL",
    ]
    assert settings.place("safetyRules", "disk_full", "default").endswith("safety-rules.yaml:2")


def test_a_rung_that_only_begins_an_earlier_one_is_passed_over(tmp_path):
    ladder = (
        "    ladders: {service_down: [[RESTART_SERVICE, {command: [warm]}], RESTART_SERVICE]}\n"
    )
    settings = settings_from(tmp_path, WEB + ladder)
    assert remedies_of(settings, settings.targets["web"])["service_down"] == [
        "RESTART_SERVICE + RUN_COMMAND"
    ]


@pytest.mark.parametrize(
    ("report", "target"),
    [
        ({"component": "shop"}, "shop"),
        ({"component": "shop", "environment": "eu"}, "shop-eu"),
        ({"component": "shop", "type": "disk_full"}, "disks"),
        ({"component": "shopping"}, None),
        ({"component": "node-7", "instance": "a"}, "nodes/a"),
        ({"component": "node-7", "instance": "-rf"}, None),
        ({"component": "node-7"}, None),
    ],
)
def test_which_target_a_report_selects(tmp_path, report, target):
    plain = {"kind": "service", "restart": ["x"]}
    targets = {
        "shop": plain,
        "shop-eu": plain | {"match": {"component": "shop", "environment": ["eu", "uk"]}},
        "nodes": plain | {"match": {"component": "node-*"}, "each": "instance"},
        "disks": {
            "kind": "service",
            "match": {"component": "*", "type": "disk_full"},
            "ladders": {"disk_full": [{"command": ["x"]}]},
        },
    }
    intake = Intake(settings_from(tmp_path, {"targets": targets}))
    assert (
        intake.understand({"message": "m", "type": "service_down"} | report, T0).fault.target
        == target
    )


def test_a_variable_is_missed_only_where_it_is_used(tmp_path):
    config = tmp_path / "lazarus.yaml"
    config.write_text("notifications:\n  slack:\n    url: ${NO_SUCH_HOOK}  # was ${OLD_HOOK}\n")
    assert unset_variables(config) == ["NO_SUCH_HOOK"]


@pytest.mark.parametrize(("kind", "incidents"), [("task_failure", 2), ("agent_crash", 1)])
def test_each_failed_task_of_an_agent_is_an_incident(tmp_path, kind, incidents):
    intake = Intake(
        settings_from(tmp_path, {"targets": {"a": {"kind": "agent", "directives": True}}})
    )
    reports = [
        {"message": "m", "component": "a", "type": kind, "context": {"taskId": n}}
        for n in (1, 2, 2)
    ]
    assert len({intake.understand(report, T0).fault.key for report in reports}) == incidents


def test_only_a_target_that_names_port_inherits_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PORT", "9000")
    plain = {"kind": "service", "restart": ["restart"]}
    named = plain | {"probe": {"tcp": "127.0.0.1:${PORT:-8080}"}}
    targets = settings_from(tmp_path, {"targets": {"named": named, "other": plain}}).targets
    assert (targets["named"].env, targets["other"].env) == ({"PORT": "9000"}, {})
