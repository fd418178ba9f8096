"""What a host does with orders that a sound server would never give."""

import json
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from lazarus_tasks.healers import Declined
from lazarus_tasks.healers.own_steps import OwnStep
from lazarus_tasks.host.changes import Changes
from lazarus_tasks.host.journal import Journal
from lazarus_tasks.host.link import Link, LinkError
from lazarus_tasks.host.orders import carry_out
from lazarus_tasks.host.uplink import Uplink
from lazarus_tasks.model.hosts import Order, Reply, Terms
from lazarus_tasks.outage import ladders
from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.live import LiveSettings
from lazarus_tasks.settings.load import ConfigError
from lazarus_tasks.stages.hosts import value_of
from tests.support import event, settings_from, write_config

STEP = {"command": ["sh", "-c", "echo >> runs"], "undo": ["true"], "parameters": {"size": ["s"]}}
SHOP = {"kind": "service", "host": "web", "ladders": {"service_down": [STEP]}}


@pytest.fixture
def host(tmp_path):
    config = write_config(tmp_path, {"targets": {"shop": SHOP, "other": SHOP | {"host": "db"}}})
    home, live = Home(tmp_path / "data"), LiveSettings(config)
    link = SimpleNamespace(name="web", ask=lambda path, claim: {"granted": True})
    shop = live.get().targets["shop"]
    [rung] = shop.ladders["service_down"]
    approved = {
        "plan": ladders.digest_of(shop, rung),
        "step": ladders.planned(shop, rung.do[0]).digest,
        "number": 0,
        "follows_a_change": False,
        "is_last": True,
        "event": event(type="service_down"),
        "parameters": {"size": "s"},
        "answer": None,
        **dict.fromkeys(("incident_id", "action_id", "attempt_id"), "id"),
    }

    def start():
        uplink = Uplink(live, home, link, Journal(home.path))
        changes = Changes(link, uplink.journal)

        def order(call="apply", target="shop", **changed):
            terms = Terms(**approved | changed)
            given = Order(id="order", call=call, target=target, terms=terms, effect="change")
            return carry_out(given, uplink, changes)

        return order

    def runs():
        return sum(len(file.read_text()) for file in tmp_path.glob("runs"))

    return SimpleNamespace(start=start, runs=runs, link=link, home=home)


@pytest.mark.parametrize(
    "changed",
    [
        {"plan": "another"},
        {"step": "another"},
        {"number": 1},
        {"target": "other"},
        {"target": "shop/../x"},
        {"parameters": {"size": "xl"}},
        {"parameters": {"release": "never-seen"}},
        {"call": "rollback"},
    ],
)
def test_only_what_its_own_configuration_declares_is_run(host, changed):
    assert host.start()(**changed).status == "refused"
    assert host.runs() == 0


def test_a_repeated_order_gets_the_first_reply_even_after_a_restart(host):
    order = host.start()
    first = order()
    assert first.status == "done"
    assert order() == host.start()() == host.start()("outcome") == first
    assert host.runs() == 1


def test_nothing_is_changed_without_a_grant(host):
    def cut_off(path, claim):
        raise LinkError("no answer")

    host.link.ask = cut_off
    assert host.start()().status == "untouched"
    assert host.runs() == 0


def test_a_journal_that_cannot_be_written_stops_no_remedy_and_repeats_none(host):
    host.home.path.mkdir()
    (host.home.path / "changes").write_text("not a folder")
    order = host.start()
    assert order().status == order().status == "done"
    assert host.runs() == 1


def test_text_that_is_not_unicode_is_still_sent(monkeypatch):
    monkeypatch.setenv("LAZARUS_HOST_TOKEN", "x" * 16)
    link = Link("web", "http://localhost", None, allow_http=False)
    monkeypatch.setattr(link, "_exchange", lambda path, body: (200, body))
    sent = link.ask("/replies/1", Reply(status="done", why="a\udcff", value={"file": "b\udcff"}))
    assert json.dumps([sent["why"], sent["value"]]) == '["a?", {"file": "b?"}]'


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ({"hosts": {"a": {"token": "short"}}}, "at least 16 characters"),
        ({"hosts": {"a": {"token": "x" * 16}, "b": {"token": "x" * 16}}}, "token of the host a"),
        (
            {"hosts": {"a": {"token": "x" * 16}}, "operators": {"eve": {"token": "x" * 16}}},
            "token of the operator eve",
        ),
        ({"hosts": {"a/b": {"token": "x" * 16}}}, "hosts.a/b"),
        ({"hosts": {"a\n": {"token": "x" * 16}}}, "hosts.a\n"),
    ],
)
def test_a_token_is_long_and_belongs_to_one_host(tmp_path, more, said):
    with pytest.raises(ConfigError, match=said):
        settings_from(tmp_path, more)


def test_the_server_learns_that_a_healer_declined(host, monkeypatch):
    monkeypatch.setattr(OwnStep, "apply", Mock(side_effect=Declined("not now")))
    with pytest.raises(Declined, match="not now"):
        value_of("web", "apply", Reply.model_validate(host.start()().as_json()))
