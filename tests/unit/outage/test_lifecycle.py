from datetime import timedelta
from itertools import permutations

import pytest

from lazarus_tasks.model.outage import Obstacle, Reason
from lazarus_tasks.notify import wording
from lazarus_tasks.outage import (
    admission,
    approvals,
    endings,
    outcomes,
    rechecks,
    rollbacks,
    timers,
)
from lazarus_tasks.outage.guards import Wait
from lazarus_tasks.outage.inputs import Conflict
from tests.support import T0
from tests.unit.outage.desk import Desk

GUARDED = {"safetyRules": {"SERVICE_DOWN": "GUARDED"}}
MANUAL = {"safetyRules": {"SERVICE_DOWN": "MANUAL"}}


@pytest.mark.parametrize(
    ("age", "opens", "in_window"), [(0, False, 5), (59.9, False, 5), (60, True, 3)]
)
def test_the_dedup_window(tmp_path, age, opens, in_window):
    desk = Desk(tmp_path)
    desk.group(2)
    desk.wait(age)
    group = desk.group(3)
    assert (group.opens_window, group.in_window, group.total) == (opens, in_window, 5)


@pytest.mark.parametrize("order", sorted(set(permutations((0, 0, 1, 2)))))
def test_batches_count_once_in_any_order_and_when_repeated(tmp_path, order):
    desk = Desk(tmp_path)
    groups = [desk.group(count) for count in (1, 10, 100)]
    for index in order:
        desk.receive(groups[index])
    assert (desk.incident.count, len(desk.incident.actions)) == (111, 1)


def test_a_batch_that_comes_again_after_the_heal_opens_nothing(tmp_path):
    desk = Desk(tmp_path)
    first = desk.receive(group := desk.group())
    desk.attempt("verified")
    desk.wait(3600)
    assert desk.receive(group) is first
    assert (first.status, first.count, first.recheck_at) == ("RESOLVED", 1, None)
    assert (desk.report().generation, desk.incident.count) == (1, 1)


def test_fingerprint_fields_say_what_is_one_fault(tmp_path):
    by_text, by_code = (
        Desk(tmp_path),
        Desk(tmp_path, {"ingestion": {"fingerprintFields": ["context.code"]}}),
    )
    reports = [("apples", "A"), ("pears", "A"), ("pears", "B")]
    keys = [
        [desk.group(message=text, context={"code": code}).key for text, code in reports]
        for desk in (by_text, by_code)
    ]
    assert [(a == b, b == c) for a, b, c in keys] == [(False, True), (True, False)]


@pytest.mark.parametrize(("failures", "seconds"), [(1, 1), (2, 2), (3, 4), (7, 60), (5000, 60)])
def test_backoff(tmp_path, failures, seconds):
    assert outcomes.backoff(Desk(tmp_path).settings.healing, failures) == timedelta(seconds=seconds)


def test_a_retry_waits_for_its_backoff_and_the_last_failure_pages(tmp_path):
    desk = Desk(tmp_path)
    desk.report()
    for backoff in (1, 2):
        desk.attempt("failed")
        desk.wait(backoff - 0.001)
        assert not outcomes.is_ready(desk.incident.remedy, desk.now)
        desk.wait(0.001)
    desk.attempt("failed")
    assert (desk.incident.status, desk.notices()) == ("ESCALATED", ["escalated"])


@pytest.mark.parametrize(("earlier_tries", "declined"), [(0, True), (1, False)])
def test_an_action_that_ran_once_is_not_called_declined(tmp_path, earlier_tries, declined):
    desk = Desk(tmp_path)
    desk.report()
    for _ in range(earlier_tries):
        desk.attempt("failed")
        desk.wait(1)
    desk.attempt("failed", final=True, declined=True)
    assert desk.incident.remedy.declined is declined


@pytest.mark.parametrize(("outcome", "final"), [("failed", True), ("unknown", False)])
def test_what_must_not_be_tried_again(tmp_path, outcome, final):
    desk = Desk(tmp_path)
    desk.report()
    desk.attempt(outcome, final)
    assert (desk.incident.status, desk.incident.live_remedy) == ("ESCALATED", None)


@pytest.mark.parametrize(
    ("config", "seconds", "status"),
    [
        (GUARDED, 29.9, "AWAITING_APPROVAL"),
        (GUARDED, 30, "PENDING"),
        (MANUAL, 3000, "AWAITING_APPROVAL"),
    ],
)
def test_only_a_guarded_action_approves_itself(tmp_path, config, seconds, status):
    desk = Desk(tmp_path, config)
    desk.report()
    desk.wait(seconds)
    assert desk.incident.remedy.status == status


