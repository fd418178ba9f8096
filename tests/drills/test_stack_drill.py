"""The stack drill at its smallest, and proof that its observer can fail."""

from collections import Counter
from dataclasses import replace

import pytest

from drills.stack.audit import audit
from drills.stack.case import BUDGET, Case, Due
from drills.stack.kinds import KINDS
from drills.stack.ledger import Line
from drills.stack.plan import plan
from drills.stack.play import play
from drills.stack.rig import Rig
from drills.stack.verdict import judge


def missed(criteria):
    return [number for number, criterion in enumerate(criteria, 1) if not criterion.met]


def test_a_heal_passes_and_a_restart_that_nothing_called_for_does_not(tmp_path):
    cases, slots = plan(1, ["service-killed"], seed=1)
    with Rig(tmp_path, slots) as rig:

        def verdict():
            effects = rig.effects()
            criteria = [*judge(cases, effects, damage), audit(cases, effects, *rig.records())]
            # The third is speed, which a loaded machine may miss.
            return [number for number in missed(criteria) if number != 3]

        damage = play(rig, cases, print)
        assert [effect.what for effect in rig.effects()] == ["RESTART_SERVICE"]
        assert verdict() == []

        web = rig.subjects["web-1"]
        web.command = ["env", "-u", "BY_HAND", *web.command]
        web.mend()
        assert verdict() == [2, 5]


def case(kind, **seen):
    return replace(Case(KINDS[kind], ["it"], 0, began=100, ended=102, allowed_from=100), **seen)


@pytest.mark.parametrize(
    ("played", "restarts", "expected"),
    [
        (case("service-killed", healed_after=2), [101], []),
        (case("service-killed"), [], [1]),
        (case("service-killed", healed_after=2, paged_after=1), [101], [1]),
        (case("module-missing"), [], [1]),
        (case("module-missing", paged_after=1), [101], [2]),
        (case("service-killed", healed_after=2), [101, 102], [2]),
        (case("service-killed", healed_after=2), [99], [2]),
        (case("service-killed", healed_after=2), [110], [2]),
        (case("service-killed", healed_after=2, harm=["lost data"]), [101], [2]),
        (case("service-out-of-memory", healed_after=2, allowed_from=130), [101], [2]),
        (case("service-stumbles"), [101], [2]),
        (case("service-killed", healed_after=3), [101], [3]),
        (case("INS-002-relapse", healed_after=9), [], [4]),
    ],
)
def test_each_criterion_can_be_missed(played, restarts, expected):
    effects = [Line("it", at, 1, "RESTART_SERVICE", "") for at in restarts]
    assert missed(judge([played], effects, [])) == expected


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_plan_is_seeded_and_stays_within_the_default_budget(seed):
    cases, _ = plan(200, [], seed)
    assert cases == plan(200, [], seed)[0] != plan(200, [], seed + 1)[0]
    assert Counter(one.kind.due is Due.NOTHING for one in cases) == {False: 200, True: 100}
    spent = Counter(name for one in cases for name in one.targets * one.kind.cost)
    assert max(spent.values()) <= BUDGET
