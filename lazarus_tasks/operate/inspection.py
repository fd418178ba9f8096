"""`lazarus test`: look at a target from the worker that would heal it."""

from datetime import timedelta
from typing import Any

from lazarus_tasks.healers import Fault, Healer, HealError
from lazarus_tasks.healers.examination import examine as examine
from lazarus_tasks.model.base import ulid
from lazarus_tasks.settings.target import Target
from lazarus_tasks.stages import hosts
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


def subject(services: Services, request_id: str) -> str | None:
    key = f"inspection:{request_id}"
    asked = services.store.states.load([key]).states()[key]
    return asked["target"] if asked else None


def inspect(services: Services, request_id: str) -> list[Wakeup]:
    healer = services.settings.target(subject(services, request_id))
    if isinstance(healer, Healer) and hosts.is_ours(services, healer):
        found = services.intake.clean(_examined(services, healer))
        services.store.states.change(f"inspection:{request_id}", lambda _: (found, None), _KEEP)
    return []


def _examined(services: Services, healer: Healer) -> dict[str, Any]:
    if (host := services.settings.token_host(healer)) is None:
        return examine(services.settings, services.home, healer)
    try:
        return dict(hosts.ask(services, healer, healer.name, "examine"), target=healer.name)
    except (hosts.HostAway, HealError) as error:
        unseen = {"fault": Fault.CANNOT_TELL.value, "evidence": "it was not probed", "remedies": {}}
        return {"target": healer.name, "machine": host, "problems": [str(error)], **unseen}
