from datetime import timedelta

import pytest

from lazarus_tasks.model.batch import Finding
from lazarus_tasks.model.enums import ErrorType, Safety, Severity
from lazarus_tasks.model.event import Match, Surge
from lazarus_tasks.model.target import Breaker, PastAttempt
from lazarus_tasks.outage import breaker, guards, heartbeats, safety
from lazarus_tasks.recognition import detection
from lazarus_tasks.settings import conditions
from lazarus_tasks.settings.load import load
from lazarus_tasks.settings.target import Budget, Heartbeat
from tests.support import T0
from tests.unit.outage.desk import Desk

DEFAULTS = load(None)


def signature(**more):
    own = {"id": "OWN", "name": "own", "type": "service_down", "patterns": ["it is down"]}
    return {"signatures": [own | {"autoHealSafe": True} | more]}


def rule(default, *overrides):
    listed = [{"condition": when, "safety": then} for when, then in overrides]
    return {"safetyRules": {"SERVICE_DOWN": {"default": default, "overrides": listed}}}


def rung(level, kind="service_down"):
    return {"ladders": {kind: [{"do": "RESTART_SERVICE", "safety": level}]}}


def test_every_type_ships_with_a_rule():
    assert set(DEFAULTS.safety_rules) == set(ErrorType)


@pytest.mark.parametrize(
    ("config", "report", "level"),
    [
        ({}, {}, "AUTO"),
        (rule("MANUAL") | rung("GUARDED"), {}, "MANUAL"),
        (rule("AUTO") | rung("GUARDED"), {}, "GUARDED"),
        (signature(), {"type": None}, "AUTO"),
        (signature(autoHealSafe=False), {"type": None}, "MANUAL"),
        (signature(requiredContext=["pid"]), {"type": None}, "MANUAL"),
        (signature(requiredContext=["pid"]), {"type": None, "context": {"pid": 1}}, "AUTO"),
        (rule("AUTO", ("environment == 'live'", "MANUAL")), {"environment": "live"}, "MANUAL"),
        (rule("AUTO", ("environment == 'live'", "MANUAL")), {"environment": "test"}, "AUTO"),
        (
            rule("AUTO", ("occurrences > 0", "GUARDED"), ("occurrences > 0", "MANUAL")),
            {},
            "GUARDED",
        ),
        ({"safetyRules": {"unknown": "AUTO"}} | rung("AUTO", "unknown"), {"type": None}, "MANUAL"),
    ],
)
def test_the_strictest_level_wins(tmp_path, config, report, level):
    assert Desk(tmp_path, config).report(**report).remedy.safety == level


@pytest.mark.parametrize(("minutes_ago", "level"), [(4.9, "GUARDED"), (5, "AUTO")])
def test_recent_attempts_are_those_of_five_minutes(tmp_path, minutes_ago, level):
    desk = Desk(tmp_path, rule("AUTO", ("recentAttempts > 1", "GUARDED")))
    desk.state.runs = [run(n, minutes_ago) for n in range(2)]
    assert desk.report().remedy.safety == level


def run(number, minutes_ago=0, failed=False, remedy=None):
    at, name = T0 - timedelta(minutes=minutes_ago), str(number)
    return PastAttempt(
        at=at, attempt_id=name, run_id=remedy or name, action="RESTART_SERVICE", failed=failed
    )


@pytest.mark.parametrize(
    ("confidence", "z", "severity", "score"),
    [(1, None, None, 0.4), (0.5, 2.5, None, 0.35), (1, 50, "ERROR", 0.925), (1, 5, "CRITICAL", 1)],
)
def test_the_score(confidence, z, severity, score):
    match = Match(signature="S", type="unknown", confidence=confidence, evidence="")
    surge = z and Surge(z_score=z, current_rate=9, baseline_rate=1, severity="WARN", onset=True)
    found = [Finding(rule="R", description="", severity=severity, key="")] if severity else []
    assert sum(f.contribution for f in detection.factors(match, surge, found)) == pytest.approx(
        score
    )


def test_a_relapse_during_a_surge_scores_high_enough_to_be_guarded(tmp_path):
    desk = Desk(tmp_path, signature())
    group = desk.group()
    group.surge = Surge(z_score=9, current_rate=90, baseline_rate=1, severity="WARN", onset=True)
    assert (desk.receive(group).score <= 0.8, desk.incident.remedy.safety) == (True, "AUTO")
    desk.attempt("verified")
    desk.wait(1)
    desk.report()
    desk.recheck(present=True)
    assert (desk.incident.score > 0.8, desk.incident.remedy.safety) == (True, "GUARDED")


@pytest.mark.parametrize(
    ("severity", "level", "priority"),
    [
        ("CRITICAL", "AUTO", "CRITICAL"),
        ("DEBUG", "EMERGENCY", "CRITICAL"),
        ("ERROR", "AUTO", "HIGH"),
        ("INFO", "MANUAL", "HIGH"),
        ("WARN", "GUARDED", "MEDIUM"),
        ("INFO", "AUTO", "LOW"),
    ],
)
def test_priorities(severity, level, priority):
    assert safety.priority(Severity(severity), Safety(level)) == priority


