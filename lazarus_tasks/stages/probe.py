"""Probe a target now, on its own host, because a decision depends on how it is."""

from lazarus_tasks.healers import Healer, Reading
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.stages.base import Services, Wakeup


def probe(services: Services, name: str) -> list[Wakeup]:
    """The sweep takes up whatever waits for the answer."""
    return [Wakeup("sweep")] if note_probe(services, name) else []


def note_probe(services: Services, name: str) -> Reading | None:
    target = services.settings.target(name)
    if not isinstance(target, Healer) or target.host != services.host or not target.can_probe():
        return None
    instance = name.partition("/")[2]
    reading = (target.as_instance(instance) if instance else target).health(
        services.home.target_dir(name)
    )
    said = services.intake.clean(reading.evidence)
    services.store.presence.note_probes(
        {name: {"at": utcnow(), "fault": reading.fault, "evidence": said}}
    )
    return reading
