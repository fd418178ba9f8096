import copy
import json
import random
from datetime import timedelta

import pytest

from lazarus_tasks.recognition.rates import observe
from lazarus_tasks.settings.pipeline import Detection
from tests.support import T0

HOUR = 3600


def detection(**changes):
    defaults = {"baselineWindow": "60m", "sensitivity": 2.5, "minSamples": 10}
    return Detection.model_validate(
        {**defaults, "insanityCheckInterval": "5s", "relapseWindow": "30s", **changes}
    )


def traffic(*phases, seed=1, clump=1):
    """Random arrivals as (second, count), for phases of (seconds, arrivals a minute)."""
    chance, start = random.Random(seed), 0
    for seconds, rate in phases:
        second = start
        while rate and (second := second + chance.expovariate(rate / 60)) < start + seconds:
            yield second, clump
        start += seconds


def surges(arrivals, **changes):
    state, found, settings = None, [], detection(**changes)
    for second, count in arrivals:
        state, surge = observe(state, count, T0 + timedelta(seconds=second), settings)
        if surge:
            found.append((second, surge))
    return found


def onsets(arrivals, **changes):
    return [second for second, surge in surges(arrivals, **changes) if surge.onset]


@pytest.mark.parametrize("rate, clump", [(0.05, 1), (0.5, 1), (5, 1), (50, 1), (2, 20)])
def test_steady_traffic_raises_no_alarm(rate, clump):
    assert onsets(traffic((12 * HOUR, rate), clump=clump)) == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rate, patience", [(0.5, 300), (5, 60), (50, 20)])
def test_a_tenfold_surge_is_announced_soon_and_once(rate, patience, seed):
    [onset] = onsets(traffic((HOUR, rate), (300, rate * 10), (HOUR, rate), seed=seed))
    assert HOUR < onset < HOUR + patience


def test_a_surge_is_reported_while_it_lasts_and_a_second_one_is_announced_again():
    found = surges(traffic((HOUR, 5), (300, 50), (HOUR, 5), (300, 50)))
    assert sum(surge.onset for _, surge in found) == 2
    late = [surge for second, surge in found if second < HOUR + 300][-1]
    assert late.baseline_rate == pytest.approx(5, rel=0.25)
    assert late.current_rate == pytest.approx(50, rel=0.25)
    assert late.z_score > 2.5
    assert not [second for second, _ in found if HOUR + 700 < second < 2 * HOUR]


def test_a_lasting_rise_becomes_the_baseline():
    found = surges(traffic((HOUR, 5), (4 * HOUR, 50)))
    assert sum(surge.onset for _, surge in found) == 1
    assert found[-1][0] < 3 * HOUR


@pytest.mark.parametrize(
    "arrivals, expected",
    [
        ([(0, 1), (HOUR, 500)], [HOUR]),  # duplicates count, and a quiet key divides by nothing
        ([(0, 1), (9000 * HOUR, 500)], [9000 * HOUR]),
        ([(0, 1), (HOUR, 9)], []),  # fewer than minSamples
        ([(0, 1), (400, 500)], []),  # too little history
        ([(0, 1), (HOUR, 5), (HOUR - 15, 5)], [HOUR - 15]),  # another worker's clock is behind
        ([(0, 1), (HOUR, 50), (2 * HOUR, 500)], [HOUR, 2 * HOUR]),
        ([(s, 1000 if s < HOUR else 1300) for s in range(0, 2 * HOUR, 10)], []),  # not doubled
    ],
)
def test_edges(arrivals, expected):
    assert onsets(arrivals) == expected


def test_a_higher_sensitivity_asks_for_more():
    arrivals = list(traffic((HOUR, 5), (300, 20)))
    assert onsets(arrivals)
    assert not onsets(arrivals, sensitivity=50)


def test_the_state_is_small_json_and_is_not_changed_in_place():
    state, settings = None, detection()
    for second, count in traffic((HOUR, 5)):
        before = copy.deepcopy(state)
        after, _ = observe(state, count, T0 + timedelta(seconds=second), settings)
        assert state == before
        state = json.loads(json.dumps(after))
    assert len(json.dumps(state)) < 400
