"""The whole configuration."""

from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from lazarus_tasks.model.enums import ActionType, ErrorType, squash
from lazarus_tasks.settings import pipeline
from lazarus_tasks.settings.base import (
    LocalPath,
    Names,
    Pattern,
    Seconds,
    Section,
    mistake,
    nearest,
)
from lazarus_tasks.settings.discovery import Rule
from lazarus_tasks.settings.error_types import ErrorTypes, SafetyRules
from lazarus_tasks.settings.notifications import Notifications
from lazarus_tasks.settings.policy import Ladders
from lazarus_tasks.settings.scripts import ScriptSettings
from lazarus_tasks.settings.signatures import Signatures
from lazarus_tasks.settings.silences import RecurringSilence
from lazarus_tasks.settings.target import Label, Mode, Target, is_instance_name, worker_command


@cache
def healer_kinds() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group="lazarus.healers")}


def _of_its_kind(value: Any, info: ValidationInfo) -> Target:
    return _declared(value, info.context or {}, (info.data or {}).get("defaults", 1))


def _declared(value: Any, context: dict[str, Any], defaults: int) -> Target:
    kinds = healer_kinds()
    if not isinstance(value, dict) or not value.get("kind"):
        raise mistake(f"needs a kind: one of {', '.join(sorted(kinds))}")
    kind = str(value["kind"]).lower()
    if kind not in kinds:
        raise mistake(
            f"no healer for {kind!r} is installed; {nearest(kind, sorted(kinds))}", "kind"
        )
    healer: type[Target] = kinds[kind].load()
    return healer.model_validate({**value, "kind": kind}, context=context | {"defaults": defaults})


class Security(Section):
    redact_patterns: list[Pattern] = Field(default_factory=list)
    """Another name for `additionalPatterns`. Both lists apply."""
    additional_patterns: list[Pattern] = Field(default_factory=list)
    """Patterns for secrets of your own. They are case-sensitive, and the whole match is
    replaced."""
    safe_env_vars: Names | None = None
    """The variables whose values script repair leaves readable and shows to the coding agent. By
    default they are PATH, HOME, USER, SHELL, LANG, TERM, TMPDIR, CI and NODE_ENV."""

    @property
    def patterns(self) -> tuple[str, ...]:
        """Applied on top of the built-in ones, which cannot be turned off."""
        return (*self.redact_patterns, *self.additional_patterns)


class Logging(Section):
    level: Annotated[
        Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"],
        BeforeValidator(lambda level: {"WARN": "WARNING"}.get(name := str(level).upper(), name)),
    ] = "INFO"
    """The lowest level that is logged."""
    format: str | None = None
    """`json`, `text`, or a format string of Python's `logging`. The default is `text` on a terminal
    and `json` elsewhere."""
    file: LocalPath | None = None
    """A file to log to."""
    rotation: Annotated[int, Field(ge=0)] = 10
    """The size in MB at which the file is rotated."""
    retention: PositiveInt = 10
    """How many rotated files are kept."""
    console: bool = True
    """Whether to log to standard error."""


