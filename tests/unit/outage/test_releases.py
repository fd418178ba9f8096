"""Which errors a release is blamed for, and how far it is rolled back."""

import pytest

from tests.unit.outage.cases import RELEASED, deploy, wordings
from tests.unit.outage.site import service


@pytest.mark.parametrize(
    ("history", "rollbacks"),
    [
        ([("v1", True), ("v2", True)], 1),
        ([("v1", True)], 0),
        ([("v1", True), ("v2", False), ("v3", True)], 0),
        ([("v1", True), ("v2", True), ("v1", True)], 0),
    ],
)
def test_errors_that_began_with_a_release_go_one_step_back(make, history, rollbacks):
    site = make({"web": RELEASED}, defaults=2)
    for name, well in history:
        site.wait(100)
        deploy(site, name, well)
    site.keep_reporting(50, *wordings(2, "unknown"), until_remedy=True)
    assert len(site.applied) == rollbacks
    if rollbacks:
        assert site.incidents()[0].remedy.parameters == {"release": "v1", "from": "v2"}
        assert (site.statuses(), site.pages()) == ({"RESOLVED"}, [])


def test_an_error_that_the_older_release_had_too_is_not_rolled_back(make):
    site = make({"web": RELEASED}, defaults=2)
    deploy(site, "v1")
    site.keep_reporting(5, {"message": "an old friend"})
    deploy(site, "v2")
    site.keep_reporting(50, {"message": "an old friend"})
    assert site.applied == []


def test_a_release_that_never_starts_is_rolled_back_and_not_restarted(make):
    site = make({"web": RELEASED}, defaults=2)
    deploy(site, "v1")
    site.wait(100)
    deploy(site, "v2", well=False)
    site.down.add("web")
    site.probe()
    site.wait(100)
    assert [name.split()[0] for _, name in site.applied] == ["rollback"]


def test_a_release_that_was_caught_starting_is_well_at_its_next_probe(make):
    site = make({"web": RELEASED, "proxy": service(80, dependsOn=["web"])}, defaults=2)
    deploy(site, "v1")
    site.wait(100)
    deploy(site, "v2", well=False)
    site.down.add("web")
    site.report({"component": "proxy", "type": "network_partition"})
    site.wait(3)
    site.down.clear()
    site.wait(8)
    assert (site.statuses(), site.applied, site.pages()) == ({"RESOLVED"}, [], [])


def test_visitors_who_hang_up_are_no_fault_of_a_release(make):
    site = make({"web": RELEASED}, defaults=2)
    for name in ("v1", "v2"):
        site.wait(100)
        deploy(site, name)
    site.keep_reporting(30, {"message": "django.http.request.UnreadablePostError: timeout"})
    assert (site.applied, site.pages()) == ([], [])


def test_the_page_names_a_release_that_cannot_be_rolled_back(make):
    site = make({"web": service(release={"current": ["current"]})}, defaults=2)
    deploy(site, "v1")
    site.wait(100)
    deploy(site, "v2")
    site.keep_reporting(100, {"message": "a new error"})
    [page] = site.pages()
    assert "the release v2" in page.body
