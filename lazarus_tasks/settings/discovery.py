"""A rule that makes a target of each container, unit, program or workload that fits it."""

import hashlib
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from lazarus_tasks.model.enums import squash
from lazarus_tasks.settings.base import Interval, Names, Seconds, Section, mistake

# Each manager's key, the key that names the thing in its long form, and such a name.
MANAGERS = {
    "systemd": ("unit", "example.service"),
    "docker": ("container", "example"),
    "supervisor": ("program", "example"),
    "kubernetes": ("workload", "deployment/example"),
}
# These would be the same for every target of a rule, and so be wrong for all but one.
_NOT_SHARED = {"name", "probe", "url", "restart", "start", "pidfile", "each", *MANAGERS}

# YAML reads `autoheal: true` as a boolean.
_Text = Annotated[str, BeforeValidator(lambda v: str(v).lower() if isinstance(v, bool) else v)]
_Line = str | dict[str, Any] | None


class Rule(Section):
    systemd: _Line = None
    """Selects units. Write it as in a target, but with a pattern in place of the name. A rule names
    exactly one manager."""
    docker: _Line = None
    """Selects containers in the same way."""
    supervisor: _Line = None
    """Selects supervisord's programs in the same way."""
    kubernetes: _Line = None
    """Selects workloads in the same way."""
    labels: dict[str, _Text] = Field(default_factory=dict)
    """The labels that a container or workload must have, each value a pattern. On Kubernetes,
    annotations count too."""
    exclude: Names = Field(default_factory=list)
    """Patterns of names to leave out."""
    prefix: Annotated[str, Field(pattern=r"^[\w.\-]*\Z")] = ""
    """Goes before each target's name, which is otherwise that of the container, unit, program or
    workload."""
    every: Interval = timedelta(seconds=10)
    """How often the manager is asked. While it cannot be asked, the last selection holds."""
    forget_after: Seconds = timedelta(minutes=5)
    """How long something that has gone stays a target, since it may be about to be recreated."""
    target: dict[str, Any] = Field(default_factory=dict)
    """The keys of each target that the rule makes. By default `watch` is `10s`, and `kind` is
    `service`, or `database` for the well-known ones."""

    @model_validator(mode="after")
    def _selects(self) -> Self:
        if sum(getattr(self, key) is not None for key in MANAGERS) != 1:
            raise mistake(f'needs exactly one of {", ".join(MANAGERS)}, such as docker: "shop-*"')
        if self.labels and not (self.docker or self.kubernetes):
            raise mistake(f"{self.manager} has no labels; select by a pattern", "labels")
        for key in self.target:
            if squash(key) in _NOT_SHARED:
                raise mistake("is about one target; declare that under `targets`", "target", key)
        if str(self.target.get("kind", "service")).lower() not in ("service", "database", "agent"):
            raise mistake("must be service, database or agent", "target", "kind")
        return self

    @property
    def manager(self) -> str:
        return next(key for key in MANAGERS if getattr(self, key) is not None)

    @property
    def pattern(self) -> str:
        return str(self._long_form.get(MANAGERS[self.manager][0], "*"))

    @property
    def host(self) -> str | None:
        return self.target.get("host")

    @cached_property
    def key(self) -> str:
        """Stands for what the rule selects, so that a changed rule inherits no selection."""
        selecting = (self.manager, self._long_form, self.labels, self.exclude, self.host)
        return hashlib.sha256(repr(selecting).encode()).hexdigest()[:16]

    def declaration(self, name: str, thing: str, kind: str = "service") -> dict[str, Any]:
        line = self._long_form | {MANAGERS[self.manager][0]: thing}
        return {"kind": kind, "watch": "10s", **self.target, "name": name, self.manager: line}

    def example(self) -> dict[str, Any]:
        return self.declaration("example", MANAGERS[self.manager][1])

    @property
    def _long_form(self) -> dict[str, Any]:
        line = getattr(self, self.manager)
        return line if isinstance(line, dict) else {MANAGERS[self.manager][0]: line}
