"""Reports that come after a heal: a relapse, or only late."""

from datetime import timedelta

import pytest

from lazarus_tasks.outage import (
    timers,
)
from tests.support import T0
from tests.unit.outage.desk import Desk


@pytest.mark.parametrize(
    ("arrives", "occurred", "present", "findings", "generation"),
    [
        (5, -1, None, [], 0),  # in flight: it happened before the heal
        (5, None, False, [], 0),  # no time, and the check finds nothing
        (5, 4, False, [], 0),
        (5, None, True, ["INS-002"], 0),
        (5, 4, None, ["INS-002"], 0),  # no probe, but it surely happened after the heal
        (5, None, None, [], 0),
        (29, None, None, ["INS-002"], 0),
        (30, None, None, [], 1),
    ],
)
def test_what_is_a_relapse(tmp_path, arrives, occurred, present, findings, generation):
    desk = Desk(tmp_path)
    desk.report()
    desk.attempt("verified")
    desk.wait(arrives)
    desk.report(occurredAt=None if occurred is None else T0 + timedelta(seconds=occurred))
    if desk.incident.recheck_at:
        desk.recheck(present)
    assert (desk.incident.findings, desk.incident.generation) == (findings, generation)


@pytest.mark.parametrize("slow", [0, 50])
@pytest.mark.parametrize(("occurred", "generation"), [(0, 0), (35, 1)])
def test_an_error_from_before_the_heal_is_stale_however_late(tmp_path, slow, occurred, generation):
    desk, clock = Desk(tmp_path), T0 - timedelta(seconds=slow)
    desk.report(occurredAt=clock)
    desk.wait(1)
    desk.attempt("verified")
    desk.wait(40)
    desk.report(occurredAt=clock + timedelta(seconds=occurred))
    assert (desk.incident.generation, desk.incident.is_open) == (generation, bool(generation))


@pytest.mark.parametrize("hours", [-5, 5])
@pytest.mark.parametrize("present", [True, False])
def test_with_a_senders_clock_hours_off_the_check_decides(tmp_path, hours, present):
    desk, off = Desk(tmp_path), timedelta(hours=hours)
    desk.report(occurredAt=desk.now + off)
    desk.attempt("verified")
    desk.wait(5)
    assert desk.report(occurredAt=desk.now + off).recheck_at
    desk.recheck(present)
    assert desk.incident.is_open is present


@pytest.mark.parametrize(
    ("apart", "status"), [(1, "RESOLVED"), (6, "ESCALATED"), (60, "ESCALATED"), (600, "RESOLVED")]
)
def test_errors_that_go_on_while_the_probe_is_green(tmp_path, apart, status):
    desk = Desk(tmp_path)
    for _ in range(3):
        desk.wait(apart)
        if desk.report().recheck_at:
            desk.recheck(present=False)
        else:
            desk.attempt("not_needed")
    assert desk.incident.status == status
    if status == "ESCALATED":
        desk.recheck(present=False)
        assert "stays green" in desk.incident.timeline[-1].text


@pytest.mark.parametrize(("arrives", "findings"), [(15, ["INS-002"]), (600, [])])
def test_a_report_that_looks_stale_still_gets_a_check(tmp_path, arrives, findings):
    desk = Desk(tmp_path)
    desk.report(occurredAt=T0)
    desk.attempt("verified")
    desk.wait(arrives)
    assert desk.report(occurredAt=T0).recheck_at
    desk.recheck(present=True)
    assert (desk.incident.status, desk.incident.findings) == ("HEALING", findings)


def test_a_fault_just_after_a_first_start_is_no_relapse_but_the_next_one_is(tmp_path):
    desk = Desk(tmp_path)
    desk.report()
    for first_start, findings in ((True, []), (False, ["INS-002"])):
        desk.attempt("verified", first_start=first_start)
        desk.wait(10)
        desk.report(occurredAt=desk.now)
        desk.recheck(present=True)
        assert (desk.incident.findings, bool(desk.incident.paged_at)) == (findings, bool(findings))
        assert desk.incident.remedy.status == "PENDING"


def test_a_relapse_that_no_worker_can_check_goes_to_a_person(tmp_path):
    desk = Desk(tmp_path)
    desk.report()
    desk.attempt("verified")
    desk.wait(5)
    desk.report()
    desk.wait(600)
    assert desk.incident.recheck_at
    timers.tick(desk.incident, desk.inputs, lambda _: False)
    assert desk.incident.status == "ESCALATED"


def test_reports_that_travel_slowly_are_no_relapse(tmp_path):
    desk = Desk(tmp_path)
    desk.report(occurredAt=T0 - timedelta(seconds=3))
    desk.attempt("verified")
    desk.wait(2)
    desk.report(occurredAt=T0 - timedelta(seconds=1))
    desk.recheck(present=None)
    assert (desk.incident.status, desk.incident.findings) == ("RESOLVED", [])
