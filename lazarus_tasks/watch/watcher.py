"""Watch: one asyncio loop a host, which probes targets and reports failures and recoveries."""

import asyncio
import random
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from lazarus_tasks.healers import Fault, Healer
from lazarus_tasks.healers.restartable import Restartable
from lazarus_tasks.model.base import spell, utcnow
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.outage import guards, heartbeats
from lazarus_tasks.outage.reports import PROBE_HINT
from lazarus_tasks.settings.target import Target
from lazarus_tasks.stages import ingest
from lazarus_tasks.stages.base import Services, Wakeup, log
from lazarus_tasks.store.connection import STORE_ERRORS
from lazarus_tasks.watch.exits import sleep_unless_it_ends

_MOST_AT_ONCE = 128
# Probes that start together take half the CPU time of ones that each wake the machine.
_STARTS = (0.0, 0.25, 0.5, 0.75)
# While a target stays silent, its incident must not be taken for one that has gone quiet.
_REPEAT_SILENCE = 30.0
_FORGET_INSTANCE = 86_400


@dataclass
class _Seen:
    failures: int = 0
    # None until the first verdict. An outage may have ended while nobody was watching.
    down: bool | None = None
    tended: float = float("-inf")
    # While it is well: its process, whose end calls for a probe at once.
    pid: int | None = None


class Watcher:
    def __init__(
        self,
        services: Services,
        publish: Callable[[list[Wakeup]], None],
        kinds: Collection[str] | None = None,
    ) -> None:
        self._services, self._publish, self._kinds = services, publish, kinds
        self._threads = ThreadPoolExecutor(_MOST_AT_ONCE, "watch")
        self._started = utcnow()
        self._first_known: dict[str, datetime] = {}
        self._silent: dict[str, float | None] = {}
        self._unnoted: dict[str, dict[str, Any]] = {}

    async def run(self) -> None:
        following: dict[str, asyncio.Task[None]] = {}
        while True:
            for name in self._services.settings.targets:
                if (name not in following or following[name].done()) and self._mine(name):
                    following[name] = asyncio.create_task(self._follow(name))
            await self._safely(self._keep_house)
            await asyncio.sleep(1)

    def _keep_house(self) -> None:
        if self._services.host is None:
            self._mind_heartbeats()
        if probes := dict(self._unnoted.popitem() for _ in range(len(self._unnoted))):
            self._services.store.presence.note_probes(probes)

    def _mine(self, name: str) -> Healer | None:
        target = self._services.settings.targets.get(name)
        if not isinstance(target, Healer) or target.host != self._services.host:
            return None
        wanted = self._kinds is None or target.kind in self._kinds
        return target if wanted and (target.watch or target.tend_every()) else None

    async def _follow(self, name: str) -> None:
        seen, ended, due = _Seen(), False, time.monotonic() + random.choice(_STARTS)
        await asyncio.sleep(due - time.monotonic())
        while target := self._mine(name):
            every = min(t.total_seconds() for t in (target.watch, target.tend_every()) if t)
            await self._safely(partial(self._look, target, seen, ended))
            due = max((time.monotonic() if ended else due) + every, time.monotonic())
            ended = await sleep_unless_it_ends(seen.pid, due - time.monotonic())

    async def _safely(self, work: Callable[[], None]) -> None:
        try:
            await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except STORE_ERRORS as error:
            log.debug("The watcher could not report: %s", error)
        except Exception:
            log.exception("The watcher met an unexpected error")

    def _look(self, target: Healer, seen: _Seen, has_ended: bool) -> None:
        services, looked_at = self._services, utcnow()
        pid, seen.pid = seen.pid, None
        if has_ended and self._being_healed(target):
            return
        state_dir = services.home.target_dir(target.name)
        reading = target.health(state_dir)
        seen.failures = seen.failures + 1 if reading.fault is Fault.PRESENT else 0
        every = target.tend_every()
        due = every and time.monotonic() - seen.tended >= 0.9 * every.total_seconds()
        if reading.fault is Fault.GONE and due and not self._being_healed(target):
            seen.tended = time.monotonic()
            target.tend(state_dir)
        if not target.watch:
            return
        evidence = services.intake.clean(reading.evidence)
        if reading.fault is Fault.GONE and isinstance(target, Restartable) and not has_ended:
            seen.pid = pid or target.main_pid(state_dir)
        self._unnoted[target.name] = {"at": looked_at, "fault": reading.fault, "evidence": evidence}
        if seen.failures >= target.fail_after:
            self._publish(ingest.report_outage(services, target, evidence, looked_at))
            seen.down = True
        elif reading.fault is Fault.GONE and seen.down is not False:
            self._publish(ingest.report_recovery(services, target.name, PROBE_HINT, evidence))
            seen.down = False

    def _being_healed(self, target: Healer) -> bool:
        """A half-restored target must not be saved as its last good state."""
        store = self._services.store
        busy = guards.busy(store.targets.get(target.name), utcnow())
        return bool(busy or store.incidents.has_remedy_under_way(target.name))

    def _mind_heartbeats(self) -> None:
        services, now = self._services, utcnow()
        expected = {n: t for n, t in services.settings.targets.items() if t.heartbeat}
        if not expected:
            return
        try:
            last = services.store.presence.heartbeats()
        except STORE_ERRORS:
            # Heartbeats cannot arrive either, so their silence starts again when Redis is back.
            self._started = now
            raise
        single = [name for name, target in expected.items() if not target.each]
        for name in {*single, *(n for n in last if n.partition("/")[0] in expected)}:
            known = self._first_known.setdefault(name, now)
            self._mind(expected[name.partition("/")[0]], name, last.get(name), known, now)

    def _mind(
        self, target: Target, name: str, last: datetime | None, known: datetime, now: datetime
    ) -> None:
        services, heartbeat = self._services, target.heartbeat
        assert heartbeat
        # Heartbeats sent while Lazarus was down are lost, which is not the target's fault.
        since = max(last or known, self._started)
        deadline = heartbeats.deadline(heartbeat, since)
        if deadline is None or now < deadline:
            if last and last >= self._started and self._silent.get(name, 0.0) is not None:
                self._publish(
                    ingest.report_recovery(services, name, heartbeats.HINT, "a heartbeat came")
                )
                self._silent[name] = None
        elif target.each and (now - since).total_seconds() > _FORGET_INSTANCE:
            services.store.presence.forget_heartbeat(name)
        elif time.monotonic() >= (self._silent.get(name) or 0.0):
            missed = "its scheduled run" if heartbeat.cron else "its heartbeat"
            report = {
                "type": ErrorType.JOB_MISSED if heartbeat.cron else target.outage_type(),
                "message": f"{name} missed {missed}: nothing heard for {spell(now - since)}",
                "fingerprint": heartbeats.HINT,
                "occurredAt": now,
            }
            self._publish(ingest.report_target(services, target, name, report))
            self._silent[name] = time.monotonic() + _REPEAT_SILENCE
