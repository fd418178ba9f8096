"""Watch: one asyncio loop a host, which probes targets and reports failures and recoveries."""

import asyncio
import random
import resource
import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import product
from typing import Any

from lazarus_tasks.healers import Fault, Healer
from lazarus_tasks.healers.celery import CeleryWorker
from lazarus_tasks.healers.managers.listings import share_listings
from lazarus_tasks.healers.restartable import Restartable
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.outage import PROBE_HINT
from lazarus_tasks.watch import celery_workers, releases
from lazarus_tasks.watch.doubts import Doubts
from lazarus_tasks.watch.exits import sleep_unless_it_ends
from lazarus_tasks.watch.failures import Failures, together
from lazarus_tasks.watch.findings import Findings
from lazarus_tasks.watch.limits import EVERY, LimitWatch
from lazarus_tasks.watch.outlet import Outlet, log

# A thread is made only when all others are busy, so a probe that hangs delays no other.
_MOST_AT_ONCE = 4096
_OPEN_FILES = 4 * _MOST_AT_ONCE
# Probes that start together take half the CPU time of ones that each wake the machine. Larger
# groups would make their last probes late.
_GROUP, _BETWEEN_GROUPS, _FEWEST_GROUPS = 50, 0.25, 4
# When this many fail, their repeats must leave the pipeline free for other faults.
_MANY, _REPEAT_AMONG_MANY = 5, 10.0
_COMPLAIN_EVERY = 60.0


@dataclass
class _Seen:
    failures: Failures = field(default_factory=Failures)
    tended: float = float("-inf")
    # While it is well: its process, whose end calls for a probe at once.
    pid: int | None = None


