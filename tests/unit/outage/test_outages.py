"""Many messages, one outage: one remedy, one decision and one page."""

from datetime import timedelta

import pytest

from lazarus_tasks.model.batch import Batch
from lazarus_tasks.model.enums import Safety
from lazarus_tasks.outage import culprit, rollbacks
from lazarus_tasks.outage.evidence import PROBE_HINT
from lazarus_tasks.recognition import insanity
from lazarus_tasks.sources.fold import Fold
from tests.support import T0
from tests.unit.outage.cases import DOWN, REFUSED, SHOP, timed_out, wordings
from tests.unit.outage.site import service

DRAINED = {
    "do": [{"command": ["drain"], "undo": ["undrain"]}, "RESTART_SERVICE"],
    "finally": [{"command": ["announce"]}],
    "attempts": 1,
}


@pytest.mark.parametrize("apart", [0, 2, 7])
def test_five_wordings_of_one_fault_get_one_restart(make, apart):
    site = make()
    for event in wordings(5, "memory_exhausted"):
        site.report(event)
        site.wait(apart)
    site.wait(600)
    assert (site.applied, site.pages()) == ([("web", "restart")], [])
    assert (len(site.incidents()), len(site.outages()), site.statuses()) == (5, 1, {"RESOLVED"})


def test_five_hundred_wordings_are_one_decision(make):
    site = make(level="MANUAL")
    site.down.add("web")
    site.report(*wordings(500))
    assert (len(site.waiting()), len(site.pages())) == (1, 1)
    site.decide("approve")
    site.wait(60)
    assert (len(site.applied), site.statuses()) == (1, {"RESOLVED"})
    assert site.kinds() == ["approval_required", "healed", "all_clear"]


def test_a_question_does_not_hold_up_the_restart_of_a_dead_service(make):
    site = make(safetyRules={"MEMORY_EXHAUSTED": "MANUAL"})
    site.report({"type": "memory_exhausted"})
    site.down.add("web")
    site.probe()
    site.wait(5)
    assert (len(site.applied), site.waiting(), site.statuses()) == (1, [], {"RESOLVED"})


def test_a_symptom_that_the_rung_did_not_treat_chooses_the_next(make):
    site = make({"web": service(ladders={"disk_full": [{"command": ["sweep"]}]})})
    site.down.add("web")
    site.report(DOWN, {"type": "disk_full"})
    site.wait(60)
    assert ([name for _, name in site.applied], site.statuses()) == (
        ["restart", "sweep"],
        {"RESOLVED"},
    )


@pytest.mark.parametrize(
    ("outcomes", "ran", "status"),
    [
        ({}, "drain, restart, announce", "RESOLVED"),
        ({"restart": ["failed"]}, "drain, restart, undo drain, announce", "ESCALATED"),
        ({"restart": ["unknown"]}, "drain, restart, undo drain, announce", "ESCALATED"),
        ({"drain": ["unknown"]}, "drain, undo drain, announce", "ESCALATED"),
        ({"drain": ["failed"]}, "drain, announce", "ESCALATED"),
        ({"announce": ["failed"]}, "drain, restart, announce", "ESCALATED"),
    ],
)
def test_a_rung_is_undone_in_reverse_and_always_ends_with_finally(make, outcomes, ran, status):
    rung = DRAINED | {"do": [DRAINED["do"][0] | {"name": "drain"}, "RESTART_SERVICE"]}
    site = make({"web": service(ladders={"service_down": [rung]})})
    site.down.add("web")
    site.outcomes.update(outcomes)
    site.report(DOWN)
    site.wait(4.5)
    assert ", ".join(name for _, name in site.applied) == ran
    assert (site.statuses(), len(site.pages())) == ({status}, status == "ESCALATED")


def test_a_hold_in_the_middle_of_a_rung_leaves_nothing_drained(make):
    site = make({"web": service(ladders={"service_down": [DRAINED]})})
    site.down.add("web")
    site.report(DOWN)
    site.hold(100)
    site.wait(50)
    assert [name for _, name in site.applied] == ["drain", "undo RUN_COMMAND", "announce"]
    site.wait(100)
    assert [name for _, name in site.applied[3:]] == ["drain", "restart", "announce"]


@pytest.mark.parametrize("first", [REFUSED, DOWN, {"message": "a strange thing"}])
def test_a_database_outage_is_one_heal_and_no_page(make, first):
    site = make(SHOP)
    site.down |= {"db", "web"}
    site.report(first)
    site.report(REFUSED, DOWN, *wordings(3, "unknown"), {"type": "task_failure"})
    site.wait(1.5)
    site.down.discard("web")
    site.wait(600)
    assert (site.applied, site.pages()) == ([("db", "restart")], [])
    assert (site.statuses(), site.outages()) == ({"RESOLVED"}, {site.incidents("db")[0].id})


