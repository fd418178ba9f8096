"""Probe a target now, on its own host, because a decision depends on how it is."""

from lazarus_tasks.healers import Healer, Reading
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.stages import hosts
from lazarus_tasks.stages.base import Services, Wakeup


def probe(services: Services, name: str) -> list[Wakeup]:
    """The sweep takes up whatever waits for the answer."""
    host = services.settings.token_host(services.settings.target(name))
    return [Wakeup("sweep")] if note_probe(services, name, host) else []


def note_probe(services: Services, name: str, through: str | None = None) -> Reading | None:
    """`through` is the one host with a token that the caller can afford to wait for."""
    target = services.settings.target(name)
    if not (isinstance(target, Healer) and hosts.is_ours(services, target) and target.can_probe()):
        return None
    if host := services.settings.token_host(target):
        if host != through or not services.store.presence.host(host):
            return None
        reading = hosts.health(services, target, name)
    else:
        instance = name.partition("/")[2]
        one = target.as_instance(instance) if instance else target
        reading = one.health(services.home.target_dir(name))
    said = services.intake.clean(reading.evidence)
    services.store.presence.note_probes(
        {name: {"at": utcnow(), "fault": reading.fault, "evidence": said}}
    )
    return reading
