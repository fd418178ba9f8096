"""A report that is no error and leaves no trace, sent through every stage to prove that they work.

Intake sends it, it crosses dedup, detect and classify in a batch, and a heal worker takes it last.
"""

from datetime import timedelta

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import Priority
from lazarus_tasks.stages.base import Services, Wakeup, heal_queue
from lazarus_tasks.store.connection import Store

NAME = "canary"
EVERY = timedelta(seconds=15)
_PATIENCE = 3 * EVERY
_WHILE_STARTING = 60
STAGES = ("intake", "pipeline", "heal")


def left_pipeline(services: Services) -> list[Wakeup]:
    services.store.presence.note_canary("pipeline")
    served = services.store.presence.served_queues()
    heal = [queue for queue in served if queue.startswith(heal_queue("", None))]
    # The shortest name is that of no host.
    return [Wakeup(NAME, priority=Priority.CRITICAL, queue=min(heal, key=len))] if heal else []


def reached_heal(services: Services) -> list[Wakeup]:
    services.store.presence.note_canary("heal")
    return []


def stuck_in(store: Store) -> str | None:
    """The first stage that no canary has passed lately."""
    ages = store.presence.canary_ages()
    patience = _PATIENCE.total_seconds()
    return next((stage for stage in STAGES if ages.get(stage, float("inf")) > patience), None)


def complaint(stage: str) -> str:
    return (
        f"No canary report has passed the {stage} worker in the last {spell(_PATIENCE)}, though "
        "one is alive. It is starting, busy or stuck; see its log, and run `lazarus check`."
    )


def is_awaited(store: Store, seconds_up: float) -> bool:
    """The other workers may start later than intake, and health should not wait a whole period."""
    return seconds_up < _WHILE_STARTING and stuck_in(store) is not None
