"""The user's own error types, and what holds for a type that has no rule."""

from typing import Annotated, Any

from pydantic import AfterValidator

from lazarus_tasks.model.enums import ErrorType, Safety, squash
from lazarus_tasks.settings.base import Seconds, Section, TypeName
from lazarus_tasks.settings.policy import SafetyRule


class TypeSettings(Section):
    lasts: Seconds | None = None
    """How long errors of this type must go on before they count as a fault, and not as a blip."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {} if value is None else value


class _ManualByDefault(dict[ErrorType, SafetyRule]):
    def __missing__(self, kind: ErrorType) -> SafetyRule:
        return SafetyRule(default=Safety.MANUAL)


ErrorTypes = dict[TypeName, TypeSettings]
SafetyRules = Annotated[
    dict[TypeName, SafetyRule], AfterValidator(lambda rules: _ManualByDefault(rules))
]


def declared_types(values: dict[str, Any]) -> list[str]:
    """The names under `errorTypes` as written. Other sections are validated against them."""
    sections = (value for key, value in values.items() if squash(str(key)) == "errortypes")
    return [str(name) for section in sections if isinstance(section, dict) for name in section]
