"""Group commit: reports that arrive during one write to Redis share the next."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import orjson

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.batch import RoutedSignal
from lazarus_tasks.sources.compression import check_count
from lazarus_tasks.sources.events import BadEvent
from lazarus_tasks.sources.fold import Fold
from lazarus_tasks.sources.intake import Intake, Oversized, Understood
from lazarus_tasks.stages import ingest
from lazarus_tasks.stages.base import Services, Wakeup
from lazarus_tasks.store.arrivals import BacklogFull
from lazarus_tasks.web import heavy
from lazarus_tasks.web.backpressure import SMALL

# A longer list would hold up the other requests.
_ON_THE_LOOP = 250
# So would a longer time, or a larger report: at its worst, redaction takes 5 ms a kilobyte.
_LOOP_SECONDS, _LARGE = 0.03, 8 * 1024
_FEW = 100


@dataclass
class Receipt:
    # One for each accepted report; None for one that `ingestion.ignore` dropped.
    ids: list[str | None] = field(default_factory=list)
    rejected: list[dict[str, Any]] = field(default_factory=list)
    oversized: int = 0


@dataclass
class _Commit:
    fold: Fold
    signals: list[RoutedSignal] = field(default_factory=list)
    # One for each request, so that one which is cancelled takes no other with it.
    waiting: list[asyncio.Future[Exception | None]] = field(default_factory=list)


def _has_large(reports: Sequence[Any], size: int) -> bool:
    try:
        return size > _LARGE and max(map(len, map(orjson.dumps, reports)), default=0) > _LARGE
    except TypeError:
        return True


def _understand(
    intake: Intake,
    events: Sequence[Any],
    signals: Sequence[Any],
    now: datetime,
    seconds: float = math.inf,
) -> tuple[list[Understood | None], list[RoutedSignal], Receipt]:
    """Raises TimeoutError once it has taken that long."""
    reports, routed, receipt = [], [], Receipt()
    deadline, sampled = time.monotonic() + seconds, set()
    for index, raw in enumerate(events):
        if time.monotonic() > deadline:
            raise TimeoutError
        try:
            reports.append(report := intake.understand(raw, now))
        except BadEvent as error:
            receipt.rejected.append({"index": index, "error": intake.clean(str(error))})
            receipt.oversized += isinstance(error, Oversized)
            continue
        # Now, where it is timed, and not in the write that other requests share.
        if report and len(events) > 1 and report.fault.key not in sampled:
            sampled.add(report.fault.key)
            intake.details(report)
    for index, raw in enumerate(signals):
        if time.monotonic() > deadline:
            raise TimeoutError
        try:
            routed.append(intake.signal(raw, now))
        except BadEvent as error:
            receipt.rejected.append({"index": index, "error": intake.clean(str(error))})
    return reports, routed, receipt


class GroupCommit:
    def __init__(self, services: Services, publish: Callable[[list[Wakeup]], None]) -> None:
        self._services, self._publish = services, publish
        # Celery publishes by blocking, and no sender needs to wait for that.
        self._publisher = ThreadPoolExecutor(1, "publish")
        services.intake.library.match("builds the signatures before the first report")
        self._next: _Commit | None = None
        # The thread for large bodies has its own, as an Intake's caches take no locks.
        self._heavy_intake: Intake | None = None
        # For second tries, which would otherwise each want a connection.
        self._one_at_a_time = asyncio.Lock()
        self._flusher: asyncio.Task[None] | None = None

    async def accept(
        self, events: Sequence[Any] = (), signals: Sequence[Any] = (), size: int = 0
    ) -> Receipt:
        """Returns once Redis has the valid ones; raises if it does not. `size` is their body's."""
        intake, now, count = self._services.intake, utcnow(), len(events) + len(signals)
        check_count(count, intake.settings.ingestion.max_list_length)
        try:
            if size > SMALL or count > _ON_THE_LOOP or _has_large((*events, *signals), size):
                raise TimeoutError
            reports, routed, receipt = _understand(intake, events, signals, now, _LOOP_SECONDS)
        except TimeoutError:
            return await heavy.aside(lambda: self._accept_alone(events, signals))
        if not (reports or routed):
            return receipt
        commit = self._join()
        receipt.ids = [commit.fold.add(report, now) if report else None for report in reports]
        commit.signals += routed
        commit.waiting.append(done := asyncio.get_running_loop().create_future())
        failure = await done
        if isinstance(failure, BacklogFull) and len(commit.waiting) > 1 and len(reports) <= _FEW:
            # It may have been refused only for the flood that shared its write.
            alone = _Commit(Fold(intake), routed)
            receipt.ids = [alone.fold.add(report, now) if report else None for report in reports]
            async with self._one_at_a_time:
                failure = await self._write(alone)
        if failure:
            raise failure
        return receipt

    def _accept_alone(self, events: Sequence[Any], signals: Sequence[Any]) -> Receipt:
        settings, now = self._services.settings, utcnow()
        if self._heavy_intake is None or self._heavy_intake.settings is not settings:
            self._heavy_intake = Intake(settings)
        reports, routed, receipt = _understand(self._heavy_intake, events, signals, now)
        fold = Fold(self._heavy_intake)
        receipt.ids = [fold.add(report, now) if report else None for report in reports]
        self._publisher.submit(self._publish, ingest.offer_blocking(self._services, fold, routed))
        return receipt

    def _join(self) -> _Commit:
        if self._next is None:
            self._next = _Commit(Fold(self._services.intake))
            if self._flusher is None:
                self._flusher = asyncio.create_task(self._flush())
        return self._next

    async def _flush(self) -> None:
        while commit := self._next:
            self._next = None
            failure = await self._write(commit)
            for done in commit.waiting:
                if not done.cancelled():
                    done.set_result(failure)
        self._flusher = None

    async def _write(self, commit: _Commit) -> Exception | None:
        try:
            wakeups = await ingest.offer(self._services, commit.fold, commit.signals)
        except Exception as error:
            return error
        if wakeups:
            self._publisher.submit(self._publish, wakeups)
        return None
