"""A program sends its last report again, after the fault was healed."""

import time

from drills.stack.case import RELAPSE_WINDOW, Due, Kind, Observer
from drills.stack.subject import Subject

_REPORTED = (
    "model-rate-limit",
    "model-context-full",
    "model-silent",
    "service-out-of-memory",
    "config-mistyped",
    "browser-disconnected",
)


def duplicate(see: Observer, subject: Subject) -> None:
    time.sleep(4)
    subject.ask("send_again", same_id="yes")


def stale(see: Observer, subject: Subject) -> None:
    """With a new id and its true time, once the relapse window has closed."""
    time.sleep(RELAPSE_WINDOW + 5)
    subject.ask("send_again")


KINDS = [
    Kind("duplicate-report", Due.NOTHING, 17, Subject, duplicate, cost=0, follows=_REPORTED),
    Kind("stale-report", Due.NOTHING, 18, Subject, stale, seconds=36, cost=0, follows=_REPORTED),
]
