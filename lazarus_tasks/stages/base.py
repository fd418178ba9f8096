"""What every stage works with, and the one way in which incidents change."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Generic, TypeVar

from lazarus_tasks.model.base import LazarusError, ulid, utcnow
from lazarus_tasks.model.enums import NoticeKind, Priority
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.target import Stop, TargetState
from lazarus_tasks.outage import breaker, timers
from lazarus_tasks.outage.inputs import Inputs, NotFound
from lazarus_tasks.settings.addresses import addresses
from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.live import LiveSettings
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target
from lazarus_tasks.sources.intake import Intake
from lazarus_tasks.store.connection import STORE_ERRORS, Store
from lazarus_tasks.store.discovered import Following

T = TypeVar("T")
log = logging.getLogger("lazarus")
# Every incident has these, so in a flood they would be most of the log.
_UNLOGGED = ("reported", "kept")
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

    def inputs(self) -> Inputs:
        settings, taken = self.settings, Counter[str]()
        already = cache(self.store.incidents.count_live)

        def take_place(name: str) -> bool:
            """The last tenth is kept for targets with few actions, so one cannot take it all."""
            size = settings.decision.max_queue_size
            free = size - already() - taken.total()
            if free <= 0 or (free <= size // 10 and already(name) + taken[name] >= _FEW_ACTIONS):
                return False
            taken[name] += 1
            return True

        return Inputs(settings, utcnow(), cache(self.store.targets.get), take_place)


@dataclass
class Edit:
    """An incident that is being changed, and what it was like when it was read."""

    incident: Incident
    known_timers: set[timers.Timer] = field(default_factory=set)
    halts: frozenset[str] = frozenset()
    entries: int = 0

    @classmethod
    def of(cls, incident: Incident) -> "Edit":
        return cls(
            incident, timers.timers_of(incident), frozenset(incident.halts), len(incident.timeline)
        )


@dataclass(frozen=True)
class Changed(Generic[T]):
    incident: Incident
    result: T
    wakeups: list[Wakeup]


def change(
    services: Services, known: Incident | str, edit: Callable[[Incident, Inputs], T]
) -> Changed[T]:
    """`edit` runs again on a fresh copy whenever another writer got there first."""
    incident_id = known if isinstance(known, str) else known.id
    incident = services.store.incidents.get(known) if isinstance(known, str) else known
    while incident:
        inputs, before = services.inputs(), Edit.of(incident)
        result = edit(incident, inputs)
        saved, wakeups = save(services, [before], inputs)
        if saved:
            return Changed(incident, result, wakeups)
        incident = services.store.incidents.get(incident_id)
    raise NotFound(f"There is no incident {incident_id[:80]!r}. `lazarus incidents` lists them.")


def save(services: Services, edits: list[Edit], inputs: Inputs) -> tuple[bool, list[Wakeup]]:
    """Whether all were saved, and the wakeups for all: one for an unsaved change does nothing."""
    services.prepare()
    wakeups: list[Wakeup] = []
    for edit in edits:
        incident = edit.incident
        timers.schedule(incident, inputs)
        wakeups += wakeups_for(incident, timers.timers_of(incident) - edit.known_timers, inputs)
        for target in set(incident.halts) - edit.halts:
            _halt(services, target, incident, inputs)
    saved = services.store.incidents.save(
        (e.incident for e in edits), inputs.settings.retention.incidents
    )
    news = [(e.incident, entry) for e in edits for entry in e.incident.timeline[e.entries :]]
    # That a heal worked can wait for the sweep, which tells of a whole second's at once.
    if any(entry.notice not in (None, NoticeKind.HEALED) for _, entry in news):
        wakeups.append(Wakeup("notify"))
    for incident, entry in news if saved else ():
        if entry.kind not in _UNLOGGED:
            facts = {"incidentId": incident.id, "actionId": entry.action_id, "actor": entry.actor}
            log.info(
                "%s: %s", incident.target or incident.component, entry.text, extra={"facts": facts}
            )
    return saved, wakeups


def save_new(services: Services, incident: Incident, inputs: Inputs) -> list[Wakeup]:
    return save(services, [Edit(incident)], inputs)[1]


def wakeups_for(incident: Incident, due: Iterable[timers.Timer], inputs: Inputs) -> list[Wakeup]:
    target = inputs.settings.target(incident.target)
    return [
        Wakeup(
            w.task, incident.id, w.priority, w.at, queue_of(target) if w.task == "heal" else None
        )
        for w in due
        if target and w.at - inputs.now <= timers.LONGEST_COUNTDOWN
    ]


def wake_waiting(services: Services, target: str | None, limit: int = 2000) -> list[Wakeup]:
    """A guard has lifted, so what it held back need not wait for its next turn."""
    settings = services.settings
    return [
        Wakeup("heal", incident.id, incident.priority, queue=queue_of(declared))
        for incident in services.store.incidents.waiting(target, limit)
        if (declared := settings.target(incident.target))
    ]


def _halt(services: Services, name: str, incident: Incident, inputs: Inputs) -> None:
    stop = Stop(id=ulid(), reason=f"incident {incident.id}", by="Lazarus", since=inputs.now)

    def halt(state: TargetState) -> None:
        state.halt = state.halt or stop

    services.store.targets.change(name, halt)
    target, rest = inputs.settings.target(name), inputs.settings.circuit_breaker.reset_timeout_ms
    for action in target.actions() if target else ():
        services.store.breakers.change(
            action, name, lambda _: (breaker.opened(inputs.now), None), rest
        )
