"""Which targets a channel or a silence is for."""

import re
from collections.abc import Sequence
from fnmatch import translate
from functools import lru_cache
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from lazarus_tasks.settings.base import Names, Section, SeverityName, listed, mistake
from lazarus_tasks.settings.target import Target


def fits(patterns: Sequence[str], *values: str | None) -> bool:
    """With no pattern, anything does. A value that is not known fits no pattern."""
    if not patterns:
        return True
    matches = _any_of(tuple(patterns)).match
    return any(value and matches(value.lower()) for value in values)


@lru_cache(maxsize=1024)
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(translate(pattern.lower()) for pattern in patterns))


class Scope(Section):
    """Each key lists names or `*` patterns, and every key that is given must fit."""

    target: Names = Field(default_factory=list)
    """Names or `*` patterns of targets."""
    team: Names = Field(default_factory=list)
    """Names or patterns for the target's `team`."""
    host: Names = Field(default_factory=list)
    """Names or patterns for the target's `host`."""
    group: Names = Field(default_factory=list)
    """Names or patterns for the target's `group`."""

    def covers(self, name: str | None, target: Target | None) -> bool:
        """An instance is covered by its own name, or by its declaration's."""
        if target is None:
            return not (self.target or self.team or self.host or self.group)
        return (
            fits(self.target, name, target.name)
            and fits(self.team, target.team)
            and fits(self.host, target.host)
            and fits(self.group, target.group)
        )

    def among(self, targets: dict[str, Target]) -> list[str]:
        """The declared targets that it covers, in whole or in some instances."""
        instances = [pattern.partition("/")[2] for pattern in self.target if "/" in pattern]
        return [
            name
            for name, target in targets.items()
            if self.covers(name, target)
            or (target.each and any(self.covers(f"{name}/{each}", target) for each in instances))
        ]

    def written(self) -> dict[str, list[str]]:
        return {key: list(values) for key, values in self if values}

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.written():
            keys = ", ".join(type(self).model_fields)
            raise mistake(f'needs one of {keys}; `target: "*"` stands for every target')
        return self


class Route(Scope):
    environment: Names = Field(default_factory=list)
    """Names or patterns for the report's environment. For a probe's report, the target's own
    `match.environment` stands in."""
    severity: Annotated[list[SeverityName], BeforeValidator(listed)] = Field(default_factory=list)
    """The exact severities, so write `[ERROR, CRITICAL]` for ERROR and above."""
