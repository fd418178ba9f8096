"""Where a step stands in its rung."""

from lazarus_tasks.healers.base import Healer, Job


def steps_after(target: Healer, job: Job) -> list[str]:
    """The actions that the rung goes on to. Only its last step has to end the fault."""
    rungs = (job.settings.ladders | target.ladders).get(job.event.type, [])
    for rung in rungs:
        for number, step in enumerate(rung.do):
            if step is job.step:
                return [later.action for later in rung.do[number + 1 :]]
    return []
