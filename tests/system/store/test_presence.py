import time
from datetime import timedelta

import pytest

from lazarus_tasks.model.base import ulid, utcnow
from lazarus_tasks.store.batches import WAITING
from lazarus_tasks.store.presence import Presence
from tests.servers import redis_server
from tests.support import T0, wait_for

ROLES = ("intake", "pipeline", "server")


@pytest.fixture(scope="module")
def _server(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("presence")) as server:
        yield server


@pytest.fixture
def redis(_server):
    _server.client.flushall()
    return _server.client


def announce(presence, roles=ROLES):
    for role in roles:
        presence.announce(role, {"roles": [role]})


def a_later_time():
    now = utcnow()
    return wait_for(lambda: (later := utcnow()) > now + timedelta(milliseconds=2) and later)


@pytest.mark.parametrize("restarted", [None, *ROLES])
def test_a_part_that_was_away_may_have_missed_a_report(redis, restarted):
    announce(presence := Presence(redis))
    start, end = a_later_time(), a_later_time()
    assert not presence.heard_throughout(start, end)
    if restarted:
        presence.leave(restarted)
    a_later_time()
    announce(presence)
    assert presence.heard_throughout(start, end) is (restarted is None)


def test_a_report_that_still_waits_has_not_been_heard(redis):
    announce(presence := Presence(redis), ROLES[:2])
    start, earlier, end, _ = a_later_time(), ulid(), a_later_time(), a_later_time()
    announce(presence, ROLES[:2])
    redis.zadd(WAITING, {ulid(): 1})
    assert presence.heard_throughout(start, end)
    redis.lpush("celery", "a report")
    assert not presence.heard_throughout(start, end)
    redis.delete("celery")
    redis.zadd(WAITING, {earlier: time.time()})
    assert not presence.heard_throughout(start, end)


def test_a_flapping_probe_and_days_of_limits_stay_bounded(redis):
    presence = Presence(redis)
    for n in range(300):
        at, fault = T0 + timedelta(minutes=10 * n), ("gone", "present")[n % 2]
        reading = {"fault": fault, "evidence": "x" * 5000}
        presence.note_probes({"web": reading | {"at": at}})
        presence.note_limits("web", {"at": at, "limits": {"cpu": reading | {"peak": 1000 - n}}})
    assert len(presence.checks.probe_changes("web")) == 200
    kept = redis.keys("*:web")
    assert all(redis.ttl(key) > 0 for key in kept)
    assert sum(map(redis.memory_usage, kept)) < 120_000
    day = [peaks["cpu"] for peaks in presence.checks.peaks("web", 1800, at).values()]
    assert day == list(range(1000 - 156, 1000 - 300, -3))
    assert not any(presence.checks.peaks("web", 1800, at + timedelta(days=1)).values())


@pytest.mark.parametrize(("seconds_earlier", "down"), [(-1, True), (1, False), (3600, True)])
def test_a_slow_probe_does_not_replace_a_newer_one_unless_a_clock_was_set_back(
    redis, seconds_earlier, down
):
    presence, at = Presence(redis), T0 - timedelta(seconds=seconds_earlier)
    presence.note_probes({"web": {"at": T0, "fault": "gone", "evidence": ""}})
    presence.note_probes({"web": {"at": at, "fault": "present", "evidence": ""}})
    assert presence.latest_probe("web").down is down


def test_the_old_readings_of_removed_targets_are_forgotten(redis):
    presence, old = Presence(redis), T0 - timedelta(hours=1)
    for name, at in {"declared": old, "removed": old, "removed/1": old, "new": T0}.items():
        presence.note_probes({name: {"at": at, "fault": "gone", "evidence": ""}})
        presence.note_limits(name, {"at": at, "limits": {}})
        presence.note_heartbeats({name: at})
    presence.note_heartbeats({"declared/1": old})
    presence.forget_removed({"declared"}, before=T0)
    assert set(presence.probes()) == set(presence.checks.limits()) == {"declared", "new"}
    assert set(presence.heartbeats()) == {"declared", "declared/1", "new"}