class Watcher:
    def __init__(
        self,
        outlet: Outlet,
        kinds: Collection[str] | None = None,
        chores: Sequence[Callable[[], None]] = (),
    ) -> None:
        """The chores are done each second."""
        self._outlet, self._kinds, self._chores = outlet, kinds, (*chores, self._note_probes)
        self._threads = ThreadPoolExecutor(_MOST_AT_ONCE, "watch", share_listings)
        self._measuring = ThreadPoolExecutor(_MOST_AT_ONCE, "limits", share_listings)
        self._findings = Findings(outlet)
        self._doubts = Doubts(self._findings)
        self._failing: dict[str, datetime] = {}
        self._unnoted: dict[str, dict[str, Any]] = {}
        self._noting = threading.Lock()
        self._next_complaint = 0.0

    async def run(self) -> None:
        _allow_open_files()
        following: dict[tuple[str, object], asyncio.Task[None]] = {}
        loops = (
            (self._probed, self._follow),
            (self._limited, self._follow_limits),
            (self._released, self._follow_releases),
            (self._my_celery, self._follow_celery),
        )
        known = None
        while True:
            settings, ended = self._outlet.settings, [k for k, t in following.items() if t.done()]
            for key in ended:
                del following[key]
            # With hundreds of targets, going through them all costs more than their probes.
            if ended or settings is not known:
                known = settings
                for name, (wanted, follow) in product(settings.targets, loops):
                    if (name, follow) not in following and wanted(name):
                        following[name, follow] = asyncio.create_task(follow(name))
            for chore in self._chores:
                await self._safely(chore)
            await asyncio.sleep(1)

    def _note_probes(self) -> None:
        # Whoever finds none left must know that they have been written, and not merely taken.
        with self._noting:
            if probes := dict(self._unnoted.popitem() for _ in range(len(self._unnoted))):
                self._outlet.note_probes(probes)

    def _mine(self, name: str) -> Healer | None:
        target = self._outlet.settings.targets.get(name)
        if not isinstance(target, Healer) or target.host != self._outlet.host:
            return None
        return target if self._kinds is None or target.kind in self._kinds else None

    def _probed(self, name: str) -> Healer | None:
        target = self._mine(name)
        watched = target and ((target.watch and target.can_probe()) or target.tend_every())
        return target if watched else None

    def _limited(self, name: str) -> Healer | None:
        target = self._mine(name)
        return target if target and target.limits else None

    def _released(self, name: str) -> Healer | None:
        target = self._mine(name)
        return target if target and target.has_releases() and not target.each else None

    def _first_wait(self, name: str) -> float:
        targets = self._outlet.settings.targets
        every = (targets[name].watch if name in targets else None) or EVERY
        groups = min(len(targets) // _GROUP, int(every.total_seconds() / _BETWEEN_GROUPS))
        return random.randrange(max(groups, _FEWEST_GROUPS)) * _BETWEEN_GROUPS

    async def _follow_releases(self, name: str) -> None:
        known = releases.Releases(self._outlet)
        while target := self._released(name):
            await self._safely(partial(known.look, target))
            await asyncio.sleep(releases.EVERY.total_seconds())

    async def _follow_limits(self, name: str) -> None:
        """Apart from its probes, so that neither delays the other."""
        limits = LimitWatch(self._outlet, self._findings)
        await asyncio.sleep(self._first_wait(name))
        while target := self._limited(name):
            await self._safely(partial(limits.look, target), self._measuring)
            await asyncio.sleep((target.watch or EVERY).total_seconds())

    async def _follow(self, name: str) -> None:
        seen, ended, due = _Seen(), False, time.monotonic() + self._first_wait(name)
        await asyncio.sleep(due - time.monotonic())
        while target := self._probed(name):
            every = min(t.total_seconds() for t in (target.watch, target.tend_every()) if t)
            await self._safely(partial(self._look, target, seen, ended))
            due = max((time.monotonic() if ended else due) + every, time.monotonic())
            ended = await sleep_unless_it_ends(seen.pid, due - time.monotonic())
        self._failing.pop(name, None)

    def _my_celery(self, name: str) -> CeleryWorker | None:
        target = self._mine(name)
        return target if isinstance(target, CeleryWorker) else None

    async def _follow_celery(self, name: str) -> None:
        watch = celery_workers.CeleryWatch(self._outlet, self._findings)
        while target := self._my_celery(name):
            await self._safely(partial(watch.look, target))
            await asyncio.sleep((target.watch or celery_workers.EVERY).total_seconds())

    async def _safely(self, work: Callable[[], None], threads: Executor | None = None) -> None:
        try:
            await asyncio.get_running_loop().run_in_executor(threads or self._threads, work)
        except self._outlet.errors as error:
            if time.monotonic() >= self._next_complaint:
                self._next_complaint = time.monotonic() + _COMPLAIN_EVERY
                log.warning("The watcher cannot report what it finds: %s", error)
        except Exception:
            log.exception("The watcher met an unexpected error")

    def _look(self, target: Healer, seen: _Seen, has_ended: bool) -> None:
        outlet, looked_at = self._outlet, utcnow()
        pid, seen.pid = seen.pid, None
        if has_ended and outlet.is_being_healed(target.name):
            return
        state_dir = outlet.home.target_dir(target.name)
        reading = target.health(state_dir)
        every = target.tend_every()
        due = every and time.monotonic() - seen.tended >= 0.9 * every.total_seconds()
        # A half-restored target must not be saved as its last good state.
        if reading.fault is Fault.GONE and due and not outlet.is_being_healed(target.name):
            seen.tended = time.monotonic()
            target.tend(state_dir)
        if not target.watch:
            return
        evidence = outlet.clean(reading.evidence)
        if reading.fault is Fault.GONE and isinstance(target, Restartable) and not has_ended:
            seen.pid = pid or target.main_pid(state_dir)
            if seen.pid and not pid:
                target.remember(state_dir, seen.pid)
        self._unnoted[target.name] = {"at": looked_at, "fault": reading.fault, "evidence": evidence}
        self._doubts.see(target, replace(reading, evidence=evidence), looked_at)
        failures, failed = seen.failures, reading.fault is Fault.PRESENT
        failures.see(failed, looked_at, target.fail_after, outlet.settings.defaults >= 2)
        if failures.since:
            self._failing[target.name] = failures.since
        else:
            self._failing.pop(target.name, None)
        if failures.is_outage(target.fail_after):
            self._report_outage(target, failures, evidence, looked_at)
        elif reading.fault is Fault.GONE and not failures.intermittent:
            self._findings.recover(target.name, PROBE_HINT, evidence, looked_at)

    def _report_outage(
        self, target: Healer, failures: Failures, evidence: str, looked_at: datetime
    ) -> None:
        assert failures.since
        every = _REPEAT_AMONG_MANY if len(self._failing) >= _MANY else 0
        if not self._findings.is_due(target.name, PROBE_HINT, every):
            return
        # Whoever plans the remedy reads them, to see what else is down.
        self._note_probes()
        context: dict[str, Any] = {
            "failingSince": failures.since.isoformat(),
            "failingTogether": together(failures.since, self._failing.copy().values()),
        }
        if failures.intermittent:
            context["intermittent"], evidence = True, f"{failures.share()}; {evidence}"
        event = {
            "type": target.outage_type(),
            "message": f"{target.name} is down: {evidence}",
            "occurredAt": looked_at,
            "context": context,
        }
        self._findings.report(target, target.name, PROBE_HINT, event)


def _allow_open_files() -> None:
    """Each probe in flight holds up to three, and the usual limit is 1,024."""
    allowed, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= allowed < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
