"""Ingest: store reports, redacted and folded, and open batches for them."""

import json
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.batch import Part, RoutedSignal
from lazarus_tasks.model.enums import Priority, Severity, SignalType
from lazarus_tasks.model.event import Signal
from lazarus_tasks.outage.evidence import PROBE_HINT
from lazarus_tasks.settings.target import Target
from lazarus_tasks.sources.events import BadEvent, storable
from lazarus_tasks.sources.fold import Fold, Folded
from lazarus_tasks.sources.intake import Fault
from lazarus_tasks.stages.base import Services, Wakeup
from lazarus_tasks.store.arrivals import Arrival
from lazarus_tasks.store.batches import Waiting

_FAULTS_A_PART = 200
# A pass through the stages costs as much as a thousand repeats, so a storm's wait for more.
_GATHER = timedelta(milliseconds=200)
_DEAD_LETTER_SIZE = 64 * 1024


class Crowding:
    """A component with a flood of different faults goes to the back, so that it delays no other."""

    FAULTS_A_SECOND = 100
    # A flood may name a new component each time. Then only declared targets keep their place.
    COMPONENTS_A_SECOND = 100

    def __init__(self) -> None:
        self._second = 0
        self._faults: dict[tuple[str, bool], set[str]] = defaultdict(set)

    def crowds(self, fault: Fault) -> bool:
        if (second := int(time.monotonic())) != self._second:
            self._second = second
            self._faults.clear()
        # Counted apart, so that a component's critical error passes its own flood of lesser ones.
        source = (fault.event.component, fault.event.severity is Severity.CRITICAL)
        if fault.target:
            source = (fault.target.partition("/")[0], source[1])
        elif source not in self._faults and len(self._faults) >= self.COMPONENTS_A_SECOND:
            source = ("", source[1])
        faults = self._faults[source]
        if len(faults) < self.FAULTS_A_SECOND:
            faults.add(fault.key)
        return fault.key not in faults


_crowding = Crowding()


def submit(
    services: Services,
    fold: Fold,
    signals: Sequence[RoutedSignal] = (),
    receipts: Sequence[str] = (),
) -> list[Wakeup]:
    """Once this returns, Redis has them."""
    return _add(services, _arrivals(fold, signals), receipts)


async def offer(services: Services, fold: Fold, signals: Sequence[RoutedSignal]) -> list[Wakeup]:
    """As `submit`, for senders who can be told to come back: it may raise BacklogFull."""
    if not (arrivals := _arrivals(fold, signals)):
        return []
    opened = await services.store.arrivals.add_within(*_terms(services, arrivals))
    return [wakeup_for(batch) for batch in opened]


def offer_blocking(services: Services, fold: Fold, signals: Sequence[RoutedSignal]) -> list[Wakeup]:
    if not (arrivals := _arrivals(fold, signals)):
        return []
    opened = services.store.arrivals.add_within_blocking(*_terms(services, arrivals))
    return [wakeup_for(batch) for batch in opened]


def _terms(
    services: Services, arrivals: list[Arrival]
) -> tuple[int, list[Arrival], datetime, timedelta]:
    ingestion = services.settings.ingestion
    # What crowds is refused first, which leaves room for everyone else.
    low = sum(len(each.samples) for each in arrivals if each.priority is Priority.LOW)
    crowded = 2 * low > sum(len(each.samples) for each in arrivals)
    limit = ingestion.max_backlog // (2 if crowded else 1)
    return limit, arrivals, utcnow(), ingestion.resend_window


def _arrivals(fold: Fold, signals: Sequence[RoutedSignal]) -> list[Arrival]:
    lanes: dict[tuple[Priority, bool], list[Folded]] = defaultdict(list)
    for folded in fold.folded():
        fault = folded.first.fault
        priority = Priority.LOW if _crowding.crowds(fault) else fault.priority
        lanes[priority, folded.streak.rages].append(folded)
    arrivals = []
    for (priority, repeats), lane in lanes.items():
        for start in range(0, len(lane), _FAULTS_A_PART):
            some = lane[start : start + _FAULTS_A_PART]
            samples = [(folded.id, fold.stored_sample(folded)) for folded in some]
            part = Part(piles=[folded.pile for folded in some])
            arrivals.append(Arrival(priority, part, samples, repeats))
    if signals:
        arrivals.append(Arrival(Priority.HIGH, Part(signals=list(signals))))
    return arrivals


def _add(services: Services, arrivals: list[Arrival], receipts: Sequence[str] = ()) -> list[Wakeup]:
    remember = services.settings.ingestion.resend_window
    opened = services.store.arrivals.add(arrivals, utcnow(), remember, receipts) if arrivals else []
    return [wakeup_for(batch) for batch in opened]


def wakeup_for(batch: Waiting) -> Wakeup:
    at = utcnow() + _GATHER if batch.gathers_repeats else None
    return Wakeup(batch.stage, batch.id, batch.priority, at)


def dead_letter(services: Services, letters: list[tuple[str, str, Any]]) -> None:
    """Each is (origin, error, what came)."""
    clean = services.intake.clean
    kept = [(origin, clean(error), _as_text(services, raw)) for origin, error, raw in letters]
    services.store.dead_letters.add(kept, utcnow())


def report_target(
    services: Services, target: Target, name: str, raw: dict[str, Any]
) -> list[Wakeup]:
    """Lazarus's own finding about a target, which needs no `match`."""
    fold, now = Fold(services.intake), utcnow()
    if report := services.intake.understand({"component": target.name, **raw}, now, target=name):
        fold.add(report, now)
    return submit(services, fold)


def report_outage(
    services: Services, target: Target, evidence: str, looked_at: datetime | None = None
) -> list[Wakeup]:
    report = {
        "type": target.outage_type(),
        "message": f"{target.name} is down: {evidence}",
        "fingerprint": PROBE_HINT,
        "occurredAt": looked_at or utcnow(),
    }
    return report_target(services, target, target.name, report)


def report_recovery(
    services: Services, name: str, hint: str, evidence: str, at: datetime
) -> list[Wakeup]:
    part = Part(signals=[recovery(name, hint, services.intake.clean(evidence), at)])
    return _add(services, [Arrival(Priority.HIGH, part)])


def recovery(name: str, hint: str, evidence: str, at: datetime) -> RoutedSignal:
    signal = Signal(
        type=SignalType.RECOVERED,
        component=name,
        fingerprint=hint,
        context={"evidence": evidence},
        timestamp=at,
    )
    return RoutedSignal(signal=signal, target=name, probed=True)


def ask_for_review(services: Services) -> list[Wakeup]:
    return _add(services, [Arrival(Priority.HIGH, Part(review=True))])


def send_canary(services: Services) -> list[Wakeup]:
    return _add(services, [Arrival(Priority.CRITICAL, Part(canary=True))])


def _as_text(services: Services, raw: Any) -> str:
    clean = services.intake.clean
    try:
        text = raw if isinstance(raw, str) else json.dumps(clean(storable(raw)), ensure_ascii=False)
    except BadEvent:
        try:
            text = json.dumps(raw, default=str)
        except (RecursionError, ValueError):
            text = "(nested too deeply to keep)"
    # Redacted before it is cut, or half a secret would no longer be recognised.
    return str(clean(storable(text[: 2 * _DEAD_LETTER_SIZE])))[:_DEAD_LETTER_SIZE]
