"""A look at a target and at what its remedies need, which changes nothing."""

import socket
from typing import Any

from lazarus_tasks.healers import Healer, Reading, limits
from lazarus_tasks.outage import ladders
from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.schema import Settings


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
