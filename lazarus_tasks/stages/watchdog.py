"""Tell the operator when a part of Lazarus itself is down, without the help of that part."""

from lazarus_tasks.stages.base import Services


class Watchdog:
    def __init__(self, services: Services) -> None:
        self._services = services

    def look(self) -> None:
        """Called every few seconds."""