def test_an_info_line_that_reads_like_a_fault_starts_nothing(tmp_path):
    incident = Desk(tmp_path, signature()).report(type=None, severity="INFO")
    assert (incident.type, incident.status, incident.actions) == ("service_down", "NEW", [])


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("recentAttempts > 3", True),
        ("recentAttempts > 4", False),
        ("recentAttempts >= 4 && environment === 'a && b'", True),
        ("not severity >= CRITICAL and (score > 0.9 || environment != 'x')", True),
    ],
)
def test_conditions(text, holds):
    facts = {"recentAttempts": 4, "environment": "a && b", "severity": 3, "score": 0.5}
    assert conditions.parse(text)(facts) is holds


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').system('x')",
        "score.real > 1",
        "score > 2**99",
        "attempts > 3",
        "score > 'x'",
        "",
        "1 <",
    ],
)
def test_conditions_that_are_refused(text):
    with pytest.raises(
        ValueError, match=r"not allowed|not a known fact|must be compared|cannot be read"
    ):
        conditions.parse(text)


@pytest.mark.parametrize(
    ("script", "state", "admitted"),
    [
        ("ffff", "CLOSED", True),
        ("ffffsffff", "CLOSED", True),
        ("fffff", "OPEN", False),
        ("fffff-", "OPEN", False),
        ("fffff--", "HALF_OPEN", True),
        ("fffff--cc", "HALF_OPEN", True),
        ("fffff--ccc", "HALF_OPEN", False),
        ("fffff--ccc--", "HALF_OPEN", True),
        ("fffff--cf", "OPEN", False),
        ("fffff--cs", "CLOSED", True),
    ],
)
def test_the_breaker(script, state, admitted):
    """f fails, s succeeds, c calls, and - is half a minute."""
    limits, current, now = DEFAULTS.circuit_breaker, Breaker(), T0
    for number, step in enumerate(script):
        if step == "-":
            now += timedelta(seconds=30)
        elif step == "c":
            current, _ = breaker.admit(current, limits, now)
        for _ in range(2 if step in "fs" else 0):
            current = breaker.record(current, str(number), step == "s", limits, now)
    current, until = breaker.admit(current, limits, now)
    assert (current.state, until is None) == (state, admitted)


@pytest.mark.parametrize(
    ("runs", "over"),
    [
        ([run(n) for n in range(3)], False),
        ([run(n) for n in range(4)], True),
        ([run(n, failed=True) for n in range(4)], True),
        ([run(n, minutes_ago=60 if n else 0) for n in range(4)], False),
        ([run(n, remedy="retried") for n in range(9)], False),
    ],
)
def test_the_fifth_remedy_in_an_hour_is_refused(tmp_path, runs, over):
    desk = Desk(tmp_path)
    action, desk.state.runs = desk.report().remedy, runs
    assert bool(guards.over_budget(desk.state, action.run_id, Budget(max=4), T0)) is over


@pytest.mark.parametrize(("failed", "spent"), [(True, 0), (False, 4)])
def test_finding_a_browser_dead_costs_neither_budget_nor_trust(tmp_path, failed, spent):
    state = Desk(tmp_path).state
    state.runs = [
        run(n, failed=failed).model_copy(update={"action": "CDP_RECONNECT"}) for n in range(4)
    ]
    assert len(guards.spent(state, Budget(max=4), T0)) == spent
    assert not guards.demoted(state)


def test_declined_remedies_cost_trust_but_no_budget(tmp_path):
    state = Desk(tmp_path).state
    state.runs = [run(n, failed=True) for n in range(3)]
    for each in state.runs:
        guards.mark_declined(state, each.attempt_id)
    assert not guards.spent(state, Budget(max=4), T0) and not guards.touches(state)
    assert list(guards.demoted(state)) == [state.runs[0].action]


@pytest.mark.parametrize(
    ("results", "level"), [("ff", "AUTO"), ("fsfsf", "GUARDED"), ("fffsss", "AUTO")]
)
def test_trust_follows_the_last_five_remedies(tmp_path, results, level):
    desk = Desk(tmp_path)
    desk.state.runs = [run(n, 600, failed=result == "f") for n, result in enumerate(results)]
    assert desk.report().remedy.safety == level


@pytest.mark.parametrize(
    ("heartbeat", "minutes"),
    [
        ("10m", 15),
        ({"every": "10m", "grace": 0}, 10),
        ({"cron": "0 13 * * *"}, 65),
        ({"cron": "0 15 * * *", "timezone": "Europe/Berlin", "grace": "1m"}, 121),
    ],
)
def test_when_a_heartbeat_is_missed(heartbeat, minutes):
    assert heartbeats.deadline(Heartbeat.model_validate(heartbeat), T0) == T0 + timedelta(
        minutes=minutes
    )
