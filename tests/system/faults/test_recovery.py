"""Moments too short for the drill to hit often. The test is the heal worker, on real stores."""

import os
import subprocess
import sys
import time
from datetime import timedelta
from types import SimpleNamespace

import pytest
from pymongo.errors import AutoReconnect

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.target import Lease, Process, Stop
from lazarus_tasks.stages import sweep
from lazarus_tasks.stages.heal import attempt, ending, heal, lease
from lazarus_tasks.store.targets import Targets
from tests.support import T0, wait_for

DEAD = Process(pid=os.getpid(), since=None)


def outage(stack, name):
    stack.report(component=name, type="service_down")
    return stack.incident(component=name, status="HEALING")["id"]


def runs(stack, name):
    ledger = stack.folder / f"{name}.ran"
    return len(ledger.read_text().split()) if ledger.exists() else 0


def leave_lease(services, name, **fields):
    """As a worker does that dies while it applies."""
    facts = {"machine": lease.machine(), "expires_at": utcnow(), "phase": "applying", **fields}
    left = Lease(
        attempt_id=f"{name}-{os.getpid()}", action_id="", incident_id="", owner=DEAD, **facts
    )
    services.store.targets.change(name, lambda state: setattr(state, "lease", left))
    return left


def after_commit(monkeypatch, services, mishap):
    """Once, just after the write that says `applying`."""
    targets, mishaps = services.store.targets, [mishap]
    change = targets.change

    def and_then(name, *how):
        result = change(name, *how)
        if mishaps and (held := targets.get(name).lease) and held.phase == "applying":
            mishaps.pop()()
        return result

    monkeypatch.setattr(targets, "change", and_then)


def lose_the_answer(*_):
    raise AutoReconnect("cut")


def test_a_lost_answer_to_the_last_write_does_not_lock_the_target(stack, services, monkeypatch):
    incident = outage(stack, "lost")
    after_commit(monkeypatch, services, lose_the_answer)
    heal(services, incident)
    assert (runs(stack, "lost"), services.store.targets.get("lost").lease) == (0, None)
    heal(services, incident)
    assert (runs(stack, "lost"), services.store.incidents.get(incident).resolution) == (
        1,
        "verified",
    )


def test_a_worker_that_wakes_after_its_lease_does_not_apply(stack, services, monkeypatch):
    incident, clock = outage(stack, "late"), SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(attempt, "time", clock)
    after_commit(monkeypatch, services, lambda: setattr(clock, "monotonic", lambda: 3600))
    heal(services, incident)
    assert runs(stack, "late") == 0
    heal(services, incident)
    assert runs(stack, "late") == 1


def test_a_command_whose_pid_was_never_recorded_holds_its_target(stack, services):
    incident, left = outage(stack, "gap"), leave_lease(services, "gap")
    env = {"LAZARUS_ATTEMPT": left.attempt_id, "PATH": os.defpath}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=env, start_new_session=True):
        heal(services, incident)
        assert runs(stack, "gap") == 0
    heal(services, incident)
    assert runs(stack, "gap") == 1


def test_a_lease_that_only_a_person_can_lift_reaches_one(stack, services):
    incident = outage(stack, "stuck")
    leave_lease(services, "stuck", machine="a container that is gone")
    heal(services, incident)
    assert services.store.incidents.get(incident).status == "HEALING"
    long_ago = utcnow() - timedelta(hours=1)
    leave_lease(services, "stuck", machine="a container that is gone", expires_at=long_ago)
    heal(services, incident)
    escalated = services.store.incidents.get(incident)
    assert (escalated.status, runs(stack, "stuck")) == ("ESCALATED", 0)
    assert any(
        "lazarus resume stuck" in entry.text and entry.notice for entry in escalated.timeline
    )


def test_a_worker_that_gives_up_and_lives_on_does_not_hold_the_target(stack, services, monkeypatch):
    incident = outage(stack, "disowned")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(ending, "record", lambda *_: 1 / 0)
        heal(services, incident)
    expire = {"$set": {"lease.expiresAt": utcnow()}}
    services.store.db.targets.update_one({"_id": "disowned"}, expire)
    heal(services, incident)
    assert (runs(stack, "disowned"), services.store.targets.get("disowned").lease) == (1, None)
    assert services.store.incidents.get(incident).resolution == "verified"


