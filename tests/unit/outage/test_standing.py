"""The word for how an outage stands, and the grounds on which its culprit is named."""

import pytest

from lazarus_tasks.model.enums import ActionStatus
from lazarus_tasks.model.outage import Obstacle
from lazarus_tasks.outage import grounds, standing
from tests.unit.outage.cases import DOWN, REFUSED, RELEASED, SHOP, deploy, wordings
from tests.unit.outage.site import service


def leads(site):
    return [incident for incident in site.incidents() if not incident.lead_id]


def stands(site):
    how = standing.of(standing.Brief.of(leads(site)[0]), site.engine.inputs())
    return how.label, how.turn


def verdict(site, others=()):
    lead = next(each for each in leads(site) if each.id == each.outage_id)
    found = grounds.verdict(lead, others, site.engine.inputs())
    return found.culprit, " ".join(found.grounds)


@pytest.mark.parametrize(
    ("level", "config", "held", "wanted"),
    [
        ("AUTO", {}, False, ("Healing", "healing")),
        ("AUTO", {}, True, ("On hold", "held")),
        ("AUTO", {"mode": "observe"}, False, ("Observed only", "held")),
        ("GUARDED", {}, False, ("Counting down", "decide")),
        ("MANUAL", {}, False, ("Needs approval", "decide")),
        ("MANUAL", {}, True, ("On hold", "held")),
        ("EMERGENCY", {}, True, ("Emergency", "take_over")),
    ],
)
def test_how_a_new_outage_stands(make, level, config, held, wanted):
    site = make(level=level, **config)
    site.down.add("web")
    if held:
        site.hold(60)
    site.report(DOWN)
    assert stands(site) == wanted


def test_a_hold_shows_before_the_remedy_has_met_it_and_not_after_it_has_ended(make):
    site = make(level="GUARDED")
    site.down.add("web")
    site.report(DOWN)
    site.hold(3600)
    assert stands(site)[0] == "On hold"
    site.wait(40)
    site.engine.target_state("web").holds.clear()
    assert leads(site)[0].live_remedy.obstacle == "hold" and stands(site)[0] == "Healing"


# These three are read from the target's state, which the test above shows.
@pytest.mark.parametrize("obstacle", sorted(set(Obstacle) - {"pause", "halt", "hold"}))
def test_a_remedy_that_waits_is_never_shown_as_healing(make, obstacle):
    site = make(level="AUTO")
    site.down.add("web")
    site.report(DOWN)
    brief = standing.Brief.of(leads(site)[0])
    brief.live_steps[0].status, brief.live_steps[0].obstacle = ActionStatus.PENDING, obstacle
    assert standing.of(brief, site.engine.inputs()).label in ("Blocked", "Delayed", "Waiting")


def test_a_dependency_that_is_down_is_the_culprit(make):
    site = make(SHOP)
    site.down.add("db")
    site.report(REFUSED)
    culprit, why = verdict(site, ["web", "shop-front"])
    assert culprit == "db" and "found to be down" in why
    assert "web depends on it" in why and "Errors from shop-front" in why


def test_nobody_is_blamed_when_many_fail_together(make):
    names = [f"web-{n}" for n in range(60)]
    site = make({name: service(n + 1) for n, name in enumerate(names)})
    site.down.update(names)
    site.report(*(DOWN | {"component": name} for name in names))
    culprit, why = verdict(site)
    assert culprit is None and why.startswith("60 targets failed together")


def test_an_unknown_error_names_no_culprit(make):
    site = make()
    site.report({"message": "something odd", "severity": "CRITICAL"})
    site.wait(60)
    assert verdict(site) == (None, "web reports an error that no signature recognises.")


def test_a_release_that_was_rolled_back_is_still_the_one_named(make):
    site = make({"web": RELEASED}, defaults=2)
    for name in ("v1", "v2"):
        site.wait(100)
        deploy(site, name)
    site.keep_reporting(50, *wordings(1, "unknown"), until_remedy=True)
    deploy(site, "v1")
    release = grounds.release_of(leads(site)[0], site.engine.inputs())
    assert [release[key] for key in ("name", "before", "now", "blamed")] == ["v2", "v1", "v1", True]
    assert "began with the release v2" in verdict(site)[1]
