import copy
import gc
import pickle
import weakref
from datetime import timedelta

import bson
import orjson
import pytest

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import ErrorType, Safety
from lazarus_tasks.model.event import Event
from lazarus_tasks.settings.load import ConfigError, load
from lazarus_tasks.sources.events import BadEvent, read_event

OWN = """
errorTypes:
  ledger_stuck: {lasts: 10s}
  feed_late:
  pool_exhausted: {lasts: 1m}
safetyRules: {LEDGER_STUCK: AUTO}
signatures: [{id: ledger, name: Ledger, type: LedgerStuck, patterns: ledger is stuck}]
targets:
  books:
    kind: service
    restart: ["true"]
    ladders: {ledgerstuck: [RESTART_SERVICE]}
"""


def loaded(tmp_path, text):
    (tmp_path / "lazarus.yaml").write_text(text)
    return load(tmp_path / "lazarus.yaml")


def test_a_declared_type_is_usable_wherever_a_shipped_one_is(tmp_path):
    settings, stuck = loaded(tmp_path, OWN), ErrorType("ledger_stuck")
    assert settings.types == [*ErrorType, "ledger_stuck", "feed_late"]
    assert settings.error_types[stuck].lasts == timedelta(seconds=10)
    assert settings.error_types["feed_late"].lasts is None
    assert settings.error_types[ErrorType.POOL_EXHAUSTED].lasts == timedelta(minutes=1)
    assert settings.signatures[0].type is stuck
    assert list(settings.targets["books"].ladders) == [stuck]
    assert settings.safety_rules[stuck].default is Safety.AUTO


@pytest.mark.parametrize("name", ["feed_late", "never_declared"])
def test_a_type_with_no_rule_is_manual(tmp_path, name):
    assert loaded(tmp_path, OWN).safety_rules[ErrorType(name)].default is Safety.MANUAL


@pytest.mark.parametrize("written", ["LEDGER_STUCK", "LedgerStuck", "ledgerstuck"])
def test_a_misspelt_type_is_a_mistake(tmp_path, written):
    with pytest.raises(ConfigError, match=r"lazarus\.yaml:\d+: .*did you mean ledger_stuck"):
        loaded(tmp_path, OWN.replace(written, "ledger_stuk"))


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ("ledger_stuck", "ledger_stuck"),
        ("LedgerStuck", "ledger_stuck"),
        (" LEDGER-STUCK ", "ledger_stuck"),
        ("$billing.late", "billing_late"),
        ("warning", "warning"),
        ("DiskFull", "disk_full"),
        ("x" * 500, "x" * 64),
    ],
)
def test_an_unlisted_type_is_kept_through_every_round_trip(sent, kept):
    event = read_event({"message": "m", "type": sent}, utcnow())
    assert (event.type.value, event.type.name, f"{event.type}") == (kept, kept.upper(), kept)
    for again in (
        Event.model_validate_json(event.model_dump_json()),
        Event.model_validate(orjson.loads(orjson.dumps(event.model_dump()))),
        Event.model_validate(bson.decode(bson.encode(event.model_dump()))),
        pickle.loads(pickle.dumps(event)),
        copy.deepcopy(event),
    ):
        assert again.type is event.type


@pytest.mark.parametrize("sent", [999, "---", ["disk_full"], {"a": 1}, True, "HEARTBEAT"])
def test_what_is_no_name_is_refused(sent):
    with pytest.raises(BadEvent, match="type: "):
        read_event({"message": "m", "type": sent}, utcnow())


def test_a_name_that_is_no_longer_used_is_forgotten():
    seen = weakref.ref(ErrorType("said_once"))
    gc.collect()
    assert seen() is None