@pytest.mark.parametrize(("config", "then"), [(GUARDED, "PENDING"), (MANUAL, "AWAITING_APPROVAL")])
def test_a_delay_approves_nothing_and_outlasts_the_quiet_time(tmp_path, config, then):
    desk = Desk(tmp_path, config | {"decision": {"quietAfter": "5m"}})
    action = desk.report().remedy
    approvals.delay(desk.incident, action, "ann", T0 + timedelta(minutes=10), desk.inputs)
    desk.wait(599)
    assert action.status == "AWAITING_APPROVAL"
    desk.wait(1)
    assert action.status == then


def test_an_incident_that_goes_quiet_withdraws_its_approval_and_says_so(tmp_path):
    desk = Desk(tmp_path, MANUAL)
    action = desk.report().remedy
    desk.wait(3600)
    assert (desk.incident.resolution, action.status) == ("quiet", "WITHDRAWN")
    assert desk.notices() == ["approval_required", "all_clear"]
    with pytest.raises(Conflict):
        approvals.approve(desk.incident, action, "ann", desk.inputs)


def test_an_incident_whose_fault_is_still_seen_is_not_quiet(tmp_path):
    desk = Desk(tmp_path, MANUAL)
    desk.report()
    desk.wait(3000)
    desk.recheck(present=True)
    desk.wait(3000)
    assert desk.incident.is_open


def test_reminders_come_later_and_later_until_acknowledged(tmp_path):
    desk = Desk(tmp_path, MANUAL | {"decision": {"quietAfter": "1d"}})
    desk.report()
    sent = []
    for minutes in (14, 1, 29, 1):
        desk.wait(minutes * 60)
        sent.append(len(desk.notices()))
    approvals.acknowledge(desk.incident, "ann", desk.inputs)
    desk.wait(20_000)
    assert [*sent, len(desk.notices())] == [1, 2, 2, 3, 3]


def test_a_storm_neither_pages_nor_stops_the_remedy(tmp_path):
    desk = Desk(tmp_path)
    desk.report(1000)
    assert desk.notices() == []
    desk.report(1)
    desk.report(5000)
    assert (desk.notices(), desk.incident.remedy.status) == ([], "PENDING")
    assert [entry.kind for entry in desk.incident.timeline].count("storm") == 1


def test_a_storm_that_nothing_explains_pages(tmp_path):
    desk = Desk(tmp_path)
    desk.report(1000, type=None)
    assert desk.notices() == []
    desk.report(1, type=None)
    assert desk.notices() == ["escalated"]


def test_a_storm_cannot_push_an_overdue_action_out_of_the_sweep(tmp_path):
    desk = Desk(tmp_path)
    incident = desk.report()
    for seconds in range(10):
        desk.engine.now = T0 + timedelta(seconds=seconds)
        timers.schedule(incident, desk.inputs)
    assert desk.incident.due_at == T0 + timers.GRACE


@pytest.mark.parametrize(("config", "web"), [({"mode": "observe"}, {}), ({}, {"mode": "observe"})])
def test_observe_decides_but_never_acts(tmp_path, config, web):
    desk = Desk(tmp_path, config, **web)
    desk.report()
    desk.wait(120)
    assert [action.status for action in desk.report().actions] == ["OBSERVED"]
    assert timers.timers_of(desk.incident) == set()


def test_a_rollback_that_waits_does_not_starve_the_action_that_it_waits_for(tmp_path):
    desk = Desk(tmp_path)
    remedy = desk.report().remedy
    rollback = rollbacks.plan(desk.incident, remedy, rollbacks.AUTOMATIC, T0, desk.inputs)
    desk.incident.actions.reverse()
    rollback.waiting_for, rollback.due_at = "another heal is running", T0 + timedelta(seconds=4)
    assert outcomes.next_in_turn(desk.incident, T0) is remedy
    admission.claim(desk.incident, remedy, "attempt", T0 + timedelta(minutes=1))
    assert outcomes.next_in_turn(desk.incident, T0) is remedy


def test_a_probe_that_passes_between_two_steps_does_not_cancel_the_second(tmp_path):
    desk = Desk(
        tmp_path, cache="cache", ladders={"service_down": [["RESTART_SERVICE", "CLEAR_CACHE"]]}
    )
    desk.report()
    desk.attempt("verified")
    rechecks.recover(desk.incident, desk.incident.symptoms, "it answers", desk.now, desk.inputs)
    assert (desk.incident.is_open, desk.incident.live_remedy.type) == (True, "CLEAR_CACHE")


def test_an_incident_that_was_doubted_is_healed_once_the_check_agrees(tmp_path):
    desk = Desk(tmp_path)
    for _ in range(3):
        desk.wait(200)
        desk.report()
        desk.attempt("not_needed")
    assert desk.incident.status == "ESCALATED"
    desk.recheck(present=True)
    assert desk.incident.remedy.status == "PENDING"


