"""How a target is probed."""

import re
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Any, Self
from urllib.parse import quote, urlsplit

from pydantic import Field, ValidationInfo, field_validator, model_validator

from lazarus_tasks.settings.base import (
    Argv,
    HostPort,
    Interval,
    LocalPath,
    Section,
    Url,
    has_new_defaults,
    mistake,
)

_INSTANCE = "{instance}"


class Probe(Section):
    http: Url | None = None
    """A GET of this address must answer below 400. No proxy is used. A probe has exactly one of
    `http`, `tcp` and `command`."""
    tcp: HostPort | None = None
    """This address must accept a connection, which a hung process still does."""
    command: Argv | None = None
    """This command must exit 0."""
    timeout: Interval = timedelta(seconds=2)
    """How long the answer may take."""
    status: Annotated[int, Field(ge=100, le=599)] | None = None
    """The exact HTTP status that counts as healthy."""
    contains: str | None = None
    """Text that the body or the command's output must hold."""
    headers: dict[str, str] = Field(default_factory=dict)
    """Headers to send."""
    ca: LocalPath | None = None
    """A PEM file to trust in place of the public authorities. It may be the server's own
    certificate."""
    insecure: bool = False
    """Accepts any certificate."""
    strict: bool = Field(default=None, validate_default=True)
    """The body must end in time, and a redirect on the same server is followed. This is the default
    with `defaults: 2`."""
    # The others, when a list was written.
    also: list["Probe"] = Field(default_factory=list)

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
            return {**value[0], "also": value[1:]}
        if isinstance(value, str | list):
            raise mistake("must name its way: {http: URL}, {tcp: HOST:PORT} or {command: [...]}")
        return value

    @field_validator("strict", mode="before")
    @classmethod
    def _strict_by_default(cls, written: Any, info: ValidationInfo) -> Any:
        return has_new_defaults(info.context) if written is None else written

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(way is not None for way in (self.http, self.tcp, self.command)) != 1:
            raise mistake("needs exactly one of http, tcp and command; for several, write a list")
        if self.tcp and self.contains:
            raise mistake("a tcp probe reads no answer; use http or command", "contains")
        if (self.ca or self.insecure) and not (self.http or "").startswith("https://"):
            raise mistake("ca and insecure are only for an https:// address")
        if self.ca and self.insecure:
            raise mistake("use either ca or insecure, not both", "insecure")
        return self

    @property
    def all(self) -> list["Probe"]:
        return [self, *(probe for other in self.also for probe in other.all)]

    @property
    def address(self) -> tuple[str, int] | None:
        with suppress(ValueError):
            parts = urlsplit(self.http or f"//{self.tcp or ''}")
            if parts.hostname and not self.instance_picks_server:
                return parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
        return None

    @property
    def lacks_instance(self) -> bool:
        return _INSTANCE in (self.http or self.tcp or "")

    @property
    def instance_picks_server(self) -> bool:
        return _INSTANCE in (re.split("[/?#]", self.http)[2] if self.http else self.tcp or "")

    def for_instance(self, instance: str, allowed: list[str]) -> Self:
        """The name comes from a report, so it must not lead to a server that was not declared."""
        filled: dict[str, Any] = {"also": [p.for_instance(instance, allowed) for p in self.also]}
        picks = self.instance_picks_server
        if self.lacks_instance and instance and (not picks or _is_listed(instance, allowed)):
            way = "http" if self.http else "tcp"
            filled[way] = getattr(self, way).replace(_INSTANCE, quote(instance, ":" * picks))
        return self.model_copy(update=filled)


def _is_listed(instance: str, patterns: list[str]) -> bool:
    """Here a star stands for no dot or colon: `web-*` must not admit `web-1.example.org`."""
    rules = (re.escape(p).replace(r"\*", "[a-z0-9-]*") for p in patterns if p != "*")
    return any(re.fullmatch(rule, instance, re.IGNORECASE) for rule in rules)