def test_a_database_that_stays_down_is_one_page(make):
    site = make(SHOP)
    site.down |= {"db", "web"}
    site.incurable.add("db")
    site.keep_reporting(200, REFUSED, DOWN, {"message": "a strange thing"})
    assert ({name for name, _ in site.applied}, [p.data["target"] for p in site.pages()]) == (
        {"db"},
        ["db"],
    )


@pytest.mark.parametrize(
    ("event", "seconds", "applied", "pages"),
    [
        (REFUSED, 8, [], 0),
        (REFUSED, 90, [("web", "restart")], 0),
        (REFUSED | {"message": "connect to pay.example.com:443: refused"}, 90, [], 1),
        ({"type": "pool_exhausted"}, 8, [], 0),
        ({"type": "pool_exhausted"}, 20, [], 0),
        ({"type": "pool_exhausted"}, 90, [("web", "restart")], 0),
        (
            {"message": timed_out("127.0.0.1", 9000)},
            90,
            [("api", "restart")],
            0,
        ),
        (
            {"message": timed_out("127.0.0.1", 5432)},
            90,
            [],
            1,
        ),
        (
            {"message": timed_out("pay.example.com", 443)},
            90,
            [],
            1,
        ),
    ],
)
def test_whose_fault_it_is_when_every_probe_passes(make, event, seconds, applied, pages):
    site = make(SHOP | {"db": service(5432, kind="database"), "api": service(9000)}, defaults=2)
    site.keep_reporting(seconds, event, until_remedy=True)
    site.wait(300)
    assert (site.applied, len(site.pages())) == (applied, pages)


@pytest.mark.parametrize("event", [REFUSED, {"type": "pool_exhausted"}])
def test_an_upgrade_restarts_nothing_behind_a_green_probe_unasked(make, event):
    site = make(SHOP)
    site.keep_reporting(120, event)
    assert (site.applied, [action.safety for action in site.waiting()]) == ([], ["MANUAL"])


def test_a_remedy_that_did_not_stop_an_error_is_not_tried_on_it_again(make):
    site = make(defaults=2)
    site.keep_reporting(900, {"type": "pool_exhausted"})
    assert (len(site.applied), len(site.pages()), site.statuses()) == (1, 1, {"ESCALATED"})


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('connection to server at "localhost" (127.0.0.1), port 5432 failed', ["db"]),
        ("connect ECONNREFUSED 127.0.0.1:5432", ["db"]),
        ("dial tcp [::1]:5432: connect: connection refused", ["db"]),
        ('timed out, upstream: "http://127.0.0.1:8000/a", host: "localhost:5432"', ["web"]),
        ("POST https://pay.example.com/charge failed", ["?"]),
        ("at 12:30:45 in app.py:5432, it broke", []),
    ],
)
def test_the_targets_that_an_error_names(make, text, named):
    assert culprit.named_in(text, make(SHOP).settings) == named


@pytest.mark.parametrize("lasts", [None, "0s", "20s"])
@pytest.mark.parametrize(
    "kind", ["bad_state", "pool_exhausted", "resource_exhausted", "service_hung"]
)
def test_an_error_that_a_restart_ends_gets_one_if_it_lasts(make, kind, lasts):
    site = make(defaults=2, errorTypes={kind: {"lasts": lasts}} if lasts else {})
    site.keep_reporting(90, {"type": kind}, until_remedy=True)
    assert (len(site.applied), site.pages()) == (1, [])


def test_one_that_failed_with_its_dependency_is_its_own_outage_when_it_fails_alone(make):
    site = make(SHOP, level="MANUAL")
    site.down.update(("db", "web"))
    site.report(DOWN)
    assert len(site.outages()) == 1
    site.down.clear()
    site.signal("db", PROBE_HINT, probed=True)
    site.wait(8)
    [web] = site.incidents("web")
    assert not web.is_open and web.outage_id != web.id
    site.down.add("web")
    site.report(DOWN)
    site.wait(3)
    [web] = site.incidents("web")
    assert web.is_open and web.outage_id == web.id


def test_a_burst_on_top_of_steady_errors_is_a_blip(make):
    site = make(defaults=2)
    for number in range(100):
        site.report(*[{"type": "pool_exhausted"}] * (200 if number == 80 else 1))
        site.wait(15 if number < 60 else 6)
    assert (site.applied, site.kinds()) == ([], [])


