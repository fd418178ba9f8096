"""A reader that clears expired names from a listing must spare what is being written just then."""

from datetime import timedelta

import pytest

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.outage import breaker


@pytest.fixture
def store(services):
    return services.store


def open_breaker(store, target, meanwhile=lambda: None):
    def decide(_):
        meanwhile()
        return breaker.opened(utcnow()), None

    store.breakers.change("RESTART_SERVICE", target, decide, timedelta(minutes=1))


def after_the_next_read(store, monkeypatch, write):
    read = store.redis.mget

    def read_then_write(keys):
        found = read(keys)
        monkeypatch.undo()
        write()
        return found

    monkeypatch.setattr(store.redis, "mget", read_then_write)


def test_a_breaker_that_opens_during_a_listing_is_listed_and_can_be_reset(store):
    open_breaker(store, "first", meanwhile=store.breakers.all)
    assert store.breakers.all()["RESTART_SERVICE", "first"].state == "OPEN"
    store.breakers.reset("first")
    assert not store.redis.keys("*breaker:RESTART_SERVICE:first")


def test_a_breaker_that_opens_again_just_as_it_is_found_gone_stays_listed(store, monkeypatch):
    open_breaker(store, "again/other")
    store.redis.sadd("lazarus:breakers", "breaker:RESTART_SERVICE:again")
    after_the_next_read(store, monkeypatch, lambda: open_breaker(store, "again"))
    store.breakers.all()
    assert ("RESTART_SERVICE", "again") in store.breakers.all()
    store.breakers.reset("again")


def test_a_member_that_returns_just_as_it_is_found_gone_stays_listed(store, monkeypatch):
    store.redis.sadd("lazarus:members", "gone", "back")
    facts = {"roles": [], "queues": [], "host": None, "problem": None}
    after_the_next_read(store, monkeypatch, lambda: store.presence.announce("back", facts))
    store.presence.members()
    assert "back" in [member["name"] for member in store.presence.members()]
    assert not store.redis.sismember("lazarus:members", "gone")
    store.presence.leave("back")
