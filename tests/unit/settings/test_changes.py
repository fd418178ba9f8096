import copy
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import yaml

from lazarus_tasks.settings import changes
from lazarus_tasks.settings.changes import loosened, renamed
from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.live import LiveSettings
from lazarus_tasks.settings.load import ConfigError, load
from tests.support import settings_from, wait_for, write_config

TEXT = """\
notifications:
  channels:
    - {type: webhook, name: pager, url: "http://127.0.0.1:9/pager"}
targets:
  db: {kind: service, restart: [restart, db]}
  web:
    kind: service
    restart: [restart, web]
    readyWithin: 300s
    budget: {max: 4}
    ladders:
      service_down:
        - do: RESTART_SERVICE
          safety: MANUAL
mode: observe
"""
USUAL = yaml.safe_load(TEXT)
PAGER = USUAL["notifications"]["channels"][0]


def with_key(path, value):
    config = section = copy.deepcopy(USUAL)
    *above, last = (int(key) if key.isdecimal() else key for key in path.split("."))
    for key in above:
        section = section[key] if isinstance(key, int) else section.setdefault(key, {})
    section[last] = value
    return config


@pytest.mark.parametrize(
    ("key", "value", "waits"),
    [
        ("mode", "act", True),
        ("defaults", 2, True),
        ("settleTime", "1s", True),
        ("targets.web.mode", "act", True),
        ("targets.web.mode", "observe", False),
        ("targets.web.budget.max", 5, True),
        ("targets.web.budget.max", 3, False),
        ("targets.web.ladders.service_down.0.safety", "GUARDED", True),
        ("targets.web.ladders.service_down.0.safety", "EMERGENCY", False),
        ("targets.web.match", {"component": "*"}, True),
        ("targets.web.restart", ["restart", "site"], False),
        ("targets.web.restart", ["restart"], True),
        ("targets.web.restart", ["restart", "we"], True),
        ("targets.new", {"kind": "service", "restart": ["true"]}, False),
        ("safetyRules.SERVICE_DOWN.default", "MANUAL", False),
        ("safetyRules.CONFIG_ERROR.default", "AUTO", True),
        ("decision.autoApproveTimeout", "1s", True),
        ("decision.autoApproveTimeout", "1h", False),
        ("decision.wideAfter", 500, True),
        ("ingestion.ignore", ["noise"], True),
        ("security.additionalPatterns", ["acme-[0-9]+"], False),
        ("notifications.enabled", False, True),
        ("notifications.channels", [{"type": "log"}], True),
        ("notifications.channels", [{"type": "log"}, PAGER], False),
        ("notifications.channels.0.events", ["digest"], True),
        ("operators.eve", {"token": "0123456789abcdef"}, True),
    ],
)
def test_only_a_change_that_gives_something_up_waits(tmp_path, key, value, waits):
    old, new = settings_from(tmp_path, USUAL), settings_from(tmp_path, with_key(key, value))
    assert bool(loosened(old, new)) is waits


@pytest.mark.parametrize(("shipped_url", "waits"), [("", False), ("http://127.0.0.1:9/old", True)])
@pytest.mark.parametrize("kind", ["webhook", "slack"])
def test_a_first_pager_applies_at_once_unless_it_replaces_one(
    tmp_path, monkeypatch, kind, shipped_url, waits
):
    monkeypatch.setenv("LAZARUS_WEBHOOK_URL", shipped_url)
    channels = [{"type": "log"}, {"type": kind, "url": "http://127.0.0.1:9/new"}]
    old = settings_from(tmp_path, {})
    new = settings_from(tmp_path, {"notifications": {"channels": channels}})
    assert bool(loosened(old, new)) is waits


def test_a_file_that_is_cut_anywhere_is_refused_or_waits(tmp_path):
    text = TEXT.removesuffix("mode: observe\n").rstrip()
    whole, valid = settings_from(tmp_path, text), 0
    for length in range(0, len(text), 3):
        try:
            cut = settings_from(tmp_path, text[:length])
        except ConfigError:
            continue
        valid += 1
        assert loosened(whole, cut), text[:length]
    assert valid > 5


@pytest.mark.parametrize("text", ["", " \n", "# Our targets\n"])
def test_an_empty_file_is_a_mistake(tmp_path, text):
    with pytest.raises(ConfigError, match="is empty"):
        settings_from(tmp_path, text)


def test_a_rename_is_told_from_a_removal(tmp_path):
    db, web = USUAL["targets"].values()

    def gone(before, after):
        return renamed(*(settings_from(tmp_path, {"targets": each}) for each in (before, after)))

    assert gone({"db": db, "web": web}, {"db": db, "site": web}) == ["web"]
    assert gone({"web": web, "site": web}, {"site": web}) == ["web"]
    assert gone({"db": db, "web": web}, {"db": db}) == []


def test_a_loosened_file_counts_once_it_has_settled(tmp_path):
    live = LiveSettings(write_config(tmp_path, USUAL | {"settleTime": "1s"}))
    write_config(tmp_path, USUAL | {"mode": "act"})
    wait_for(lambda: live.get().mode == "act")
    assert live.waiting is None


def test_a_file_that_another_thread_is_judging_does_not_pass_for_in_force(tmp_path, monkeypatch):
    judging, may_end = threading.Event(), threading.Event()

    def slowly(old, new):
        judging.set()
        may_end.wait(30)
        return "mode"

    live = LiveSettings(write_config(tmp_path, USUAL))
    monkeypatch.setattr(changes, "loosened", slowly)
    write_config(tmp_path, USUAL | {"mode": "act"})
    with ThreadPoolExecutor() as threads:
        threads.submit(wait_for, lambda: live.get() and judging.is_set())
        assert judging.wait(30)
        verdict = threads.submit(live.verdict)
        wait([verdict], timeout=0.05)
        may_end.set()
    problem, waiting = verdict.result()
    assert problem is None and "loosens mode" in waiting


def test_a_start_gets_its_port_but_not_past_the_wait(tmp_path):
    home, rules = Home(tmp_path / "data"), tmp_path / "safety-rules.yaml"
    rules.write_text("safetyRules: {SERVICE_DOWN: MANUAL}")
    config = write_config(tmp_path, USUAL)
    strict = LiveSettings(config, home).get().safety_rules
    rules.unlink()
    write_config(tmp_path, USUAL | {"server": {"port": 9000}})
    live = LiveSettings(config, home)
    assert live.get().safety_rules == strict != load(config).safety_rules
    assert live.get().server.port == 9000 and "safetyRules" in live.waiting


def test_a_change_that_waits_is_compared_only_once(tmp_path, monkeypatch):
    """With a thousand targets, doing so at each look left no time for anything else."""
    compared, home = [], Home(tmp_path / "data")
    monkeypatch.setattr(changes, "loosened", lambda *pair: compared.append(pair) or "mode")
    LiveSettings(config := write_config(tmp_path, USUAL), home)
    write_config(tmp_path, USUAL | {"mode": "act"})
    live = LiveSettings(config, home)
    live._judge()
    before = len(compared)
    live._judge()
    assert live.waiting and len(compared) == before > 0
