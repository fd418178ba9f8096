from datetime import timedelta

import pytest

from lazarus_tasks.model.batch import Batch
from lazarus_tasks.model.target import PastAttempt
from lazarus_tasks.outage.evidence import PROBE_HINT
from lazarus_tasks.recognition import detection, insanity
from tests.support import T0
from tests.unit.outage.desk import Desk


def findings(desk, steps):
    """Each step is (seconds later, "ok" or an error type, agent, task)."""
    states, found = {}, []
    for seconds, kind, agent, task in steps:
        desk.wait(seconds)
        context = {"agentName": agent, "taskId": task}
        if kind == "ok":
            raw = {"type": "AGENT_SUCCESS", "component": "web", "context": context}
            batch = Batch(signals=[desk.intake.signal(raw, desk.now)])
        else:
            batch = Batch(groups=[desk.group(type=kind, context=context)])
        known = {key: states.get(key) for key in detection.keys_for(batch, desk.settings)}
        states |= detection.detect(known, batch, desk.settings, desk.now)
        found += [finding.rule for group in batch.groups for finding in group.findings]
    return found


@pytest.mark.parametrize(
    ("steps", "fires"),
    [
        ([(0, "ok", "a", "t1"), (200, "task_failure", "a", "t1")], True),
        ([(0, "ok", "a", None), (2, "task_failure", "a", None)], True),
        ([(0, "ok", "a", "t1"), (1, "task_failure", "a", "t2")], False),
        ([(0, "ok", "a", "t1"), (1, "task_failure", "a", None)], False),
        ([(0, "ok", "a", "t1"), (1, "task_failure", "b", "t1")], False),
        ([(0, "ok", "a", None), (20, "task_failure", "a", None)], False),
        ([(0, "ok", "a", "t1"), (301, "task_failure", "a", "t1")], False),
        (
            [(0, "task_failure", "a", "t1"), (1, "ok", "a", "t1"), (1, "task_failure", "b", "t9")],
            False,
        ),
    ],
)
def test_ins_001(tmp_path, steps, fires):
    assert findings(Desk(tmp_path), steps) == (["INS-001"] if fires else [])


@pytest.mark.parametrize(
    ("agents", "apart", "kind", "times"),
    [
        ("abc", 29, "agent_crash", 1),
        ("abcabc", 1, "agent_crash", 1),
        ("abcd", 1, "agent_crash", 2),
        ("abc", 30, "agent_crash", 0),
        ("aabbaa", 1, "agent_crash", 0),
        ("abc", 1, "model_timeout", 0),
    ],
)
def test_ins_003(tmp_path, agents, apart, kind, times):
    assert findings(Desk(tmp_path), [(apart, kind, a, None) for a in agents]) == ["INS-003"] * times


@pytest.mark.parametrize(
    ("respawned_ago", "status"), [(None, "ESCALATED"), (600, "ESCALATED"), (5, "RESOLVED")]
)
def test_ins_004_but_not_for_a_report_that_is_only_late(tmp_path, respawned_ago, status):
    desk = Desk(tmp_path, {"ladders": {"chrome_crash": ["RESTART_SERVICE"]}})
    if respawned_ago:
        at = T0 - timedelta(seconds=respawned_ago)
        desk.state.runs = [PastAttempt(at=at, attempt_id="1", run_id="1", action="CHROME_RESPAWN")]
    desk.report(type="chrome_crash")
    desk.attempt("not_needed")
    assert (desk.incident.status, desk.incident.findings == ["INS-004"]) == (
        status,
        status == "ESCALATED",
    )


def test_an_agent_that_keeps_crashing_waits_for_a_person(tmp_path):
    config = {"ladders": {"agent_crash": ["RESTART_SERVICE"]}}
    levels = []
    for crashes in (2, 3):
        desk = Desk(tmp_path, config)
        batch = Batch(groups=[desk.group(crashes, type="agent_crash", context={"agentName": "a"})])
        detection.detect(
            dict.fromkeys(detection.keys_for(batch, desk.settings)), batch, desk.settings, T0
        )
        levels.append(desk.receive(batch.groups[0]).remedy.safety)
    assert levels == ["GUARDED", "MANUAL"]


@pytest.mark.parametrize(("hint", "crashes"), [("", 5), (PROBE_HINT, 1)])
def test_a_probe_that_keeps_failing_is_one_crash(tmp_path, hint, crashes):
    desk, context = Desk(tmp_path), insanity.Context()
    for _ in range(5):
        desk.wait(2)
        group = desk.group(type="agent_crash").model_copy(update={"hint": hint})
        insanity.remember_error(context, group)
    assert group.agent_crashes == crashes