@pytest.mark.parametrize("recovers", [False, True])
def test_a_delay_holds_for_every_wording(make, recovers):
    site = make(level="GUARDED")
    site.down.add("web")
    site.report(DOWN)
    site.decide("delay", T0 + timedelta(hours=2))
    if recovers:
        site.down.clear()
        site.probe()
        site.wait(600)
        site.down.add("web")
    site.report(*wordings(2), {"type": "memory_exhausted"})
    site.engine.run_until(T0 + timedelta(seconds=7199))
    assert site.applied == []
    site.wait(2)
    assert len(site.applied) == 1


def test_a_modified_plan_keeps_the_delay_and_no_wording_brings_the_old_one_back(make):
    site = make(
        {"web": service(ladders={"service_down": ["RESTART_SERVICE", {"command": ["other"]}]})},
        "GUARDED",
    )
    site.down.add("web")
    site.report(DOWN)
    site.decide("delay", T0 + timedelta(minutes=10))
    site.decide("modify", "2", {})
    site.report(*wordings(2), {"type": "memory_exhausted"})
    site.wait(599)
    assert site.applied == []
    site.wait(3000)
    assert site.applied == [("web", "other")]


def test_a_probe_from_before_a_persons_rollback_does_not_lift_it(make):
    site = make()
    site.down.add("web")
    site.probe()
    site.wait(2)
    looked_at = site.now
    site.wait(1)

    def roll_back(incident, inputs):
        done = {"approved_by": "ann", "safety": Safety.MANUAL}
        rollbacks.finish(incident, incident.remedy.model_copy(update=done), True, "", inputs)

    site.engine.change(site.incidents()[0], roll_back)
    site.down.add("web")
    site.signal("web", PROBE_HINT, probed=True, at=looked_at)
    assert site.incidents()[0].reason == "rolled_back"
    site.down.clear()
    site.wait(1)
    site.probe()
    assert site.statuses() == {"RESOLVED"}


@pytest.mark.parametrize("swapped", [False, True])
def test_the_order_of_batches_does_not_matter(make, swapped):
    site = make(level="GUARDED")
    groups = []
    for severity in ("critical", "error"):
        fold = Fold(site.intake)
        raw = DOWN | {"component": "web", "message": "down", "severity": severity}
        fold.add(site.intake.understand(raw, T0), T0)
        site.engine.detect(Batch(groups=(new := fold.groups())))
        groups += new
    groups[0].findings = [insanity.finding("INS-001", groups[0].key)]
    site.down.add("web")
    for group in reversed(groups) if swapped else groups:
        site.engine.receive(group)
    site.wait(60)
    [incident] = site.incidents()
    assert (incident.count, incident.severity, incident.findings) == (2, "CRITICAL", ["INS-001"])
    assert (incident.status, site.applied) == ("ESCALATED", [])


def test_a_day_of_errors_with_a_probe_that_fails_now_and_then_is_bounded(make):
    site = make()
    for step in range(4320):
        (site.down.add if step % 20 == 0 else site.down.discard)("web")
        site.report(DOWN)
        site.wait(20)
    assert 1 <= len(site.pages()) <= 3
    assert site.kinds().count("escalated") <= 13
    assert max(len(incident.model_dump_json()) for incident in site.incidents()) < 80_000


@pytest.mark.parametrize(("defaults", "restarts"), [(1, 3), (2, 4)])
def test_a_start_is_tried_again_once_its_obstacle_may_have_gone(make, defaults, restarts):
    site = make(defaults=defaults)
    site.down.add("web")
    site.incurable.add("web")
    site.report(DOWN)
    site.wait(100)
    site.incurable.clear()
    site.wait(600)
    assert (len(site.applied), len(site.pages())) == (restarts, 1)


@pytest.mark.parametrize(("goes_on", "restarts"), [(5, 0), (60, 1)])
def test_errors_count_from_when_a_slow_dependency_has_started(make, goes_on, restarts):
    site = make(SHOP, defaults=2, decision={"autoApproveTimeout": "1s"})
    site.starting.add("db")
    site.keep_reporting(8, REFUSED)
    site.starting.clear()
    site.keep_reporting(goes_on, REFUSED, until_remedy=True)
    site.wait(60)
    assert (len(site.applied), site.pages()) == (restarts, [])


def test_a_heal_proves_nothing_about_an_unknown_error_that_came_with_it(make):
    site, bug = make(), {"component": "web", "message": "KeyError: 'sku'"}
    site.down.add("web")
    site.report(*wordings(2), bug)
    site.wait(60)
    assert [each.resolution for each in site.incidents()] == ["verified", "verified", "unverified"]
    site.report(bug)
    assert site.incidents()[-1].is_open
