"""Dedup: count each fault's reports in its window, atomically across workers."""

from collections import Counter
from datetime import timedelta

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.recognition import dedup as rules
from lazarus_tasks.stages.base import Services, Wakeup
from lazarus_tasks.store.batches import Taken

# A tally that has expired is simply followed by a new one.
_TALLY_LIFE = timedelta(minutes=2)


def dedup(services: Services, taken: Taken, following: str) -> list[Wakeup]:
    store, window = services.store, services.settings.ingestion.deduplication_window
    batch = rules.merge(taken.samples(), taken.parts())
    keys = [f"window:{group.key}" for group in batch.groups]
    counters: Counter[str] = Counter()
    types = set(services.settings.types)
    for group in batch.groups:
        counters["errors"] += group.count
        # A sender can invent any number of types.
        kind = group.event.type if group.event.type in types else ErrorType.UNKNOWN
        counters[f"errors:{kind}"] += group.count
    while True:
        loaded, now = store.states.load(keys), utcnow()
        states = loaded.states()
        changed = {
            key: rules.admit(states[key], group, window, now, tally=taken.id)
            for key, group in zip(keys, batch.groups, strict=True)
        }
        if store.batches.commit(
            taken, following, batch, loaded, changed, lambda _: window + _TALLY_LIFE, counters
        ):
            return []