class Settings(ScriptSettings):
    mode: Mode
    """With `act`, Lazarus applies remedies. With `observe`, it decides and records, but never
    acts."""
    defaults: Annotated[int, Field(ge=1, le=2)]
    """Which release's defaults you have agreed to, so that an upgrade grants no autonomy. With `2`,
    which `lazarus init` writes, the remedies for the newer error types are GUARDED instead of
    MANUAL."""
    settle_time: Seconds
    """How long the file must be left alone before a change that removes or loosens something takes
    effect."""
    server: pipeline.Server
    """The HTTP server, which takes reports and serves the API and the console."""
    ingestion: pipeline.Ingestion
    """How reports are accepted, limited and grouped."""
    detection: pipeline.Detection
    """How surges, relapses and contradictions are noticed."""
    decision: pipeline.Decision
    """How long Lazarus waits before it acts, pages, reminds or closes an incident."""
    healing: pipeline.Healing
    """How remedies are retried and bounded, and how script repair uses a coding agent."""
    circuit_breaker: pipeline.CircuitBreaker
    """Each action on each target has a circuit breaker, which holds back a remedy that keeps
    failing."""
    retention: pipeline.Retention
    """How long MongoDB keeps records."""
    storage: pipeline.Storage = Field(default_factory=pipeline.Storage)
    """The Redis and MongoDB to use. `lazarus up` runs its own for whichever you leave out."""
    notifications: Notifications
    """Where people are told, and of what."""
    silences: list[RecurringSilence] = Field(default_factory=list)
    """Recurring maintenance windows, during which the matching targets get no remedies and cause no
    pages."""
    security: Security = Field(default_factory=Security)
    """What is redacted beyond the built-in rules, which cannot be turned off."""
    logging: Logging = Field(default_factory=Logging)
    """Lazarus's own log."""
    operators: dict[str, pipeline.Operator] = Field(default_factory=dict)
    """Operators with tokens of their own, whose names appear in the audit trail."""
    hosts: dict[Label, pipeline.Host] = Field(default_factory=dict)
    """The machines that run `lazarus host`, by the name that their targets have as `host`."""
    error_types: ErrorTypes = Field(default_factory=dict)
    """Declares error types of your own, or changes how long errors of a shipped type must last."""
    signatures: Signatures
    """Patterns that give an error its type. Yours are added to the shipped ones."""
    safety_rules: SafetyRules
    """How far Lazarus may go alone for each error type. `TYPE: LEVEL` is short for `TYPE: {default:
    LEVEL}`, and a type with no rule is MANUAL."""
    ladders: Ladders
    """The rungs to try for each error type, gentlest first. A rung may be written as one step or a
    list of steps, and a step as the name of an action."""
    groups: dict[str, pipeline.Group] = Field(default_factory=dict)
    """Limits on how many targets of one group are healed at the same time."""
    targets: dict[str, Annotated[Target, PlainValidator(_of_its_kind)]] = Field(
        default_factory=dict
    )
    """The things that Lazarus may probe and heal, by name."""
    discover: list[Rule] = Field(default_factory=list)
    """Rules that make a target of each container, unit, program or workload that fits them."""

    _context: dict[str, Any] = {}  # noqa: RUF012
    # Set by the loader: the user's file, and where each key was written.
    _file: Path | None = None
    _places: dict[tuple[str, ...], str] = {}  # noqa: RUF012

    @property
    def file(self) -> Path | None:
        return self._file

    @property
    def folder(self) -> Path:
        return self._file.parent if self._file else Path.cwd()

    @property
    def types(self) -> list[ErrorType]:
        """The shipped types, and then the user's own."""
        return list(dict.fromkeys((*ErrorType, *self.error_types)))

    def place(self, *keys: str | int) -> str:
        """`file:line` of a key, or of the nearest section above it."""
        return place_of(self._places, keys)

    def is_written(self, *keys: str) -> bool:
        """Does this very key stand in one of the user's files?"""
        place = self._places.get(tuple(map(squash, keys)))
        return place is not None and not place.startswith("config/")

    def target(self, name: str | None) -> Target | None:
        """The declaration behind `name` or `name/instance`."""
        declared, slash, instance = (name or "").partition("/")
        target = self.targets.get(declared)
        # Checked here too, as a name may come from Redis, which any sender can write to.
        return None if target and slash and not is_instance_name(instance) else target

    def token_host(self, target: Target | None) -> str | None:
        """The target's host, if that runs `lazarus host` and not a worker."""
        return target.host if target and target.host in self.hosts else None

    def worker_command(self, target: Target) -> str:
        """What has to run for the target to be healed."""
        if host := self.token_host(target):
            return f"lazarus host {host} --url URL"
        return worker_command(target)

    def declare(self, declaration: dict[str, Any]) -> Target:
        """A target as if it stood in the file. Raises ValueError."""
        return _declared(declaration, self._context, self.defaults)

    @field_validator("targets", mode="before")
    @classmethod
    def _named(cls, targets: Any) -> Any:
        if not isinstance(targets, dict):
            return targets
        return {
            str(name): {**target, "name": str(name)} if isinstance(target, dict) else target
            for name, target in targets.items()
        }

    @model_validator(mode="after")
    def _references_hold(self) -> Self:
        for name, target in self.targets.items():
            for needed in target.depends_on:
                if needed not in self.targets:
                    hint = nearest(needed, list(self.targets))
                    raise mistake(f"{needed} is no target; {hint}", "targets", name, "dependsOn")
            if target.watch and not target.can_watch():
                raise mistake("needs a probe to watch with", "targets", name, "watch")
            if target.watch and target.each:
                raise mistake("cannot be used with `each`", "targets", name, "watch")
        try:
            TopologicalSorter({n: t.depends_on for n, t in self.targets.items()}).prepare()
        except CycleError as error:
            circle = error.args[1]
            problem = f"goes round in a circle: {' > '.join(circle)}"
            raise mistake(problem, "targets", circle[0], "dependsOn") from None
        return self

    @model_validator(mode="after")
    def _tokens_differ(self) -> Self:
        owners = {each.token: f"the operator {name}" for name, each in self.operators.items()}
        for name, host in self.hosts.items():
            if host.token and host.token in owners:
                problem = f"is also the token of {owners[host.token]}; give each its own"
                raise mistake(problem, "hosts", name, "token")
            owners[host.token] = f"the host {name}"
        return self

    @model_validator(mode="after")
    def _rules_make_targets(self, info: ValidationInfo) -> Self:
        self._context = info.context or {}
        for number, rule in enumerate(self.discover):
            try:
                example = self.declare(rule.example())
            except ValidationError as error:
                first = error.errors()[0]
                keys = (*first["loc"], *first.get("ctx", {}).get("at", ()))
                keys = keys if keys[:1] == (rule.manager,) else ("target", *keys)
                problem = first["msg"].removeprefix("Value error, ")
                raise mistake(problem, "discover", number, *keys) from None
            for needed in set(example.depends_on) - set(self.targets):
                raise mistake(f"{needed} is no target", "discover", number, "target", "dependsOn")
        return self

    @model_validator(mode="after")
    def _actions_exist(self) -> Self:
        known = {*ActionType, *(a for target in self.targets.values() for a in target.actions())}
        sections: dict[tuple[str, ...], Ladders] = {("ladders",): self.ladders}
        sections |= {("targets", n, "ladders"): t.ladders for n, t in self.targets.items()}
        for section, ladders in sections.items():
            for error_type, rungs in ladders.items():
                for number, rung in enumerate(rungs):
                    for step in rung.steps:
                        if step.action not in known:
                            hint = nearest(step.action, sorted(known))
                            problem = f"{step.action} is no action; {hint}"
                            raise mistake(problem, *section, error_type, number)
        return self


def place_of(places: dict[tuple[str, ...], str], keys: tuple[str | int, ...]) -> str:
    path: tuple[str, ...] = ()
    for key in keys:
        # Shorthands leave out levels that the schema has, such as a rung's `do`.
        if (*path, squash(str(key))) in places:
            path = (*path, squash(str(key)))
    return places.get(path, "")
