"""What to do about an error: signatures, safety rules and ladders."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from lazarus_tasks.model.enums import ActionType, Safety, Severity
from lazarus_tasks.settings import conditions
from lazarus_tasks.settings.base import (
    Argv,
    Interval,
    Names,
    Pattern,
    SafetyName,
    Section,
    SeverityName,
    TypeName,
    Url,
    listed,
    mistake,
)


def action_name(name: object) -> str:
    """A built-in action in its fixed spelling, or one that a third party's healer adds."""
    try:
        return ActionType.read(name).value
    except ValueError:
        return str(name).upper()


def _parsed(condition: str) -> str:
    conditions.parse(condition)
    return condition


ActionName = Annotated[str, BeforeValidator(action_name)]


class Signature(Section):
    id: str
    name: str
    type: TypeName
    patterns: Annotated[list[Pattern], BeforeValidator(listed), Field(min_length=1)]
    # Looked for in the whole event: one of `only_with` must be there, and none of `unless`.
    only_with: Annotated[list[Pattern], BeforeValidator(listed)] = Field(default_factory=list)
    unless: Annotated[list[Pattern], BeforeValidator(listed)] = Field(default_factory=list)
    in_frames: bool = True
    # No shipped signature has more, so a user's own wins a tie.
    confidence: Annotated[float, Field(gt=0, le=1)] = 0.95
    required_context: Names = Field(default_factory=list)
    severity: SeverityName = Severity.ERROR
    auto_heal_safe: bool = False
    suggested_action: ActionName | None = None
    examples: Names = Field(default_factory=list)
    counter_examples: Names = Field(default_factory=list)


class Override(Section):
    condition: Annotated[str, AfterValidator(_parsed)]
    safety: SafetyName
    reason: str = ""


class SafetyRule(Section):
    default: SafetyName
    overrides: list[Override] = Field(default_factory=list)

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"default": value} if isinstance(value, str) else value


class HttpCall(Section):
    url: Url
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    headers: dict[str, str] = Field(default_factory=dict)

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value


class Step(Section):
    """An action by name, or the operator's own command or HTTP call."""

    action: ActionName
    command: Argv | None = None
    http: HttpCall | None = None
    name: Annotated[str, Field(pattern=r"^[\w.\- ]{1,60}$")] | None = None
    # Exits 0 when the fault that the step is for is not there.
    check: Argv | None = None
    undo: Argv | None = None
    timeout: Interval | None = None
    # The values that `modify` may choose from, by parameter; the first is the default.
    parameters: dict[str, Annotated[Names, Field(min_length=1)]] = Field(default_factory=dict)

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"action": value}
        if isinstance(value, dict) and "action" not in value:
            own = ActionType.CALL_HTTP if "http" in value else ActionType.RUN_COMMAND
            return {"action": own, **value}
        return value

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.action == ActionType.RUN_COMMAND) != (self.command is not None) or (
            self.action == ActionType.CALL_HTTP
        ) != (self.http is not None):
            raise mistake("a step is exactly one of: an action's name, `command` or `http`")
        for key in ("undo", "name", "check"):
            if getattr(self, key) and not self.is_own:
                raise mistake(f"only your own `command` or `http` step takes `{key}`", key)
        if self.action in (ActionType.ROLLBACK, ActionType.HALT):
            raise mistake(f"{self.action} is no step; use `undo`, or the safety level EMERGENCY")
        return self

    @property
    def is_own(self) -> bool:
        return self.command is not None or self.http is not None


class Rung(Section):
    do: Annotated[list[Step], BeforeValidator(listed), Field(min_length=1)]
    finally_: Annotated[list[Step], BeforeValidator(listed)] = Field([], alias="finally")
    safety: SafetyName = Safety.AUTO
    attempts: PositiveInt | None = None

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {"do": value}
        if "do" in value:
            return value
        own = {key: value[key] for key in ("safety", "attempts", "finally") if key in value}
        return {**own, "do": {key: item for key, item in value.items() if key not in own}}

    @property
    def steps(self) -> list[Step]:
        return [*self.do, *self.finally_]

    @property
    def parameters(self) -> dict[str, list[str]]:
        return {name: values for step in self.steps for name, values in step.parameters.items()}


Ladders = dict[TypeName, list[Rung]]
