import math

import pytest

from lazarus_tasks.watch.trends import Course


def first_leak(level_at, seconds=3000, every=5):
    """The level at which a leak is first named, and the time that is said to be left."""
    course = Course()
    for at in range(0, seconds, every):
        course.add(at, level_at(at))
        if leak := course.leak(30):
            return level_at(at), leak[1]
    return None


@pytest.mark.parametrize(
    ("level_at", "seconds", "every"),
    [
        (lambda t: 0.2 + t / 1000, 800, 5),
        (lambda t: 0.2 + t / 1000 + (t % 20) / 400, 800, 5),
        (lambda t: 0.2 + t / 500_000, 400_000, 200),
    ],
    ids=["steady", "with garbage", "over days"],
)
def test_a_leak_is_named_before_the_limit(level_at, seconds, every):
    level, left = first_leak(level_at, seconds, every)
    assert 0.8 <= level < 0.9 and left == pytest.approx(seconds / 4, rel=0.4)


@pytest.mark.parametrize(
    "level_at",
    [
        lambda t: 0.95,
        lambda t: 0.95 * (1 - math.exp(-t / 60)),
        lambda t: min(0.2 + t / 1000, 0.75),
        lambda t: 0.5 if t < 500 else 0.9,
        lambda t: 0.5 + (t % 45) / 100,
        lambda t: 0.85 + t / 1e6,
    ],
    ids=["flat", "warming", "plateau", "step", "garbage", "creeping"],
)
def test_growth_that_will_not_reach_the_limit_is_no_leak(level_at):
    assert first_leak(level_at) is None


@pytest.mark.parametrize(
    ("levels", "stays", "falls"),
    [
        ([2, 2, 2], False, False),
        ([2, 2, 2, 2], True, False),
        ([2, 2, 0.5, 2, 2], False, False),
        ([5, 4, 3, 4], True, True),
    ],
)
def test_a_figure_must_stay_over_its_limit(levels, stays, falls):
    course = Course()
    for number, level in enumerate(levels):
        course.add(10 * number, level)
    assert (course.stays_over(30), course.is_falling(30)) == (stays, falls)
