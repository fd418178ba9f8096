"""format-1.jsonl is what a running Lazarus stored. Never edit it: every release must read it."""

import json
from collections import defaultdict
from pathlib import Path

import pytest
from bson import json_util

from lazarus_tasks.model.base import FORMAT_VERSION, LazarusError
from lazarus_tasks.settings.load import load
from lazarus_tasks.store.connection import Store

# Worked out at each write, for indexes.
_DERIVED = {
    "_id",
    "expiresAt",
    "live",
    "untold",
    "lastActionId",
    "rejected",
    "pending",
    "formatVersion",
    "rev",
    "doubted",
}


@pytest.fixture
def stored():
    found = defaultdict(list)
    options = json_util.JSONOptions(tz_aware=True)
    for line in Path(__file__).with_name("format-1.jsonl").read_text().splitlines():
        entry = json_util.loads(line, json_options=options)
        # Or MongoDB would expire them.
        found[entry["collection"]].append(entry["document"] | {"expiresAt": None})
    return found


@pytest.fixture
def store(stack, stored):
    url = stack.state["mongoUrl"].replace("/lazarus?", "/format1?")
    store = Store(stack.broker_url, url, load(None))
    for name, documents in stored.items():
        store.db[name].insert_many(documents)
    yield store
    store.db.client.drop_database(store.db)
    store.close()


def assert_within(old, new, path=()):
    """A later release may add fields, but loses and changes none."""
    if isinstance(old, dict):
        for key in old.keys() - (set() if path else _DERIVED):
            assert_within(old[key], new[key], (*path, key))
    elif isinstance(old, list):
        for one, other in zip(old, new, strict=True):
            assert_within(one, other, path)
    else:
        assert old == new, path


def test_format_1_opens_whole(store, stored):
    store.prepare()
    readers = {
        "incidents": store.incidents.get,
        "healing_history": store.history.get,
        "targets": store.targets.get,
        "channels": store.outbox.channels().get,
        "outbox": lambda name: next(
            letter for letter in store.outbox.of_incident(name[:26]) if letter.id == name
        ),
    }
    for name, read in readers.items():
        assert stored[name]
        for document in stored[name]:
            record = read(document["_id"])
            if name == "incidents":
                assert_within(json.loads(document.pop("event")), record.event.as_json())
            assert_within(document, record.model_dump(by_alias=True))
    assert store.targets.pause().reason == "maintenance"
    assert store.dead_letters.page(9).items[0]["error"].startswith("message: is required")
    assert [entry["act"] for entry in store.audit.page(9).items] == ["pause", "hold"]


def test_a_document_of_a_newer_format_is_refused(store, stored):
    store.db.incidents.update_many({}, {"$set": {"formatVersion": FORMAT_VERSION + 1}})
    with pytest.raises(LazarusError, match="newer Lazarus"):
        store.incidents.get(stored["incidents"][0]["_id"])
