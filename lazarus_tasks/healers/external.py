"""Things that Lazarus only watches, so that others can depend on them."""

from typing import Self

from pydantic import model_validator

from lazarus_tasks.healers.base import Healer
from lazarus_tasks.settings.base import mistake


class External(Healer):
    @model_validator(mode="after")
    def _can_be_observed(self) -> Self:
        if not self.probe and not self.heartbeat and not self.limits:
            raise mistake("an external target needs a probe, a heartbeat or limits")
        return self
