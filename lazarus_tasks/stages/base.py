"""What every stage works with."""

import logging
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.model.enums import Priority
from lazarus_tasks.model.target import LatestProbe
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.outage.ledger import Ledger
from lazarus_tasks.settings.addresses import addresses
from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.live import LiveSettings
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target
from lazarus_tasks.sources.intake import Intake
from lazarus_tasks.store.connection import STORE_ERRORS, Store
from lazarus_tasks.store.discovered import Following

log = logging.getLogger("lazarus")
_FEW_ACTIONS = 3


@dataclass(frozen=True)
class Wakeup:
    """A request to run a task. Losing one, or getting it twice, only changes the timing."""

    task: str
    subject: str = ""
    priority: Priority = Priority.HIGH
    at: datetime | None = None
    queue: str | None = None


def heal_queue(kind: str, host: str | None) -> str:
    return f"lazarus.heal.{kind}.{host}" if host else f"lazarus.heal.{kind}"


def queue_of(target: Target) -> str:
    return heal_queue(target.kind, target.host)


def route(queue: str, settings: Settings) -> str:
    """The work of a host with a token goes to the workers that have no host."""
    parts = queue.split(".", 3)
    return heal_queue(parts[2], None) if parts[3:] and parts[3] in settings.hosts else queue


class Services:
    """One process's settings and connections."""

    def __init__(self, live: LiveSettings, home: Home, host: str | None = None) -> None:
        self.live, self.home, self.host = live, home, host
        self.store = Store(*addresses(live.get(), home), live.get())
        self._following = Following(self.store.discovered)
        self._intake: Intake | None = None
        self._prepared = False

    @property
    def settings(self) -> Settings:
        return self._following.join(self.live.get())

    @property
    def intake(self) -> Intake:
        if self._intake is None or self._intake.settings is not self.settings:
            self._intake = Intake(self.settings)
        return self._intake

    def prepare(self) -> None:
        """Nothing is written before the unique indexes stand."""
        if not self._prepared:
            self.store.prepare()
            self._prepared = True

    def warm_up(self) -> None:
        """Connect now, so that the first heal does not wait for it."""
        with suppress(LazarusError, *STORE_ERRORS):
            self.store.redis.ping()
            self.prepare()

    def inputs(self, targets: Collection[str] = ()) -> Inputs:
        """For one pass of decisions, which is likely to ask about these targets."""
        settings, store, taken = self.settings, self.store, Counter[str]()
        ledger = Ledger(store.incidents)
        ledger.prefetch_claims(targets)
        states = cache(lambda: store.targets.get_many(list(targets)))
        already = cache(self.store.incidents.count_live)

        def take_place(name: str) -> bool:
            """The last tenth is kept for targets with few actions, so one cannot take it all."""
            size = settings.decision.max_queue_size
            free = size - already() - taken.total()
            if free <= 0 or (free <= size // 10 and already(name) + taken[name] >= _FEW_ACTIONS):
                return False
            taken[name] += 1
            return True

        def latest_probe(name: str) -> LatestProbe | None:
            # The readings are in Redis, whose absence must not keep a result out of MongoDB.
            with suppress(*STORE_ERRORS):
                return store.presence.latest_probe(name)
            return None

        def host_is_away(name: str) -> bool:
            with suppress(*STORE_ERRORS):
                return store.presence.host_is_away(name)
            return False

        return Inputs(
            settings,
            utcnow(),
            ledger,
            cache(lambda name: states()[name] if name in targets else store.targets.get(name)),
            take_place,
            cache(latest_probe),
            cache(store.targets.pause),
            lambda: store.silences.unexpired(utcnow()),
            cache(host_is_away),
        )
