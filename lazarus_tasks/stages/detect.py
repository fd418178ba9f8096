"""Detect: test each batch against the shared rate baselines and the recent context."""

from collections import Counter
from datetime import timedelta

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.recognition import detection, insanity, streaks
from lazarus_tasks.stages.base import Services, Wakeup
from lazarus_tasks.store.batches import Taken

# A rare error is the one whose surge matters most, so its silence must be remembered.
_BASELINE_LIFE = timedelta(days=2)
_SURPLUS_LIFE = timedelta(minutes=2)


def detect(services: Services, taken: Taken, following: str) -> list[Wakeup]:
    store, settings = services.store, services.settings

    life = _BASELINE_LIFE + settings.detection.baseline_window
    surplus: set[str] = set()

    def keep(key: str) -> timedelta:
        if key == detection.CONTEXT:
            return insanity.MEMORY
        if key in surplus:
            return _SURPLUS_LIFE
        return streaks.MEMORY if key.startswith(streaks.PREFIX) else life

    while True:
        batch = taken.batch()
        loaded = store.states.load(detection.keys_for(batch, settings))
        changed = detection.detect(loaded.states(), batch, settings, utcnow())
        rates = [key for key in changed if key != detection.CONTEXT]
        surplus = store.baselines.without_place(rates, utcnow(), life)
        scores: Counter[str] = Counter()
        for group in batch.groups:
            factors = detection.factors(group.match, group.surge, group.findings)
            scores[f"score:{round(sum(f.contribution for f in factors) * 100)}"] += group.count
        if store.batches.commit(taken, following, batch, loaded, changed, keep, scores):
            return []
