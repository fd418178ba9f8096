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
    """A unique name. A signature with the id of a shipped one replaces it."""
    name: str
    """A title for people to read."""
    type: TypeName
    """The error type that a match gives."""
    patterns: Annotated[list[Pattern], BeforeValidator(listed), Field(min_length=1)]
    """One of these must match. Letter case is ignored, and `^` and `$` match at each line."""
    only_with: Annotated[list[Pattern], BeforeValidator(listed)] = Field(default_factory=list)
    """One of these must also be somewhere in the event, including its stack frames."""
    unless: Annotated[list[Pattern], BeforeValidator(listed)] = Field(default_factory=list)
    """None of these may be in the event."""
    in_frames: bool = True
    """Whether `patterns` and `unless` also read stack frames. Quoted source lines never match
    `patterns`."""
    confidence: Annotated[float, Field(gt=0, le=1)] = 0.95
    """Ranks the signatures that match, and is not a measured probability. No shipped signature has
    more than the default, so yours wins a tie."""
    required_context: Names = Field(default_factory=list)
    """If the event's context lacks one of these keys, a remedy that changes something waits for
    approval. The event is still recognised."""
    severity: SeverityName = Severity.ERROR
    """An event of severity ERROR is queued as if it had this one."""
    auto_heal_safe: bool = False
    """Unless this is true, a remedy that changes something waits for approval."""
    suggested_action: ActionName | None = None
    """An action to try first, if the type has its shipped ladder and that lacks the action."""
    examples: Names = Field(default_factory=list)
    """Texts that it must match. `lazarus validate` tries them."""
    counter_examples: Names = Field(default_factory=list)
    """Texts that it must not match. `lazarus validate` tries them."""


class Override(Section):
    condition: Annotated[str, AfterValidator(_parsed)]
    """A comparison of facts, such as `recentAttempts > 1 and environment == 'production'`."""
    safety: SafetyName
    """The level that applies when the condition holds."""
    reason: str = ""
    """Why, in words that are shown with the decision."""


class SafetyRule(Section):
    default: SafetyName
    """The level that applies when no override does."""
    overrides: list[Override] = Field(default_factory=list)
    """Exceptions to the default. The first whose condition holds sets the level."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"default": value} if isinstance(value, str) else value


class HttpCall(Section):
    url: Url
    """The address to call."""
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    """The request's method."""
    headers: dict[str, str] = Field(default_factory=dict)
    """Headers to send."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value


class Step(Section):
    """An action by name, or the operator's own command or HTTP call."""

    action: ActionName
    """The name of an action. A step has exactly one of `action`, `command` and `http`."""
    command: Argv | None = None
    """A command of your own."""
    http: HttpCall | None = None
    """An HTTP call of your own. An address alone is short for `{url: ADDRESS}`."""
    name: Annotated[str, Field(pattern=r"^[\w.\- ]{1,60}\Z")] | None = None
    """What timelines and its circuit breaker call your own step."""
    check: Argv | None = None
    """For your own step, a command that exits 0 when the fault is not there. It runs before the
    step and after it."""
    undo: Argv | None = None
    """For your own step, a command that runs if the step or its rung fails, and on `lazarus
    rollback`."""
    timeout: Interval | None = None
    """Replaces the target's `timeout` for this step."""
    parameters: dict[str, Annotated[Names, Field(min_length=1)]] = Field(default_factory=dict)
    """For each parameter, the values that `lazarus modify --set` may choose from. The first is the
    default."""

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
    """One step, or several that run in turn. One approval covers them all."""
    finally_: Annotated[list[Step], BeforeValidator(listed)] = Field([], alias="finally")
    """Steps that run last, whatever happened, once any step has touched the target."""
    safety: SafetyName = Safety.AUTO
    """The least strict level at which the rung may run."""
    attempts: PositiveInt | None = None
    """How often the rung is tried. The default is `healing.maxRetries`."""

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
