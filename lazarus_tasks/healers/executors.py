"""Who carries out a step, and how its answers cross the network."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter

from lazarus_tasks.healers.base import Applied, Ask, Healer, Reading
from lazarus_tasks.healers.own_steps import OwnStep
from lazarus_tasks.healers.release import ReleaseRollback
from lazarus_tasks.model.enums import ActionType
from lazarus_tasks.model.hosts import Call
from lazarus_tasks.settings.policy import Step

Executor = Healer | OwnStep | ReleaseRollback

_ANSWERS: dict[Call, Any] = {
    "health": Reading,
    "check": Reading,
    "verify": Reading,
    "apply": Applied | Ask,
    "rollback": str | Ask,
    "outcome": Applied | Ask | str,
    "snapshot": dict[str, Any] | None,
    "examine": dict[str, Any],
    "evidence": dict[str, str],
    "digest": str | None,
    "preview": str | None,
    "prepare": None,
}


def executor_of(healer: Healer, step: Step, follows: bool = False, last: bool = True) -> Executor:
    if step.action == ActionType.ROLL_BACK_RELEASE:
        return ReleaseRollback(healer)
    return OwnStep(healer, follows, last) if step.is_own else healer


@cache
def _adapter(call: Call) -> TypeAdapter[Any]:
    return TypeAdapter(_ANSWERS[call])


def read_answer(call: Call, value: Any) -> Any:
    """Raises ValueError."""
    return _adapter(call).validate_python(value)
