"""Many tasks of an agent that takes directives fail together."""

from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import pytest

from lazarus_tasks.client import Client
from tests.stack import QUICK, Stack

AGENT = {
    "kind": "agent",
    "directives": ["MODEL_FALLBACK", "TASK_RETRY"],
    "models": ["small", "large", "huge"],
    "budget": {"max": 1},
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    targets = dict.fromkeys(("many", "deep", "doomed"), AGENT)
    # The failed retries of several tasks open the breaker, which would hold the rest for a minute.
    config = QUICK | {"targets": targets, "circuitBreaker": {"resetTimeoutMs": "200ms"}}
    with Stack(tmp_path_factory.mktemp("bursts"), config) as running:
        yield running


def burst(stack, name, tasks, working):
    """The fallbacks that were asked for, the tasks that got done, and what each task heard."""
    moves, done = [], []

    def retry(directive):
        if directive.arguments.get("model") not in working:
            return False
        return done.append(directive.arguments["taskId"])

    with Client(name, url=stack.url, spool_dir=stack.folder / "spool") as lazarus:
        lazarus.listen(
            {"MODEL_FALLBACK": lambda move: moves.append(move.arguments["to"]), "TASK_RETRY": retry}
        )
        errors = [
            lazarus.report(
                "Error code: 429",
                type="model_rate_limit",
                context={"taskId": task, "model": "small"},
            )
            for task in map(str, range(tasks))
        ]
        with ThreadPoolExecutor(4) as pool:
            heard = [outcome.state for outcome in pool.map(lazarus.outcome, errors, repeat(300))]
    return moves, sorted(map(int, done)), heard


@pytest.mark.timeout(400)
def test_a_hundred_tasks_recover_on_one_fallback_and_one_unit_of_budget(stack):
    moves, done, heard = burst(stack, "many", 100, working=["large"])
    assert (moves, done, heard) == (["large"], list(range(100)), ["healed"] * 100)
    assert len({incident["outageId"] for incident in stack.incidents(component="many")}) == 1


def test_each_task_gets_past_a_fallback_that_fails_too(stack):
    moves, done, heard = burst(stack, "deep", 4, working=["huge"])
    assert (moves, done, heard) == (["large", "huge"], list(range(4)), ["healed"] * 4)


def test_each_task_hears_that_lazarus_gave_up(stack):
    _, done, heard = burst(stack, "doomed", 2, working=[])
    assert (done, heard) == ([], ["unhealed"] * 2)
