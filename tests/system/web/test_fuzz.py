"""Whatever comes, our parsers give a result or their own clear error."""

import base64
import json
from contextlib import suppress
from datetime import timedelta

import bson
import pytest
import yaml
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from kombu import Connection

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.batch import Batch
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.settings import conditions
from lazarus_tasks.settings.base import read_duration
from lazarus_tasks.settings.load import load
from lazarus_tasks.sources.events import BadEvent, parse_json
from lazarus_tasks.sources.fold import Fold
from lazarus_tasks.sources.intake import Intake
from lazarus_tasks.tasks import consumer, envelopes
from tests.support import ROOT, T0
from tests.system.web.test_odd_values import EVENT_FIELDS


def bounded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.explicit, Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def pieces(*words):
    return st.lists(st.sampled_from(words), max_size=8).map("".join)


TEXT = st.text(st.characters(exclude_categories=()), max_size=12) | pieces(
    *("\0", "\ud800", "$", ".", "-", "9" * 30, "1", "T", "Z", ":", "2026-01-05", "token=", "${")
)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | TEXT
DATA = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def intake():
    return Intake(load(None))


@bounded(60)
@given(fields=st.dictionaries(st.sampled_from(EVENT_FIELDS), DATA, max_size=2))
def test_a_report_is_refused_or_can_be_stored(intake, fields):
    fold, signals = Fold(intake), []
    with suppress(BadEvent):
        fold.add(intake.understand(parse_json(json.dumps({"message": "m", **fields})), T0), T0)
    with suppress(BadEvent):
        signals.append(intake.signal({"type": "HEARTBEAT", "component": "c", **fields}, T0))
    batch = Batch(groups=fold.groups(), signals=signals)
    assert Batch.model_validate_json(batch.model_dump_json()) == batch
    bson.encode(batch.model_dump())


@bounded(60)
@given(st.binary(max_size=20) | pieces(*'[]{}",:\\', "\ufeff", "NaN", "1e", "u0").map(str.encode))
def test_any_bytes_are_json_or_refused(data):
    with suppress(BadEvent):
        parse_json(data)


@bounded(60)
@given(
    pieces(
        *("score", "severity", "component", " > ", " == ", " && ", " or ", "not ", "(", ")", "'"),
        *("'x'", "3", "-", "ERROR", "\0", "\ud800", "\\", "1e999", "9" * 400, "f'{", "*", "\n"),
        *("score > 1", "lambda:", "[", "-" * 200, "(" * 200),
    )
)
@example("(" * 200 + "-" * 299)
@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
def test_a_condition_is_refused_or_can_be_judged(text):
    try:
        test = conditions.parse(text)
    except ValueError:
        return
    facts = dict.fromkeys(conditions.NUMBERS, 2.0) | dict.fromkeys(conditions.TEXTS, "x")
    assert test(facts) in (True, False)


@bounded(60)
@given(SCALARS | pieces("1", "9" * 12, ".", " ", "ms", "m", "h", "d", "-", "e", "\u0663"))
def test_a_duration_is_refused_or_can_be_added_to_a_time(value):
    try:
        duration = read_duration(value)
    except ValueError as error:
        assert "is not a duration" in str(error)
        return
    assert T0 + duration - T0 >= timedelta(0)


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


SOUND = yaml.safe_load((ROOT / "config" / "default.yaml").read_text()) | {
    "ladders": {ErrorType.SERVICE_DOWN.value: [{"do": "RESTART_SERVICE", "attempts": 1}]},
    "safetyRules": {"SERVICE_DOWN": {"default": "AUTO"}},
    "storage": {"redis": {"host": "localhost"}, "mongodb": {"uri": "mongodb://localhost"}},
    "targets": {
        "web": {
            "kind": "service",
            "restart": ["true"],
            "probe": {"tcp": "localhost:1"},
            "match": {"component": "web"},
            "heartbeat": {"cron": "* * * * *", "timezone": "UTC"},
            "dependsOn": [],
        }
    },
}
YAML = pieces(
    *("a", ": ", "\n", "  ", "\t", "- ", "[", "]", "{", "}", "&x ", "*x", "<<: ", "? ", "${", "'"),
    *("!!binary ", "!!set ", "!!int ", "!!timestamp ", "2026-13-45", ".inf", "\0", "---\n", "~"),
    *("targets", "lazarus", "0x", "1"),
)


@bounded(20)
@given(path=st.sampled_from(list(places(SOUND))[1:]), value=DATA.map(json.dumps) | YAML)
@example(path=("mode",), value="!!timestamp x")
@example(path=("mode",), value="!!int ")
def test_a_configuration_loads_or_names_its_mistake(tmp_path_factory, path, value):
    config = inner = json.loads(json.dumps(SOUND))
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = "HERE"
    file = tmp_path_factory.getbasetemp() / "fuzzed.yaml"
    file.write_text(yaml.safe_dump({path[0]: config[path[0]]}).replace("HERE", value))
    try:
        load(file)
    except LazarusError as error:
        assert "fuzzed.yaml" in str(error), file.read_text()


BODIES = (DATA | st.tuples(st.lists(DATA, max_size=2), DATA, DATA)).map(json.dumps)
TASKS = ("lazarus.ingest", "lazarus.heal", "lazarus.sweep")


@pytest.fixture(scope="module")
def channel():
    with Connection("memory://") as connection:
        yield connection.default_channel


@bounded(60)
@given(
    body=BODIES,
    headers=st.dictionaries(st.sampled_from(["id", "eta", "expires", "compression"]), DATA),
    task=st.sampled_from(TASKS) | DATA,
    properties=st.dictionaries(
        st.sampled_from(["delivery_tag", "body_encoding"]), DATA, max_size=1
    ),
)
def test_the_gate_refuses_a_message_or_leaves_only_what_it_made(
    channel, body, headers, task, properties
):
    envelope = {
        "body": base64.b64encode(body.encode()).decode(),
        "content-type": "application/json",
        "headers": {**headers, "task": task},
        "properties": {"delivery_tag": "t", "body_encoding": "base64", **properties},
    }
    if envelopes.envelope_problem(envelope) or envelopes.size_problem(envelope, 1000):
        return
    message = channel.message_to_python(envelope)
    if consumer._rebuild(message, dict.fromkeys(TASKS)) is None:
        arguments, named, callbacks = json.loads(message.body)
        assert all(isinstance(argument, str) for argument in arguments)
        assert not (named or callbacks or message.properties or "expires" in message.headers)