@pytest.mark.parametrize(("why", "notices"), [(Obstacle.HALT, ["escalated"]), (Obstacle.HOLD, [])])
def test_a_remedy_that_is_held_back_for_long_pages(tmp_path, why, notices):
    desk = Desk(tmp_path)
    wait = Wait(why, "it is stopped", T0 + timedelta(hours=1))
    admission.turn_away(desk.report(), desk.incident.remedy, wait, desk.inputs)
    desk.wait(599)
    assert desk.notices() == []
    desk.wait(1)
    assert (desk.notices(), desk.incident.remedy.status) == (notices, "PENDING")


def test_an_early_wake_up_starts_no_second_chain(tmp_path):
    desk = Desk(tmp_path)
    action = desk.report().remedy
    for _ in range(2):
        admission.turn_away(
            desk.incident,
            action,
            Wait(Obstacle.LEASE, "busy", desk.now + timedelta(seconds=4)),
            desk.inputs,
        )
        desk.wait(1)
    assert action.due_at == T0 + timedelta(seconds=4)


def test_an_action_that_steps_back_from_an_escalated_incident_is_withdrawn(tmp_path):
    desk = Desk(tmp_path)
    action = desk.report().remedy
    admission.claim(desk.incident, action, "attempt", T0)
    endings.escalate(desk.incident, Reason.INSANITY, "a finding", desk.inputs)
    admission.turn_away(
        desk.incident, action, Wait(Obstacle.BREAKER, "it is open", T0), desk.inputs
    )
    assert action.status == "WITHDRAWN"


def test_a_trial_never_waits_for_later(tmp_path):
    desk = Desk(tmp_path)
    trial = approvals.trial(desk.settings.targets["web"], "web", None, "ann", desk.inputs)
    admission.turn_away(trial, trial.remedy, Wait(Obstacle.PAUSE, "paused", T0), desk.inputs)
    assert (trial.status, trial.remedy.status) == ("RESOLVED", "WITHDRAWN")


def test_giving_up_while_muted_pages_when_the_mute_ends(tmp_path):
    desk = Desk(tmp_path)
    approvals.mute(desk.report(), "ann", T0 + timedelta(minutes=20), desk.inputs)
    desk.attempt("failed", final=True)
    desk.wait(1199)
    assert desk.notices() == []
    desk.wait(1)
    assert desk.notices() == ["escalated"]


def test_an_emergency_pages_once_and_lasts_until_its_targets_are_resumed(tmp_path):
    desk = Desk(tmp_path, {"safetyRules": {"SERVICE_DOWN": "EMERGENCY"}})
    incident = desk.report()
    for _ in range(3):
        endings.halt(incident, ["web", "other"], "one more", desk.inputs)
        approvals.request(incident, "RESTART_SERVICE", desk.inputs)
    assert (desk.notices(), incident.halts) == (["emergency"], ["web", "other"])
    desk.wait(86_400)
    endings.lift_halts(incident, ["web"], "ann", desk.inputs)
    assert incident.is_open
    endings.lift_halts(incident, ["other"], "ann", desk.inputs)
    assert desk.notices()[-1] == "all_clear"


@pytest.mark.parametrize(("later", "status"), [(1, "COMPLETED"), (20, "PENDING")])
def test_heal_does_not_vouch_for_an_old_result(tmp_path, later, status):
    desk = Desk(tmp_path)
    desk.report()
    desk.attempt("verified")
    desk.wait(later)
    assert approvals.request(desk.incident, "RESTART_SERVICE", desk.inputs).status == status
    desk.incident.superseded = True
    with pytest.raises(Conflict):
        approvals.request(desk.incident, "ESCALATE", desk.inputs)


@pytest.mark.parametrize(("config", "stricter"), [({}, False), (MANUAL, True)])
def test_a_rule_that_is_tightened_stops_what_has_not_run(tmp_path, config, stricter):
    incident, later = Desk(tmp_path).report(), Desk(tmp_path, config)
    assert admission.admit(incident, incident.remedy, later.inputs) is not stricter
    assert incident.remedy.status == ("AWAITING_APPROVAL" if stricter else "PENDING")


def test_a_reported_bug_is_announced_and_is_not_called_healed(tmp_path):
    desk = Desk(tmp_path, {"targets": {"web": {"kind": "decision", "path": "."}}})
    desk.report(type="decision_bug", context={"decisionId": "DECISION_041"})
    desk.wait(30)
    desk.attempt("verified")
    _, filed, last = wording.untold(desk.incident)
    assert filed.kind == "digest" and "is reported to Forgewright" in filed.title
    assert "not fixed" in last.body and "healed" not in last.title
