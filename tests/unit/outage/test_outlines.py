import pytest

from lazarus_tasks.outage.outlines import mismatches, outline_of
from tests.support import settings_from

SHOP = {"kind": "service", "host": "web", "restart": ["./restart"], "probe": {"tcp": "a:1"}}
DRAIN = {"service_down": [{"command": ["./drain"], "name": "drain"}]}


def outline(folder, changes, **more):
    folder.mkdir()
    targets = {} if changes is None else {"shop": SHOP | changes}
    return outline_of(settings_from(folder, {"targets": targets, **more}), "web")


@pytest.mark.parametrize(
    ("server", "host", "said"),
    [
        ({}, {}, None),
        ({"team": "pay", "budget": {"max": 1}}, {"probe": {"tcp": "b:2"}, "watch": "1s"}, None),
        ({}, None, "the host's does not declare it"),
        ({}, {"host": None}, "the host's does not declare it"),
        ({"host": "db"}, {}, "the server's does not declare it"),
        ({}, {"restart": ["./other"]}, "would run `./restart`, and on the host run `./other`"),
        ({"ladders": DRAIN}, {}, "the host has no drain, which on the server would run `./drain`"),
        ({"cwd": "app"}, {"cwd": "app"}, "server/app on the server, and"),
        ({"env": {"KEY": "hunter2"}}, {"env": {"KEY": "other"}}, "has another `env`"),
        ({"watch": "1s"}, {}, "the host does not probe it"),
        ({}, {"kind": "agent"}, "its kind is service on the server"),
    ],
)
def test_a_difference_that_matters_is_named(tmp_path, server, host, said):
    servers = outline(tmp_path / "server", server)
    found = mismatches(servers, outline(tmp_path / "host", host), "web")
    assert [said in each for each in found] == ([True] if said else [])
    assert "hunter2" not in repr((servers, found))


def test_a_discovery_rule_must_stand_on_both_sides(tmp_path):
    rules = [{"docker": "shop-*", "target": {"host": "web"}}]
    servers = outline(tmp_path / "server", {}, discover=rules)
    [said] = mismatches(servers, outline(tmp_path / "host", {}), "web")
    assert "Only the server's configuration has the discovery rule `docker: shop-*`" in said
