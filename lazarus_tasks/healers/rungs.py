"""Where a step stands in its rung."""

from lazarus_tasks.healers.base import Healer, Job


def steps_after(target: Healer, job: Job) -> list[str]:
    """The actions that the rung goes on to. Only its last step has to end the fault."""
    return _around(target, job)[1]


def steps_before(target: Healer, job: Job) -> list[str]:
    return _around(target, job)[0]


def _around(target: Healer, job: Job) -> tuple[list[str], list[str]]:
    rungs = (job.settings.ladders | target.ladders).get(job.event.type, [])
    for rung in rungs:
        for number, step in enumerate(rung.do):
            if step is job.step:
                actions = [other.action for other in rung.do]
                return actions[:number], actions[number + 1 :]
    return [], []
