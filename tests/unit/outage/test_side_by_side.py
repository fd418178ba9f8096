"""One trouble must not hide another, nor lend it a remedy."""

from dataclasses import replace
from datetime import timedelta

import pytest

from lazarus_tasks.model.batch import Batch
from lazarus_tasks.model.target import LatestProbe
from lazarus_tasks.outage import approvals, judge
from lazarus_tasks.recognition import insanity
from tests.support import settings_from
from tests.unit.outage.cases import DOWN, REFUSED, RELEASED, SHOP, deploy, timed_out
from tests.unit.outage.site import Site, service

RESTART = ("web", "restart")
STRANGE = {"message": "a strange thing"}
THIRD_PARTY = {"message": timed_out("pay.example.com", 443)}
RENEW = {"certificate_expired": [{"command": ["renew"], "safety": "MANUAL"}]}


@pytest.fixture
def make(tmp_path):
    def make(targets=None, **config):
        config = {"targets": targets or {"web": service()}, "defaults": 2, **config}
        return Site(settings_from(tmp_path, config))

    return make


def act(site, incident, rule, *arguments):
    site.engine.change(incident, lambda i, inputs: rule(i, *arguments, inputs))
    site.wait(0)


@pytest.mark.parametrize("then", ["hold", "critical"])
def test_a_third_party_that_hangs_never_restarts_the_reporter(make, then):
    site = make()
    if then == "hold":
        site.hold(20)
    site.keep_reporting(15, THIRD_PARTY)
    severity = "critical" if then == "critical" else "error"
    site.keep_reporting(60, THIRD_PARTY | {"severity": severity}, every=2)
    assert (site.applied, len(site.pages())) == ([], 1)


def test_a_person_may_still_ask_for_that_restart(make):
    site = make()
    site.keep_reporting(15, THIRD_PARTY)
    act(site, site.incidents()[0], approvals.retry, "ann")
    site.keep_reporting(40, THIRD_PARTY, every=2, until_remedy=True)
    assert site.applied == [RESTART]


@pytest.mark.parametrize("once_before", [None, "the same words", "other words"])
def test_a_critical_blip_that_lasts_is_healed(make, once_before):
    site, event = make(), {"type": "pool_exhausted", "severity": "critical"}
    if once_before:
        site.report(event | {"message": once_before})
        site.wait(600)
    site.keep_reporting(60, event | {"message": "the same words"}, every=2, until_remedy=True)
    assert (site.applied, len(site.pages())) == ([RESTART], bool(once_before))


def test_an_error_that_is_with_a_person_still_finds_a_dead_dependency(make):
    site = make(SHOP)
    site.report(REFUSED | {"severity": "critical"})
    site.wait(600)
    site.down.add("db")
    site.keep_reporting(4, REFUSED, until_remedy=True)
    assert (site.applied, len(site.pages())) == ([("db", "restart")], 1)


@pytest.mark.parametrize(
    ("standing", "later"),
    [("certificate_expired", 5), ("certificate_expired", 600), ("memory_exhausted", 600)],
)
def test_a_standing_question_about_a_dependency_hides_no_new_error(make, standing, later):
    rules = {"MEMORY_EXHAUSTED": "MANUAL"}
    site = make(SHOP | {"db": service(5432, ladders=RENEW)}, safetyRules=rules)
    site.report({"component": "db", "type": standing})
    site.wait(later)
    site.report({"type": "task_failure"})
    assert [page.data["target"] for page in site.pages()] == ["db", "web"]


@pytest.mark.parametrize("ending", ["rejected", "no restart"])
def test_a_person_who_has_a_lesser_trouble_hears_that_the_target_is_down(make, ending):
    web = service(ladders=RENEW)
    site = make({"web": web if ending == "rejected" else web | {"restart": None}})
    site.report({"type": "certificate_expired"})
    if ending == "rejected":
        site.decide("reject", "")
    else:
        site.outcomes["renew"] = ["failed"] * 3
        site.decide("approve")
    site.wait(60)
    act(site, site.incidents()[0], approvals.acknowledge, "ann")
    before = len(site.notices)
    site.down.add("web")
    for _ in range(3):
        site.probe()
        site.wait(10)
    [notice] = site.notices[before:]
    assert (notice.kind, RESTART in site.applied) == ("escalated", False)
    assert "down as well" in notice.body


