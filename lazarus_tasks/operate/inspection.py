"""`lazarus test`: look at a target from the worker that would heal it."""

import socket
from datetime import timedelta
from typing import Any

from lazarus_tasks.healers import Healer, Reading, limits
from lazarus_tasks.model.base import ulid
from lazarus_tasks.outage import ladders
from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target
from lazarus_tasks.stages.base import Services, Wakeup, queue_of

_KEEP = timedelta(minutes=2)


def problems_of(settings: Settings, healer: Healer) -> list[str]:
    rungs = (
        r for kind in settings.types for r in ladders.usable_rungs(settings, healer, kind, None)
    )
    own = [
        command
        for rung in rungs
        for step in rung.steps
        for command in (step.command, step.undo, step.check)
    ]
    return list(dict.fromkeys(healer.problems() + healer.missing_programs(*own)))


def examine(settings: Settings, home: Home, healer: Healer) -> dict[str, Any]:
    """Changes nothing."""
    state_dir = home.target_dir(healer.name)
    measured = limits.readings(healer, state_dir)
    probed = [healer.health(state_dir)] if healer.can_probe() or not measured else []
    reading = Reading.worst([*probed, *measured]) if measured else probed[0]
    remedies = {kind.value: rungs for kind, rungs in ladders.remedies_of(settings, healer).items()}
    return {
        "target": healer.name,
        "machine": socket.gethostname(),
        "fault": reading.fault.value,
        "evidence": reading.evidence,
        "problems": problems_of(settings, healer),
        "remedies": remedies,
    }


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
