"""Targets whose application may take directives."""

from datetime import timedelta
from typing import Any

from lazarus_tasks.healers.base import Ask, Fault, Healer, Job, Reading
from lazarus_tasks.settings.base import Interval


class Asking(Healer):
    directives: bool = False
    """Says that the application takes directives, so that Lazarus can ask it to reconnect."""
    answer_within: Interval = timedelta(seconds=30)
    """How long the application has to answer a directive."""

    def ask(self, job: Job, name: str, arguments: dict[str, Any]) -> Ask:
        return Ask(name, arguments, job.step.timeout or self.answer_within)


def with_answer(job: Job, reading: Reading) -> Reading:
    """The application's word proves a reconnect, unless Lazarus can see that it is wrong."""
    if job.answer is None or reading.fault is Fault.PRESENT:
        return reading
    said = "the application confirmed it" + (
        f": {job.answer.message}" if job.answer.message else ""
    )
    both = f"{reading.evidence}; {said}" if reading.fault is Fault.GONE else said
    return Reading.gone(both).after(reading)