def test_no_worker_is_taken_for_dead_just_after_an_outage(stack, services):
    incident, store = outage(stack, "waiting"), services.store

    def status_after_a_sweep(steady_since):
        store.redis.set("lazarus:steady", steady_since)
        long_ago = utcnow() - timedelta(hours=1)
        overdue = {"$set": {"dueAt": long_ago, "actions.0.dueAt": long_ago}, "$inc": {"rev": 1}}
        store.db.incidents.update_one({"_id": incident}, overdue)
        sweep.sweep_incidents(services)
        return store.incidents.get(incident).status

    assert status_after_a_sweep(int(time.time()) + 600) == "HEALING"
    wait_for(lambda: status_after_a_sweep(0) == "ESCALATED")


def test_an_attempt_ends_once_its_action_has_moved_on_without_it(stack, services):
    store, incident = services.store, outage(stack, "forgotten")
    heal(services, incident)
    [done] = store.history.page({"incidentId": incident}, 1, None).items
    assert done.outcome == "verified"

    def set_action(status, attempt_id):
        far = utcnow() + timedelta(hours=1)
        moved = {"actions.0.status": status, "actions.0.attemptId": attempt_id}
        update = {"$set": moved | {"actions.0.dueAt": far}, "$inc": {"rev": 1}}
        store.db.incidents.update_one({"_id": incident}, update)

    def outcome_after_a_sweep():
        sweep.end_left_attempts(services)
        return store.history.get(done.id).outcome

    assert outcome_after_a_sweep() == "verified"
    set_action("RUNNING", done.id)
    unended = {"status": "IN_PROGRESS", "outcome": None, "completedAt": None, "startedAt": T0}
    store.db.healing_history.update_one({"_id": done.id}, {"$set": unended})
    assert outcome_after_a_sweep() is None
    set_action("COMPLETED", "a later attempt")
    store.redis.delete("lazarus:once:left-attempts")
    wait_for(lambda: store.history.get(done.id).outcome == "unknown")
    assert store.db.healing_history.find_one(done.id)["expiresAt"] > utcnow()


def test_an_incident_that_cannot_be_taken_up_stops_no_other(stack, services, monkeypatch):
    for name in ("spoilt", "sound"):
        stack.report(component=name, message="a strange thing")
    spoilt, sound = (stack.incident(component=name)["id"] for name in ("spoilt", "sound"))
    incidents, tick = services.store.incidents, sweep.timers.tick
    ticked = []

    def failing(incident, *rest):
        tick(incident, *rest)
        ticked.append(incident.id if incident.id != spoilt else 1 / 0)

    # Only this sweep sees them as due, and not the stack's own.
    due = {"dueAt": [incidents.get(spoilt), incidents.get(sound)], "quietAt": []}
    monkeypatch.setattr(incidents, "due", lambda field, *_: due[field])
    monkeypatch.setattr(sweep.timers, "tick", failing)
    sweep.sweep_incidents(services)
    assert (ticked, incidents.get(spoilt).due_at > utcnow()) == ([sound], True)


def test_a_healer_that_hangs_for_good_ends_its_process():
    code = (
        "import time; from lazarus_tasks.stages.heal.lease import bounded\n"
        "with bounded('a check', 0.01): time.sleep(100)"
    )
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (ended.returncode, "a check hangs" in ended.stderr) == (1, True)


def test_a_change_to_a_target_that_was_halted_since_it_was_read_is_decided_again(stack):
    halt, seen = Stop(id="1", reason="", by="ann", since=T0), []

    def regroup(state):
        seen.append(state.halt and state.halt.by)
        state.group = "front"

    with stack.mongo() as client:
        targets = Targets(client["elsewhere"], timedelta(days=1))
        stale = targets.get("web")
        targets.change("web", lambda state: setattr(state, "halt", halt))
        targets.change("web", regroup, stale)
        stored = targets.get("web")
    assert (seen, stored.halt.by, stored.group) == ([None, "ann"], "ann", "front")
