from datetime import timedelta

import pytest

from lazarus_tasks.healers import Fault, HealError
from lazarus_tasks.healers.celery.broker import Backlog, Worker
from lazarus_tasks.healers.celery.stalls import Mark, Patience, drains, judge, remark
from lazarus_tasks.model.base import LazarusError
from tests.support import event, job_for, settings_from

IDLE, BUSY = (Worker("w", ["mail"], busy, False) for busy in (False, True))
ELSEWHERE = Worker("other", ["video"], True, False)
WAITING = Backlog(7, "a")
WORKER = {"kind": "celery", "broker": "redis://:hunter2@127.0.0.1:6380/0", "restart": ["true"]}
RETRYING = WORKER | {"dependsOn": "db", "retryTasks": "mail"}


@pytest.mark.parametrize(
    "backlog, front, waited, workers, solo, fault, words",
    [
        (Backlog(0, ""), "", 9000, [], False, Fault.GONE, "is empty"),
        (WAITING, None, 0, [], False, Fault.CANNOT_TELL, "too early"),
        (WAITING, "", 9000, [], False, Fault.CANNOT_TELL, "7 tasks"),
        (Backlog(90_000, "b"), "a", 9000, [], False, Fault.GONE, "moves"),
        (WAITING, "a", 119, [], False, Fault.CANNOT_TELL, "none has been taken"),
        (WAITING, "a", 120, [], False, Fault.PRESENT, "no worker answers"),
        (WAITING, "a", 120, [IDLE], False, Fault.PRESENT, "w has a free slot"),
        (WAITING, "a", 120, [ELSEWHERE], False, Fault.PRESENT, "no worker that answers consumes"),
        (WAITING, "a", 3599, [IDLE, BUSY], False, Fault.GONE, "w is busy"),
        (WAITING, "a", 3600, [BUSY], False, Fault.PRESENT, "longestTask"),
        (WAITING, "a", 3599, [], True, Fault.GONE, "solo worker is busy"),
        (WAITING, "a", 3599, [ELSEWHERE], True, Fault.GONE, "solo worker is busy"),
        (WAITING, "a", 120, [IDLE], True, Fault.PRESENT, "free slot"),
    ],
)
def test_a_queue_is_stalled_only_if_nobody_takes_from_it_or_is_busy(
    backlog, front, waited, workers, solo, fault, words
):
    mark = None if front is None else Mark(front, 0)
    patience = Patience(timedelta(minutes=2), timedelta(hours=1), solo)
    reading = judge("mail", backlog, mark, lambda: workers, patience, waited)
    assert (reading.fault, words in reading.evidence) == (fault, True), reading
    assert bool(reading.wait) == (fault is Fault.CANNOT_TELL)


def test_the_wait_counts_from_when_a_task_came_to_the_front():
    assert remark(Mark("a", 1), Backlog(500, "a"), 9) == Mark("a", 1)
    assert remark(Mark("", 1), WAITING, 9) == remark(None, WAITING, 9) == Mark("a", 9)


@pytest.mark.parametrize(
    "before, now, workers, fault",
    [
        (WAITING, Backlog(0, ""), [], Fault.GONE),
        (WAITING, Backlog(9, "b"), [], Fault.GONE),
        (WAITING, WAITING, [BUSY], Fault.GONE),
        (WAITING, Backlog(9, "a"), [IDLE, ELSEWHERE], Fault.PRESENT),
        (Backlog(0, ""), WAITING, [IDLE], Fault.PRESENT),
    ],
)
def test_a_restart_is_proved_by_the_queue(before, now, workers, fault):
    assert drains("mail", before, now, lambda: workers).fault is fault


def declared(folder, worker):
    db = {"kind": "external", "probe": {"tcp": "127.0.0.1:5432"}}
    return settings_from(folder, {"targets": {"worker": worker, "db": db}})


@pytest.mark.parametrize(
    "keys, words",
    [
        ({"broker": "sqs://"}, "must start with redis:// or amqp://"),
        (RETRYING | {"broker": "amqp://localhost"}, "needs Redis as the broker"),
        ({"retryTasks": "mail"}, "needs `dependsOn`"),
        ({"retryTasks": "shop.*", "dependsOn": "db"}, "takes no patterns"),
        ({"each": "instance"}, "each worker by its own name"),
    ],
)
def test_a_mistake_in_the_declaration_is_explained(tmp_path, keys, words):
    with pytest.raises(LazarusError, match=words):
        declared(tmp_path, WORKER | keys)


def test_only_listed_tasks_can_be_retried_and_the_plan_has_no_password(tmp_path):
    assert declared(tmp_path, WORKER).targets["worker"].actions() == {"RESTART_SERVICE"}
    settings = declared(tmp_path, RETRYING)
    plan = settings.targets["worker"].describe(job_for(settings, "worker", "TASK_RETRY").step)
    assert "each mail task that failed while db was down" in plan and "hunter2" not in plan


def test_a_failure_outside_any_outage_sends_nothing(tmp_path):
    settings = declared(tmp_path, RETRYING)
    job = job_for(settings, "worker", "TASK_RETRY", event(type="task_failure"))
    with pytest.raises(HealError, match="only tasks that failed while") as refusal:
        settings.targets["worker"].check(job)
    assert refusal.value.final
