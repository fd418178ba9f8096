"""Notify: tell people what the timelines say."""

from lazarus_tasks.stages.base import Nudge, Services


def is_due(services: Services) -> bool:
    return False


def notify(services: Services) -> list[Nudge]:
    return []
