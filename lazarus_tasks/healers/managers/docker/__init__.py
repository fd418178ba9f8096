"""Docker, through the Engine API."""

from lazarus_tasks.healers.managers.docker.container import Container
from lazarus_tasks.healers.managers.docker.engine import Engine

__all__ = ["Container", "Engine"]
