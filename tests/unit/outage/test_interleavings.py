"""Whatever happens in whatever order, the promises about one outage hold."""

import random
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest

from lazarus_tasks.outage import rungs
from lazarus_tasks.outage.inputs import Conflict, Invalid
from tests.support import settings_from
from tests.unit.outage.site import Site, service, wording_of

DRAINED = {
    "do": [{"command": ["drain"], "undo": ["undrain"]}, "RESTART_SERVICE"],
    "finally": [{"command": ["announce"]}],
}
KINDS = ["service_down"] * 3 + ["memory_exhausted", "network_partition", "unknown", "task_failure"]


@pytest.fixture(scope="module")
def configurations(tmp_path_factory):
    ladder = [DRAINED, {"command": ["other"], "attempts": 1}]
    web = service(8000, dependsOn=["db"], ladders={"service_down": ladder}, budget={"max": 99})
    config = {"defaults": 2, "targets": {"db": service(5432), "web": web}}
    return [
        settings_from(
            tmp_path_factory.mktemp(level), config | {"safetyRules": {"SERVICE_DOWN": level}}
        )
        for level in ("AUTO", "GUARDED", "MANUAL")
    ]


class Watched(Site):
    """Judges each step as it is applied, by what the test itself knows."""

    def __init__(self, settings):
        super().__init__(settings)
        self.not_before, self.rejected, self.attempts = {}, set(), Counter()
        self.faults, self.cured_at, self.told_at = Counter(), {}, {}

    def apply(self, incident, action, attempt):
        name = incident.target
        self.attempts[attempt.id] += 1
        if not action.cleanup and action.self_approved and action.step == 0:
            assert self.now >= self.not_before.get(name, self.now), "it ran during a delay"
            assert incident.id not in self.rejected, "it ran after a rejection"
        if action.step == 0 and not action.cleanup and name not in self.down:
            # No probe sees the fault, so only an error since the last remedy can justify this.
            assert action.treats != "service_down", "it ran for an outage that was over"
            assert self.told_at[name] > self.cured_at.get(
                name, self.told_at[name] - timedelta(1)
            ), "it ran twice for one fault"
        super().apply(incident, action, attempt)
        if action.type == "RESTART_SERVICE" and attempt.outcome == "verified":
            self.cured_at[name] = self.now


def play(site, dice):
    name = dice.choice(["web", "web", "db"])
    move = dice.choices(
        ["report", "wait", "break", "mend", "probe", "decide", "lose", "fail", "hold"],
        [8, 8, 2, 1, 3, 3, 1, 1, 0.3],
    )[0]
    if move == "report":
        site.told_at[name] = site.now
        event = {"component": name, "type": dice.choice(KINDS)}
        site.report(*(event | {"message": wording_of(dice.randrange(5))} for _ in range(3)))
    elif move == "wait":
        site.wait(dice.choice([0.3, 1, 1, 4, 4, 12, 35, 200]))
    elif move in ("break", "mend"):
        (site.down.add if move == "break" else site.down.discard)(name)
    elif move == "probe":
        site.probe(name)
    elif move in ("lose", "fail"):
        step = dice.choice(["drain", "restart", "announce", "other"])
        site.outcomes[step].append("unknown" if move == "lose" else "failed")
    elif move == "hold":
        site.hold(dice.choice([5, 100]), name)
    elif waiting := site.waiting():
        decide(site, dice, dice.choice(waiting))


def decide(site, dice, action):
    act = dice.choice(["approve", "reject", "delay", "modify"])
    until = site.now + timedelta(seconds=dice.choice([60, 600]))
    arguments = {"approve": [], "reject": [""], "delay": [until], "modify": ["2", {}]}[act]
    if act == "approve":
        site.not_before.pop(action.target, None)
    with suppress(Conflict, Invalid):
        site.decide(act, *arguments, action=action)
        if act == "delay":
            site.not_before[action.target] = until
        elif act == "reject":
            site.rejected.add(action.incident_id)


@pytest.mark.parametrize("seeds", [range(first, first + 20) for first in range(0, 60, 20)])
def test_the_promises_hold_in_any_order(configurations, seeds):
    ran = 0
    for seed in seeds:
        print("seed", seed)
        dice, site = random.Random(seed), Watched(configurations[seed % 3])
        for _ in range(80):
            play(site, dice)
        site.down.clear()
        for name in ("db", "web"):
            site.probe(name)
        site.wait(4 * 3600)
        ran += len(site.applied)
        assert set(site.attempts.values()) <= {1}
        assert site.statuses() <= {"RESOLVED"}
        for incident in site.incidents():
            assert not (
                incident.claim or incident.paged_at or any(a.live for a in incident.actions)
            )
            for first in (a for a in incident.actions if a.finals and a.step == 0 and a.touched):
                steps = rungs.steps_of(incident, first)
                assert steps[-1].cleanup and steps[-1].step == 2, "finally did not run"
                whole = rungs.is_complete(incident, first)
                assert (
                    whole or not first.undoable or any(a.undoes == first.attempt_id for a in steps)
                )
        pages = Counter(page.data["outageId"] for page in site.pages())
        assert set(pages.values()) <= {1}
        assert site.kinds().count("all_clear") == len(site.pages())
    assert ran > 20