@pytest.mark.parametrize("trouble", ["was full", "is held"])
def test_a_dependency_that_is_well_holds_up_no_restart(make, trouble):
    ladders = {"disk_full": [{"command": ["sweep"]}]}
    site = make(SHOP | {"db": service(5432, kind="database", ladders=ladders)})
    if trouble == "was full":
        site.keep_reporting(15, {"type": "connections_full"})
    else:
        site.hold(3000, "db")
        site.report({"component": "db", "type": "disk_full"})
    site.wait(300)
    site.down.add("web")
    site.probe()
    assert site.applied == [RESTART]


@pytest.mark.parametrize("event", [DOWN, REFUSED])
def test_a_dependency_that_is_only_observed_hides_no_outage(make, event):
    site = make(SHOP | {"db": service(5432, mode="observe")})
    site.down |= {"db", "web"}
    site.keep_reporting(40, event, every=2)
    assert (site.applied, len(site.pages())) == ([], 1)
    site.down.discard("db")
    site.wait(120)
    assert site.applied == [RESTART] * (event is DOWN)


def test_a_finding_about_a_dependant_does_not_stop_the_remedy_of_its_database(make):
    site = make(SHOP, safetyRules={"SERVICE_DOWN": "GUARDED"})
    site.down.add("db")
    site.report(REFUSED)
    [member] = site.incidents("web")
    site.engine.classify(Batch(findings=[insanity.finding("INS-001", member.key)]))
    site.wait(40)
    assert (site.applied, member.reason) == ([("db", "restart")], "insanity")


def test_a_hold_on_the_one_that_is_tried_passes_its_turn_on(make):
    names = [f"s{n}" for n in range(6)]
    site = make({name: service() for name in names}, safetyRules={"SERVICE_DOWN": "GUARDED"})
    site.down |= set(names)
    for name in names:
        site.probe(name, failingTogether=6)
    site.hold(3000, "s0")
    site.wait(300)
    assert site.down == {"s0"}


@pytest.mark.parametrize("kind", ["data_loss", "job_missed"])
def test_what_was_lost_during_a_hold_is_paged_after_it(make, kind):
    site = make()
    site.hold(300)
    site.report({"type": kind})
    site.wait(299)
    assert site.pages() == []
    site.wait(2)
    assert len(site.pages()) == 1


@pytest.mark.parametrize(("age", "asks"), [(0.01, False), (1, True)])
def test_a_target_whose_dependency_is_back_is_not_probed_without_a_break(make, age, asks):
    site = make(SHOP)
    site.down |= {"db", "web"}
    site.report(DOWN)
    site.wait(3)
    [lead], inputs = site.incidents("web"), site.engine.inputs()
    probe = LatestProbe(at=site.now - timedelta(seconds=age), down=True, evidence="")
    inputs = replace(inputs, latest_probe=lambda _: probe)
    judge.review(lead, inputs)
    assert (lead.waits_for, bool(inputs.wanted_probes)) == ("db", asks)


def released(make, targets=None):
    site = make(targets or {"web": RELEASED})
    for name in ("v1", "v2"):
        site.wait(100)
        for target in site.settings.targets:
            deploy(site, name, target=target)
    return site


@pytest.mark.parametrize(
    "event",
    [
        {"message": "BrokenPipeError: [Errno 32] Broken pipe"},
        {"message": "client prematurely closed connection while sending to client"},
        {"message": "ClientAbortException: java.io.IOException: Connection reset by peer"},
        {"message": "FATAL: connection to client lost", "severity": "critical"},
        {"message": "Exception in ASGI application", "stackTrace": "Traceback\nClientDisconnect"},
    ],
)
def test_clients_that_hang_up_page_nobody_and_blame_no_release(make, event):
    site = released(make)
    site.report(*[event] * (site.settings.ingestion.max_occurrences + 1))
    site.keep_reporting(90, *[event] * 5, every=5)
    site.report(STRANGE)
    site.wait(60)
    assert (site.applied, site.kinds()) == ([], [])


def test_old_errors_that_closed_with_a_deploys_outage_do_not_blame_the_release(make):
    site = make({"web": RELEASED})
    deploy(site, "v1")
    site.keep_reporting(40, STRANGE, every=8)
    deploy(site, "v2")
    for _ in range(2):
        site.down.add("web")
        site.probe()
        site.keep_reporting(80, STRANGE, every=8)
    assert site.applied == [RESTART] * 2


