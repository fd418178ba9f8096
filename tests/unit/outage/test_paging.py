"""When an outage pages, and when it stays one page."""

import pytest

from tests.support import T0
from tests.unit.outage.cases import DOWN, SHOP, wordings
from tests.unit.outage.site import service


@pytest.mark.parametrize("level", ["AUTO", "GUARDED", "MANUAL"])
def test_a_flapping_target_is_one_outage(make, level):
    site = make(level=level)
    for _ in range(50):
        for change in (site.down.add, site.down.discard):
            change("web")
            for _ in range(3):
                site.probe()
                site.wait(2)
    assert "all_clear" not in site.kinds()
    site.wait(1000)
    kinds = site.kinds()
    assert (len(site.outages()), kinds.count("demoted") <= 1, kinds.count("guarded") <= 3) == (
        1,
        True,
        True,
    )
    assert len(site.pages()) == kinds.count("all_clear") == (level != "GUARDED")


def test_an_answer_to_the_first_page_counts_after_a_flap(make):
    site = make(level="MANUAL")
    site.down.add("web")
    site.probe()
    [first] = site.waiting()
    for change in (site.down.discard, site.down.add):
        site.wait(6)
        change("web")
        site.probe()
    assert site.decide("approve", action=first).id != first.id
    assert len(site.applied) == 1


@pytest.mark.parametrize("kind", ["service_down", "permission_denied"])
@pytest.mark.parametrize("stays", [False, True])
def test_a_held_target_pages_only_if_its_fault_outlasts_the_hold(make, kind, stays):
    site = make(level="MANUAL")
    site.hold(300)
    site.down.add("web")
    site.keep_reporting(100, {"type": kind}, every=10)
    if not stays:
        site.down.clear()
    site.keep_reporting(190, *[{"type": kind}] * stays, every=10)
    assert site.pages() == []
    site.wait(100)
    assert len(site.pages()) == stays


@pytest.mark.parametrize(("seconds", "every", "pages"), [(50, 1, 0), (600, 10, 0), (600, 1, 1)])
def test_an_unknown_error_pages_once_if_it_lasts(make, seconds, every, pages):
    site = make(defaults=2)
    site.keep_reporting(seconds, *wordings(1 if every > 1 else 3, "unknown"), every=every)
    assert (len(site.pages()), site.applied) == (pages, [])
    assert [(a.type, a.safety) for a in site.waiting()] == [("RESTART_SERVICE", "MANUAL")] * pages


@pytest.mark.parametrize(("defaults", "retries"), [(1, False), (2, True)])
def test_a_page_says_whether_lazarus_will_try_again(make, defaults, retries):
    site = make(level="AUTO", defaults=defaults)
    site.down.add("web")
    site.incurable.add("web")
    site.report(DOWN)
    site.wait(200)
    [page] = site.pages()
    assert ("tries again at" in page.body, "does no more" in page.body) == (retries, not retries)


def test_an_alert_is_open_until_its_sender_resolves_it(make):
    site = make()
    alert = {"severity": "critical", "fingerprint": "a", "context": {"resolvedBySender": True}}
    site.report(alert)
    site.wait(5 * 3600)
    assert (site.statuses(), "all_clear" in site.kinds()) == ({"ESCALATED"}, False)
    site.signal("web", site.incidents()[0].hint)
    site.wait(30)
    assert (site.statuses(), site.kinds()[-1], len(site.pages())) == ({"RESOLVED"}, "all_clear", 1)


def stay_down(site, seconds):
    site.down.add("web")
    for _ in range(seconds // 5):
        site.probe()
        site.wait(5)


@pytest.mark.parametrize(("paged", "digests"), [(False, 1), (True, 0)])
def test_a_surge_is_not_announced_to_someone_who_was_paged_for_it(make, paged, digests):
    site = make()
    error = {"component": "stray", "severity": "CRITICAL" if paged else "ERROR"}
    site.keep_reporting(900, error, every=60)
    site.keep_reporting(50, error)
    [incident] = site.incidents()
    assert [entry.kind for entry in incident.timeline].count("surge") == 1
    assert [notice.kind for notice in site.notices].count("digest") == digests


def test_a_probe_that_keeps_failing_is_no_surge(make):
    site = make(level="MANUAL")
    site.down.add("web")
    site.probe()
    site.wait(900)
    stay_down(site, 300)
    assert "surge" not in {entry.kind for each in site.incidents() for entry in each.timeline}


def test_only_a_page_with_no_news_is_titled_a_reminder(make):
    site = make(level="MANUAL")
    stay_down(site, 1000)
    site.incurable.add("web")
    site.decide("approve")
    site.wait(60)
    titles = [notice.title.split()[0] for notice in site.notices]
    assert titles == ["Approve", "Reminder.", "Update."]


def test_a_page_counts_reports_since_the_first_of_them(make):
    site = make()
    site.keep_reporting(45, {"message": "no handle is free"})
    assert site.incidents()[0].timeline[-1].text.endswith("If it keeps coming, a person is told")
    site.keep_reporting(20, {"message": "the ledger is odd"})
    [page] = site.pages()
    assert f"64 reports since {T0:%Y-%m-%d %H:%M:%S} UTC" in page.body


@pytest.mark.parametrize(("targets", "advised"), [({"web": service()}, True), (SHOP, False)])
def test_a_page_about_something_out_of_reach_says_how_to_declare_it(make, targets, advised):
    site = make(targets)
    site.keep_reporting(70, {"message": "connect ECONNREFUSED 10.9.9.9:81"})
    [page] = site.pages()
    assert ("list it in `dependsOn`" in page.body) is advised
