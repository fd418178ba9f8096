"""Where people are told."""

from typing import Any

from pydantic import Field

from lazarus_tasks.settings.base import Section


class Notifications(Section):
    enabled: bool = True
    channels: list[dict[str, Any]] = Field(default_factory=list)
