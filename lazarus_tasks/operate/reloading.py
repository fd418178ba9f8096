"""What the stores know about a change of configuration, and `lazarus reload`."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.outage import guards
from lazarus_tasks.store.connection import STORE_ERRORS, Store

# The settings are read everywhere, so a store that is away must not slow every look at them.
_AFTER_FAILURE = 5


class StoredFacts:
    def __init__(self, store: Callable[[], Store | None]) -> None:
        self._store, self._not_before = store, 0.0

    def since_reload(self) -> float:
        with suppress(ConnectionError):
            return float(self._ask(lambda store: store.presence.since_reload()))
        return float("inf")

    def ties(self, targets: list[str]) -> str | None:
        found: str | None = self._ask(
            lambda store: next(filter(None, (_tie(store, name) for name in targets)), None)
        )
        return found

    def _ask(self, question: Callable[[Store], Any]) -> Any:
        if time.monotonic() >= self._not_before and (store := self._store()):
            with suppress(*STORE_ERRORS):
                return question(store)
            self._not_before = time.monotonic() + _AFTER_FAILURE
        raise ConnectionError


def _tie(store: Store, name: str) -> str | None:
    now = utcnow()
    for state in map(store.targets.get, (name, *store.targets.instances_of(name))):
        if state.halt:
            return f"{state.id} is halted"
        if any(hold.until is None or hold.until > now for hold in state.holds):
            return f"{state.id} has a hold"
        if guards.busy(state, now):
            return f"{state.id} is being healed"
    return f"{name} has a remedy that waits" if store.incidents.count_live(name) else None


def outcome(store: Store, asked: float) -> dict[str, Any]:
    """Which parts have the files in force, which refuse them, and which have not said yet."""
    members = store.presence.members()
    behind = [m["name"] for m in members if m.get("at", 0) < asked or m.get("configWaiting")]
    refused = {m["name"]: m["configProblem"] for m in members if m.get("configProblem")}
    names = (member["name"] for member in members)
    return {
        "inForce": [name for name in names if name not in behind and name not in refused],
        "refused": refused,
        "behind": behind,
    }