def test_three_errors_in_an_hour_do_not_blame_the_release(make):
    site = released(make)
    site.keep_reporting(3600, STRANGE, every=1200)
    assert site.applied == []


def test_a_disk_that_stays_full_does_not_blame_the_release(make):
    ladders = {"disk_full": [{"command": ["sweep"], "attempts": 1}]}
    site = released(make, {"web": RELEASED | {"ladders": ladders}})
    site.outcomes["sweep"] = ["failed"]
    site.report({"type": "disk_full"})
    site.wait(200)
    assert (site.applied, len(site.pages())) == ([("web", "sweep")], 1)


@pytest.mark.parametrize("decision", ["reject", "delay"])
def test_a_decision_about_a_rollback_binds_all_that_share_the_release(make, decision):
    site = released(make, {"web": RELEASED, "twin": RELEASED})
    site.keep_reporting(15, STRANGE, every=3)
    site.decide(decision, "" if decision == "reject" else site.now + timedelta(hours=1))
    site.down.add("twin")
    site.incurable.add("twin")
    site.probe("twin")
    site.wait(200)
    assert {name for _, name in site.applied} == {"restart"}


@pytest.mark.parametrize(
    ("defaults", "probed", "restarts"), [(1, False, 0), (1, True, 1), (2, False, 1)]
)
def test_a_crash_that_was_logged_at_a_low_level_needs_consent(make, defaults, probed, restarts):
    site = make(defaults=defaults)
    site.down.add("web")
    site.report(DOWN | {"context": {"raisedFrom": "INFO"}})
    if probed:
        site.probe()
    site.wait(60)
    assert (len(site.applied), len(site.waiting())) == (restarts, 1 - restarts)


def test_errors_that_stop_when_a_deploy_is_over_do_not_roll_it_back(make):
    site = released(make)
    site.keep_reporting(14, STRANGE, every=2)
    assert len(site.waiting()) == 1
    site.wait(100)
    assert (site.applied, site.statuses(), site.pages()) == ([], {"RESOLVED"}, [])


@pytest.mark.parametrize("watched", [False, True])
@pytest.mark.parametrize("stays_up", [False, True])
def test_a_release_that_was_only_slow_to_start_is_not_rolled_back(make, watched, stays_up):
    site = make({"web": RELEASED | {"readyWithin": "10s"}})
    deploy(site, "v1")
    site.wait(100)
    deploy(site, "v2", well=False)
    site.down.add("web")
    site.probe()
    site.wait(20)
    assert [action.type for action in site.waiting()] == ["ROLL_BACK_RELEASE"]
    site.down.clear()
    if watched:
        site.probe()
    site.wait(25)
    if not stays_up:
        site.down.add("web")
        site.probe()
    site.wait(100)
    assert [name.split()[0] for _, name in site.applied] == ["rollback"] * (not stays_up)
    assert (site.statuses(), site.pages()) == ({"RESOLVED"}, [])


@pytest.mark.parametrize(("later", "notices"), [(3, 1), (400, 2)])
def test_a_standing_question_hides_no_death_that_needs_approval_too(make, later, notices):
    site = make({"web": service(ladders=RENEW)}, safetyRules={"SERVICE_DOWN": "MANUAL"})
    site.report({"type": "certificate_expired"})
    site.wait(later)
    site.down.add("web")
    site.probe()
    site.wait(10)
    assert (len(site.notices), len(site.pages())) == (notices, 1)


def test_an_alert_that_never_ends_hides_no_other_that_fires_again(make):
    site = make()
    alert = {"severity": "critical", "context": {"resolvedBySender": True}}
    site.report(alert | {"fingerprint": "always"})
    for day in range(1, 9):
        site.report(*[alert | {"fingerprint": "daily"}] * 2)
        site.report(alert | {"fingerprint": "daily"})
        site.wait(1)
        site.signal("web", site.incidents()[1].hint)
        site.wait(60)
        assert site.kinds() == ["escalated"] * (1 + day)


def test_a_rejection_does_not_lift_a_delay(make):
    site = make(safetyRules={"SERVICE_DOWN": "GUARDED"})
    site.down.add("web")
    site.probe()
    site.decide("delay", site.now + timedelta(seconds=600))
    site.decide("reject", "")
    for change in (site.down.discard, site.down.add):
        change("web")
        site.probe()
        site.wait(290)
    assert site.applied == []
    site.wait(30)
    assert site.applied == [RESTART]
