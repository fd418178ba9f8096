"""Pacing, outages, links and promotions, on an injected clock."""

from datetime import timedelta

import pytest
import yaml

from lazarus_tasks.model.outbox import Pace
from lazarus_tasks.notify import pacing
from lazarus_tasks.operate import learning
from lazarus_tasks.outage.inputs import NotFound
from lazarus_tasks.stages.notify import links
from lazarus_tasks.watch.downtime import Downtime
from tests.support import T0, settings_from


def at(seconds):
    return T0 + timedelta(seconds=seconds)


def messages(arrivals):
    """(second, notices in it) for each message, when notices arrive at these seconds."""
    pace, waiting, sent = Pace(), 0, []
    for second in range(max(arrivals) + 61):
        waiting += arrivals.count(second)
        while waiting and not pacing.is_quiet(pace, at(second)):
            count = waiting if pacing.is_storm(pace, waiting, at(second)) else 1
            pace, waiting = pacing.after_sending(pace, count, at(second)), waiting - count
            sent.append((second, count))
    return sent


@pytest.mark.parametrize(
    ("arrivals", "sent"),
    [
        ([0], [(0, 1)]),
        ([0] * 5, [(0, 1)] * 5),
        ([0] * 6, [(0, 6)]),
        ([0] * 50 + [1, 2], [(0, 50), (5, 2)]),
        ([0] * 50 + [100, 100], [(0, 50), (100, 1), (100, 1)]),
    ],
)
def test_a_lone_page_goes_at_once_and_a_storm_as_one(arrivals, sent):
    assert messages(arrivals) == sent


def test_a_storm_that_lasts_settles_at_one_digest_a_minute():
    sent = messages(list(range(600)))
    assert sum(count for _, count in sent) == 600
    assert [second for second, _ in sent][5:12] == [5, 10, 20, 40, 80, 140, 200]


@pytest.mark.parametrize(
    ("failures", "asked", "seconds"),
    [(1, None, 1), (3, None, 4), (9999, None, 60), (1, 90, 90), (4, 0, 8), (1, 1e9, 3600)],
)
def test_backoff(failures, asked, seconds):
    assert pacing.backoff(failures, asked).total_seconds() == seconds


UP, DOWN, UNKNOWN = {"Redis": None}, {"Redis": "refused"}, {}


@pytest.mark.parametrize(
    ("looks", "told"),
    [
        ({0: UP, 2: DOWN, 11: DOWN, 13: UP}, []),
        ({0: UP, 2: DOWN, 12: DOWN, 99: DOWN, 100: UP, 102: UP}, [(12, "down"), (100, "back")]),
        ({0: DOWN, 50: DOWN, 55: UP}, []),
        ({0: DOWN, 60: DOWN}, [(60, "down")]),
        ({0: UP, 2: DOWN, 4: UNKNOWN, 30: DOWN, 32: UP}, []),
        ({0: UP, 2: DOWN, 12: DOWN, 14: UNKNOWN, 30: DOWN, 32: UP}, [(12, "down"), (32, "back")]),
    ],
)
def test_an_outage_is_told_once_and_not_while_starting(looks, told):
    outages = Downtime(T0)
    news = [(s, each.title) for s, seen in looks.items() for each in outages.see(seen, at(s))]
    assert news == [(second, f"Lazarus's Redis is {word}") for second, word in told]


def test_a_link_is_good_for_one_action_one_key_and_one_day():
    ticket = links.sign(b"key", "heal-1", T0)
    assert links.action_of(b"key", ticket, at(86_399)) == "heal-1"
    with pytest.raises(links.Expired):
        links.action_of(b"key", ticket, at(86_400))
    for wrong in (ticket.replace("heal-1", "heal-2"), ticket.replace(".1", ".2", 1), "", "é.."):
        with pytest.raises(NotFound):
            links.action_of(b"key", wrong, T0)
    with pytest.raises(NotFound):
        links.action_of(b"another", ticket, T0)


@pytest.mark.parametrize(
    ("level", "change", "proposed"),
    [
        ("MANUAL", {}, "GUARDED"),
        ("GUARDED", {}, "AUTO"),
        ("AUTO", {}, None),
        ("EMERGENCY", {}, None),
        ("GUARDED", {"incidents": 11}, None),
        ("GUARDED", {"heldByRuleAt": ["GUARDED"] * 9}, None),
        ("GUARDED", {"heldByRuleAt": ["MANUAL"] * 10}, None),
    ],
)
def test_only_a_long_spotless_record_is_proposed_one_step_up(tmp_path, level, change, proposed):
    settings = settings_from(tmp_path, {"safetyRules": {"AGENT_CRASH": {"default": level}}})
    record = {"type": "agent_crash", "incidents": 10, "spotless": 10, "targets": ["a"]}
    found = learning.promotions(settings, [record | {"heldByRuleAt": [level] * 10} | change])
    assert [row["to"] for row in found] == ([proposed] if proposed else [])
    for row in found:
        rule = settings_from(tmp_path, yaml.safe_load(row["yaml"])).safety_rules["agent_crash"]
        assert rule.default == proposed
        assert rule.overrides == settings.safety_rules["agent_crash"].overrides != []
