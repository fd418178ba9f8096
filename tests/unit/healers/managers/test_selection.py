from datetime import timedelta

import pytest

from lazarus_tasks.healers.managers.base import Found
from lazarus_tasks.healers.managers.selection import select
from lazarus_tasks.settings.load import ConfigError
from lazarus_tasks.settings.selected import with_selected
from tests.support import T0, settings_from

ALL = {"docker": "*"}


def discovered(folder, rule, *inventory, **config):
    settings = settings_from(folder, {"discover": [rule], **config})
    (rule,) = settings.discover
    settings, remarks = with_selected(settings, {rule.key: select(rule, inventory, [], T0)})
    return settings.targets, remarks


@pytest.mark.parametrize(
    "rule, found, names",
    [
        ({"docker": "shop-*"}, Found("shop-web-1"), ["shop-web-1"]),
        ({"docker": "shop/web"}, Found("shop-web-1", part_of="shop/web"), ["shop-web-1"]),
        ({"docker": "shop-*"}, Found("blog"), []),
        (ALL | {"exclude": "*-1"}, Found("web-1"), []),
        (ALL | {"prefix": "eu-"}, Found("web"), ["eu-web"]),
        (ALL | {"labels": {"autoheal": True}}, Found("web", {"autoheal": "True"}), ["web"]),
        (ALL | {"labels": {"autoheal": True}}, Found("web", {"autoheal": "false"}), []),
        (ALL | {"labels": {"tier": "*"}}, Found("web"), []),
        (ALL, Found("web", {"lazarus.enable": "false"}), []),
        (ALL, Found("old-job", running=False), []),
        ({"systemd": "*"}, Found("shop@eu.service"), ["shop-eu"]),
        ({"systemd": "*"}, Found("ssh.service"), []),
        ({"systemd": "*"}, Found("lazarus.service"), []),
        ({"supervisor": "*"}, Found("workers:1"), ["workers-1"]),
        ({"kubernetes": "deployment/*"}, Found("deployment/web"), ["web"]),
        ({"kubernetes": "deployment/*"}, Found("statefulset/db"), []),
    ],
)
def test_what_a_rule_selects(tmp_path, rule, found, names):
    assert list(discovered(tmp_path, rule, found)[0]) == names


def test_a_target_outlasts_being_down_and_being_recreated_but_not_opting_out(tmp_path):
    settings = settings_from(tmp_path, {"discover": [ALL]})
    (rule,) = settings.discover
    known = select(rule, [Found("web")], [], T0)
    assert select(rule, [Found("web", running=False)], known, T0) == known
    assert select(rule, [Found("web", {"lazarus.enable": "no"})], known, T0) == []
    gone = select(rule, [], known, T0)
    assert with_selected(settings, {rule.key: gone})[0].targets["web"].watch is None
    assert select(rule, [], gone, T0 + timedelta(minutes=4)) == gone
    assert select(rule, [Found("web")], gone, T0 + timedelta(minutes=4)) == known
    assert select(rule, [], gone, T0 + timedelta(minutes=5)) == []


def test_labels_tune_but_supply_no_command_and_grant_nothing(tmp_path):
    labels = {"readyWithin": "2m", "watch": "1ms", "failAfter": "many", "mode": "act"}
    labels |= {"restart": "[rm]", "probe": "{command: [rm]}", "budget": "{max: 99}"}
    found = Found("web", {f"lazarus.{key}": value for key, value in labels.items()})
    targets, remarks = discovered(tmp_path, ALL | {"target": {"mode": "observe"}}, found)
    web = targets["web"]
    assert (web.ready_within.seconds, web.watch.seconds, web.fail_after) == (120, 10, 3)
    assert (web.mode, web.restart, web.probe, web.budget) == ("observe", None, None, None)
    assert len(remarks) == 2
    targets, _ = discovered(tmp_path, ALL, Found("web", {"lazarus.mode": "obsrve"}))
    assert targets["web"].mode == "observe"


def test_a_declaration_wins_over_a_rule(tmp_path):
    declared = {
        "mine": {"kind": "service", "docker": "web"},
        "shop": {"kind": "service", "docker": "shop/api"},
        "cache": {"kind": "service", "restart": ["true"]},
    }
    running = Found("web"), Found("shop-api-1", part_of="shop/api"), Found("cache")
    targets, remarks = discovered(tmp_path, ALL, *running, targets=declared)
    assert sorted(targets) == sorted(declared) and targets["cache"].docker is None
    assert remarks == ["cache is passed over, since another target is called cache"]


def test_compose_gives_dependencies_unless_they_go_round(tmp_path):
    web, db = Found("web", needs=("db", "unselected")), Found("db", image="library/postgres:17")
    targets, _ = discovered(tmp_path, ALL, web, db)
    assert targets["web"].depends_on == ["db"] and targets["db"].kind == "database"
    targets, _ = discovered(tmp_path, ALL, web, Found("db", needs=("web",)))
    assert targets["web"].depends_on == targets["db"].depends_on == []


@pytest.mark.parametrize(
    "rule, said",
    [
        ({"labels": {"a": "b"}}, "needs exactly one of systemd, docker"),
        ({"systemd": "*", "labels": {"a": "b"}}, "systemd has no labels"),
        ({"docker": {"hots": "x"}}, "discover.0.docker.hots: unknown key; did you mean host"),
        (ALL | {"target": {"watch": "often"}}, "discover.0.target.watch: 'often' is not a"),
        (ALL | {"target": {"restart": ["true"]}}, "is about one target"),
        (ALL | {"target": {"dependsOn": "db"}}, "db is no target"),
    ],
)
def test_a_mistake_in_a_rule_is_found_when_the_file_is_read(tmp_path, rule, said):
    with pytest.raises(ConfigError, match=said):
        settings_from(tmp_path, {"discover": [rule]})
