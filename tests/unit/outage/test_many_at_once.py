"""Many targets or tasks that fail together."""

import pytest

from tests.unit.outage.cases import DOWN
from tests.unit.outage.site import service


@pytest.mark.parametrize("curable", [False, True])
def test_of_sixty_that_fail_together_one_is_tried_first(make, curable):
    names = [f"s{n}" for n in range(60)]
    site = make({name: service() for name in (*names, "web")})
    site.down |= set(names)
    site.incurable |= set() if curable else set(names)
    for name in names:
        site.probe(name, failingTogether=60)
    assert len(site.applied) == 1
    site.wait(20)
    assert (len(site.applied), len(site.pages()), len(site.outages())) == (
        (60, 0, 1) if curable else (1, 1, 1)
    )
    site.down.add("web")
    site.probe()
    assert site.applied[-1] == ("web", "restart")
    site.down.clear()
    for name in names:
        site.probe(name)
    site.wait(60)
    assert (site.statuses(), site.kinds().count("all_clear")) == ({"RESOLVED"}, not curable)


def test_a_failed_try_on_one_kind_of_target_holds_back_no_other_kind(make):
    names = [f"a{n}" for n in range(5)]
    agent = service(kind="agent", ladders={"agent_crash": [{"command": ["revive"]}]})
    site = make({"web": service()} | dict.fromkeys(names, agent))
    site.down |= {*names, "web"}
    site.incurable |= set(names)
    site.report(*({"component": name, "type": "agent_crash"} for name in names[:2]))
    site.probe(failingTogether=6)
    assert ("web", "restart") in site.applied


def test_false_alarms_about_many_targets_do_not_hold_back_one_that_is_down(make):
    names = [f"web-{n}" for n in range(20)]
    site = make({name: service(n + 1) for n, name in enumerate([*names, "shop"])})
    alarms = [DOWN | {"component": name} for name in names]
    site.down.update(names)
    site.keep_reporting(4, *alarms)
    site.wait(40)
    site.applied.clear()
    site.keep_reporting(1, *alarms)
    site.down.add("shop")
    site.report(DOWN | {"component": "shop"})
    site.keep_reporting(60, *alarms, until_remedy=True)
    assert site.applied == [("shop", "restart")]


def test_a_hundred_tasks_that_fail_together_share_one_unit_of_budget_and_one_page(make):
    ladder = {"model_rate_limit": [{"command": ["retry"], "attempts": 1}]}
    site = make({"web": {"kind": "agent", "ladders": ladder}})
    site.outcomes["retry"] = ["verified"] * 90 + ["failed"] * 4
    site.report(*({"type": "model_rate_limit", "context": {"taskId": n}} for n in range(100)))
    site.wait(600)
    assert (len(site.applied), len(site.outages()), len(site.pages())) == (100, 1, 1)
