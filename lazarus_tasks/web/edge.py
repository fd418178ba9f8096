"""Group commit: reports that arrive during one write to Redis share the next."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.batch import RoutedSignal
from lazarus_tasks.sources.compression import TooLarge
from lazarus_tasks.sources.events import BadEvent
from lazarus_tasks.sources.intake import Fold, Oversized
from lazarus_tasks.stages import ingest
from lazarus_tasks.stages.base import Nudge, Services
from lazarus_tasks.store.batches import BacklogFull

# A long list gives way this often, so that other requests are not held up behind it.
_AT_A_TIME = 250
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
    done: asyncio.Future[Exception | None]
    signals: list[RoutedSignal] = field(default_factory=list)
    requests: int = 0


class Edge:
    def __init__(self, services: Services, publish: Callable[[list[Nudge]], None]) -> None:
        self._services, self._publish = services, publish
        self._writer = ThreadPoolExecutor(1, "commit")
        services.intake.library.match("builds the signatures before the first report")
        self._next: _Commit | None = None
        self._flusher: asyncio.Task[None] | None = None

    async def accept(self, events: Sequence[Any] = (), signals: Sequence[Any] = ()) -> Receipt:
        """Returns once Redis has the valid ones; raises if it does not."""
        intake, now, receipt = self._services.intake, utcnow(), Receipt()
        if len(events) + len(signals) > (most := intake.settings.ingestion.max_list_length):
            raise TooLarge(f"body: lists more than {most:,} reports; send them in shorter lists")
        reports, routed = [], []
        for index, raw in enumerate(events):
            if index and not index % _AT_A_TIME:
                await asyncio.sleep(0)
            try:
                reports.append(intake.understand(raw, now))
            except BadEvent as error:
                receipt.rejected.append({"index": index, "error": intake.clean(str(error))})
                receipt.oversized += isinstance(error, Oversized)
        for index, raw in enumerate(signals):
            try:
                routed.append(intake.signal(raw, now))
            except BadEvent as error:
                receipt.rejected.append({"index": index, "error": intake.clean(str(error))})
        if not (reports or routed):
            return receipt
        commit = self._join()
        receipt.ids = [commit.fold.add(report, now) if report else None for report in reports]
        commit.signals += routed
        commit.requests += 1
        failure = await asyncio.shield(commit.done)
        if isinstance(failure, BacklogFull) and commit.requests > 1 and len(reports) <= _FEW:
            # It may have been refused only for the flood that shared its write.
            alone = _Commit(Fold(intake), commit.done, routed)
            receipt.ids = [alone.fold.add(report, now) if report else None for report in reports]
            await asyncio.get_running_loop().run_in_executor(self._writer, self._write, alone)
        elif failure:
            raise failure
        return receipt

    def _join(self) -> _Commit:
        if self._next is None:
            loop = asyncio.get_running_loop()
            self._next = _Commit(Fold(self._services.intake), loop.create_future())
            if self._flusher is None:
                self._flusher = loop.create_task(self._flush())
        return self._next

    async def _flush(self) -> None:
        loop = asyncio.get_running_loop()
        while commit := self._next:
            self._next = None
            try:
                await loop.run_in_executor(self._writer, self._write, commit)
                commit.done.set_result(None)
            except Exception as error:
                commit.done.set_result(error)
        self._flusher = None

    def _write(self, commit: _Commit) -> None:
        groups = commit.fold.groups()
        self._publish(ingest.submit(self._services, groups, commit.signals, may_refuse=True))
