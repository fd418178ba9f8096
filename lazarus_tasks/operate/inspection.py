"""`lazarus test`: look at a target from the worker that would heal it."""

from datetime import timedelta
from typing import Any

from lazarus_tasks.healers import Healer
from lazarus_tasks.healers.examination import examine as examine
from lazarus_tasks.model.base import ulid
from lazarus_tasks.settings.target import Target
from lazarus_tasks.stages.base import Services, Wakeup, queue_of

_KEEP = timedelta(minutes=2)


def ask(services: Services, target: Target) -> Wakeup:
    request_id = ulid()
    services.store.states.change(
        f"inspection:{request_id}", lambda _: ({"target": target.name}, None), _KEEP
    )
    return Wakeup("inspect", request_id, queue=queue_of(target))


def answer(services: Services, request_id: str) -> dict[str, Any] | None:
    key = f"inspection:{request_id}"
    state = services.store.states.load([key]).states()[key]
    return state if state and "fault" in state else None


def inspect(services: Services, request_id: str) -> list[Wakeup]:
    key = f"inspection:{request_id}"
    asked = services.store.states.load([key]).states()[key]
    healer = services.settings.targets.get(asked["target"]) if asked else None
    if isinstance(healer, Healer) and healer.host == services.host:
        found = services.intake.clean(examine(services.settings, services.home, healer))
        services.store.states.change(key, lambda _: (found, None), _KEEP)
    return []
