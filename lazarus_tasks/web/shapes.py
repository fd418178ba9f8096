"""Bodies and answers, as /openapi.json describes them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel

from lazarus_tasks.model.enums import ErrorType, Severity, SignalType
from lazarus_tasks.settings.base import Interval, Seconds
from lazarus_tasks.sources.events import storable

_AS_DURATION = WithJsonSchema({"type": ["string", "number"], "examples": ["10m", 600]})
Name = Annotated[str, Field(min_length=1, max_length=256, pattern=r"^[^\x00-\x1f]+$")]
Note = Annotated[str, Field(max_length=500), AfterValidator(storable)]
Length = Annotated[Interval, _AS_DURATION]
LengthOrZero = Annotated[Seconds, _AS_DURATION]


class Body(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="forbid")


class _Lenient(Body):
    model_config = ConfigDict(extra="allow")


class Report(_Lenient):
    """Keys and names are read in any letter case, and other keys are kept in the context."""

    message: str = Field(min_length=1)
    id: str | None = Field(None, description="Makes a resend harmless.")
    component: str | None = None
    instance: str | None = None
    environment: str | None = None
    type: str | None = Field(None, description=f"Your own, or one of: {', '.join(ErrorType)}.")
    severity: Literal[*(level.value for level in Severity)] | None = None  # type: ignore[valid-type]
    stack_trace: str | None = None
    context: dict[str, Any] | None = None
    occurred_at: datetime | None = None
    tags: list[str] | None = None
    correlation_id: str | None = None
    fingerprint: str | None = Field(None, description="Groups by this instead of the message.")


class Signal(_Lenient):
    type: Literal[*(kind.value for kind in SignalType)]  # type: ignore[valid-type]
    component: str = Field(min_length=1)
    context: dict[str, Any] | None = None
    fingerprint: str | None = None


class Receipt(Body):
    accepted: int
    ids: list[str | None]
    rejected: list[dict[str, Any]]


class HealRequest(_Lenient):
    error_id: str
    action: str | int


class Answer(_Lenient):
    success: bool
    message: str | None = None
    error: str | None = None
    escalate: bool | None = Field(None, description="Asking again cannot help.")
    metadata: dict[str, Any] | None = None


class Problem(_Lenient):
    error: str


ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "Refused; `error` says why."},
    503: {"model": Problem, "description": "It cannot be done now; see `Retry-After`."},
}


def described(
    body: type[Body], answer: type[BaseModel] | None, status: int = 200, lists: bool = True
) -> dict[str, Any]:
    """For a route that reads its body itself, more leniently than a schema can say."""
    schema = body.model_json_schema()
    either = {"anyOf": [schema, {"type": "array", "items": schema, "minItems": 1}]}
    content = {"application/json": {"schema": either if lists else schema}}
    return {
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
        "responses": {**ERRORS, **({status: {"model": answer}} if answer else {})},
    }
