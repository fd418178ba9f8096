"""The one way in which incidents change: decide on a ledger, save it, and say what to wake."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from lazarus_tasks.model.base import ulid
from lazarus_tasks.model.enums import NoticeKind, Priority
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.target import Stop, TargetState
from lazarus_tasks.outage import breaker, effects, timers
from lazarus_tasks.outage.inputs import Inputs, NotFound
from lazarus_tasks.outage.ledger import Edit
from lazarus_tasks.stages.base import Services, Wakeup, log, queue_of

T = TypeVar("T")
# Every incident has one of these, so in a flood they would be most of the log.
_UNLOGGED = ("reported", "kept", "joined", "followed")


@dataclass(frozen=True)
class Changed(Generic[T]):
    incident: Incident
    result: T
    wakeups: list[Wakeup]


def decide(
    services: Services, rule: Callable[[Inputs], T], targets: Collection[str] = ()
) -> tuple[T, list[Wakeup]]:
    """`rule` runs again on fresh copies whenever another writer got there first."""
    wakeups: list[Wakeup] = []
    while True:
        result = rule(inputs := services.inputs(targets))
        saved, more = save(services, inputs)
        wakeups += more
        if saved:
            return result, wakeups


def change(
    services: Services, known: Incident | str, edit: Callable[[Incident, Inputs], T]
) -> Changed[T]:
    incident_id = known if isinstance(known, str) else known.id
    unused = [] if isinstance(known, str) else [known]

    def rule(inputs: Inputs) -> tuple[Incident, T]:
        incident = unused.pop() if unused else inputs.incidents.get(incident_id)
        if incident is None:
            raise NotFound(
                f"There is no incident {incident_id[:80]!r}. `lazarus incidents` lists them."
            )
        return incident, edit(inputs.incidents.edit(incident), inputs)

    (incident, result), wakeups = decide(services, rule)
    return Changed(incident, result, wakeups)


def save(services: Services, inputs: Inputs) -> tuple[bool, list[Wakeup]]:
    """Whether all were saved, and the wake-ups: one for an unsaved change does nothing."""
    services.prepare()
    settings, wakeups, saved = inputs.settings, list[Wakeup](), True
    for name in inputs.wanted_probes:
        if target := settings.target(name):
            wakeups.append(Wakeup("probe", name, Priority.CRITICAL, queue=queue_of(target)))
    written: list[Edit] = []
    for edits in inputs.incidents.in_order():
        for edit in edits:
            wakeups += _prepare(services, edit, inputs)
        written += edits
        incidents = (edit.incident for edit in edits)
        if not (saved := services.store.incidents.save(incidents, settings.retention.incidents)):
            break
        _log(edits)
    if leads := [edit.incident.id for edit in written if effects.matters(edit)]:
        wakeups += _spread(services, leads)
    return saved, wakeups


def wakeups_for(incident: Incident, due: Iterable[timers.Timer], inputs: Inputs) -> list[Wakeup]:
    target = inputs.settings.target(incident.target)
    return [
        Wakeup(
            t.task, incident.id, t.priority, t.at, queue_of(target) if t.task == "heal" else None
        )
        for t in due
        if target and t.at - inputs.now <= timers.LONGEST_COUNTDOWN
    ]


def wake_waiting(services: Services, target: str | None, limit: int = 2000) -> list[Wakeup]:
    """A guard has lifted, so what it held back need not wait for its next turn."""
    settings = services.settings
    return [
        Wakeup("heal", incident.id, incident.priority, queue=queue_of(declared))
        for incident in services.store.incidents.waiting(target, limit)
        if (declared := settings.target(incident.target))
    ]


def _prepare(services: Services, edit: Edit, inputs: Inputs) -> list[Wakeup]:
    incident, before = edit.incident, edit.before
    timers.schedule(incident, inputs)
    known = timers.timers_of(before) if before else set()
    wakeups = wakeups_for(incident, timers.timers_of(incident) - known, inputs)
    for target in set(incident.halts) - set(before.halts if before else ()):
        _halt(services, target, incident, inputs)
    # That a heal worked can wait for the sweep, which tells of a whole second's at once.
    if any(entry.notice not in (None, NoticeKind.HEALED) for entry in edit.news):
        wakeups.append(Wakeup("notify"))
    # One that waits for a probe is woken by that probe, or the sweep would run without a break.
    if incident.review_at and incident.review_at <= inputs.now and not incident.asked_at:
        wakeups.append(Wakeup("sweep"))
    return wakeups


def _spread(services: Services, leads: list[str]) -> list[Wakeup]:
    def rule(inputs: Inputs) -> None:
        for lead in filter(None, map(inputs.incidents.get, leads)):
            effects.spread(lead, inputs)

    return decide(services, rule)[1]


def _log(edits: list[Edit]) -> None:
    for incident, entry in ((edit.incident, entry) for edit in edits for entry in edit.news):
        if entry.kind not in _UNLOGGED:
            facts = {"incidentId": incident.id, "actionId": entry.action_id, "actor": entry.actor}
            where = incident.target or incident.component
            log.info("%s: %s", where, entry.text, extra={"facts": facts})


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
