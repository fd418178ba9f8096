"""Many different errors from a component that has no target."""

from datetime import timedelta

import pytest

from lazarus_tasks.outage import approvals
from tests.unit.outage.site import service, wording_of


def flood(count=30, **fields):
    stray = {"component": "stray", "type": "memory_exhausted"}
    return [stray | fields | {"message": wording_of(n)} for n in range(count)]


@pytest.mark.parametrize(
    ("events", "pages"),
    [
        (flood(10), 10),
        (flood(), 10),
        (flood() + flood(), 10),
        (flood() + flood(component="other"), 20),
        (flood() + flood(1, type="service_down"), 11),
        (flood(environment="staging") + flood(1, environment="production"), 11),
        (flood(type="data_loss"), 30),
        (flood(severity="CRITICAL"), 30),
        (flood(context={"resolvedBySender": True}), 30),
        (flood(context={"resolvedBySender": "no"}), 10),
        (flood(severity="WARN", environment="quiet") + flood(1), 1),
    ],
)
@pytest.mark.parametrize("together", [True, False])
def test_only_the_first_errors_of_a_flood_page(make, events, pages, together):
    site = make({"web": service()})
    for batch in [events] if together else [[event] for event in events]:
        site.report(*batch)
    assert len(site.pages()) == pages
    assert sum(incident.count for incident in site.incidents()) == len(events)


def test_an_error_that_outlasts_its_flood_pages_after_all(make):
    site, events = make({"web": service()}), flood()
    site.report(*events)
    [last] = [each for each in site.incidents() if each.message == events[-1]["message"]]
    assert (last.status, "no page of its own" in last.timeline[-1].text) == ("NEW", True)
    site.keep_reporting(55, events[-1], every=5)
    assert len(site.pages()) == 10
    site.keep_reporting(10, events[-1], every=5)
    assert site.pages()[10].incident_id == last.id


def test_a_flood_of_blips_pages_as_soon_as_it_lasts(make):
    site, events = make({"web": service()}), flood(60, type="pool_exhausted")
    for second in range(15):
        site.report(*events[4 * second : 4 * second + 4])
        site.wait(1)
    assert len(site.pages()) == 10


def test_old_errors_that_go_on_do_not_keep_a_new_one_from_paging(make):
    site, (*old, new) = make({"web": service()}), flood(11)
    site.keep_reporting(120, *old, every=10)
    site.report(*old, new)
    assert len(site.pages()) == 11


def test_muted_errors_do_not_keep_a_new_one_from_paging(make):
    site, (*old, new) = make({"web": service()}), flood(11)
    site.report(*old)
    tomorrow = site.now + timedelta(days=1)
    for incident in site.incidents():
        site.engine.change(incident, lambda i, inputs: approvals.mute(i, "ann", tomorrow, inputs))
    site.wait(7200)
    before = len(site.pages())
    site.report(*old, new)
    assert len(site.pages()) == before + 1


def test_reminders_do_not_keep_a_new_error_from_paging(make):
    site, (*old, new) = make({"web": service()}), flood(11)
    site.report(*old)
    site.wait(905)
    assert {incident.reminders for incident in site.incidents()} == {1}
    before = len(site.pages())
    site.report(new)
    assert len(site.pages()) == before + 1
