"""Queues, and the roles that consume them. Within a priority, earlier queues go first."""

from collections.abc import Sequence

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.enums import Priority
from lazarus_tasks.settings.base import nearest
from lazarus_tasks.settings.schema import healer_kinds
from lazarus_tasks.stages.base import heal_queue
from lazarus_tasks.store import parcels

# Later stages first, so that what has been started gets finished.
BATCH_STAGES = ["lazarus.classify", "lazarus.detect", "lazarus.dedup"]
TIMERS = "lazarus.timers"
NOTIFY = "lazarus.notify"
QUEUE_OF_TASK = {"approve": TIMERS, "sweep": TIMERS}
KOMBU_PRIORITY = {Priority.CRITICAL: 0, Priority.HIGH: 3, Priority.MEDIUM: 6, Priority.LOW: 9}
DEFAULT_ROLES = ("intake", "pipeline", "heal")


def queues_of(roles: Sequence[str], host: str | None) -> list[str]:
    kinds = {kind: [heal_queue(kind, host)] for kind in sorted(healer_kinds())}
    heal = [queue for queues in kinds.values() for queue in queues]
    known = {
        # The queues that senders write to are read by the collector, not by Celery.
        "intake": [parcels.QUEUE],
        "pipeline": [TIMERS, *BATCH_STAGES],
        "heal": heal if host else [*heal, NOTIFY],
        "notify": [NOTIFY],
        **kinds,
    }
    for role in roles:
        if role not in known:
            raise LazarusError(f"{role!r} is no worker role; {nearest(role, list(known))}")
    ordered = sorted(roles, key=lambda role: role == "intake")
    return list(dict.fromkeys(queue for role in ordered for queue in known[role]))


def is_slow(queue: str) -> bool:
    """Such work needs a pool of processes. The rest is quick, and fastest with no pool."""
    return queue == NOTIFY or queue.startswith("lazarus.heal.")
