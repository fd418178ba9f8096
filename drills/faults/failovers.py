"""A primary stays away until its successor is chosen and healing has resumed. Then it rejoins."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

from drills.faults.counting import Books
from drills.faults.load import Load, Way
from drills.faults.programs import until
from drills.faults.replicas import Members
from drills.faults.replicated import FIRST, SECOND, ReplicatedRig
from drills.faults.verdict import Verdict

HEALING_RESUMES_WITHIN = 30
# A primary finds out that it has no replica after min-replicas-max-lag, and checks each second.
_UNCOPIED_BEFORE, _UNCOPIED_AFTER = 1, 6
_TARGETS_A_WAY, _BREAK_EVERY = 3, 5
SPARES_NEEDED = 2 * _TARGETS_A_WAY
_PATIENCE, _REJOINS_WITHIN = 120, 300


@dataclass(frozen=True)
class Failover:
    stores: tuple[str, ...]
    how: str

    @property
    def name(self) -> str:
        return f"fail {' and '.join(self.stores)} over: {self.how}"


def _killed(rig: ReplicatedRig, store: Members, primary: str) -> AbstractContextManager[None]:
    return store.killed(primary)


def _cut_off(rig: ReplicatedRig, store: Members, primary: str) -> AbstractContextManager[None]:
    return rig.network.cut([primary], set(store.machines) - {primary})


@contextmanager
def _split(rig: ReplicatedRig, store: Members, primary: str) -> Iterator[None]:
    peers = set(store.machines) - {primary}
    with rig.network.cut([primary, SECOND], peers), rig.network.cut([primary], [FIRST]):
        yield


_HOWS: dict[str, Callable[[ReplicatedRig, Members, str], AbstractContextManager[None]]] = {
    "the primary is cut off from its peers only": _cut_off,
    "the primary is cut off with half of Lazarus": _split,
    "the primary is killed": _killed,
}
_BOTH = ("Redis", "MongoDB")
# A machine that is lost takes both with it, and one wait then serves two fail-overs.
_AT_ONCE = [Failover(_BOTH, how) for how in _HOWS]
_ALONE = [Failover((store,), how) for store in _BOTH for how in list(_HOWS)[:2]]
FAILOVERS = [*_AT_ONCE, *_ALONE, *_AT_ONCE, *_AT_ONCE]


class Failovers:
    def __init__(self, rig: ReplicatedRig, load: Load, books: Books, verdict: Verdict) -> None:
        self._rig, self._load, self._books, self._verdict = rig, load, books, verdict

    def play(self, failover: Failover, slack: float) -> None:
        rig, verdict = self._rig, self._verdict
        stores = [rig.stores[name] for name in failover.stores]
        with ExitStack() as away:
            old = {store: store.primary() or "" for store in stores}
            began = time.monotonic()
            for store in stores:
                away.enter_context(_HOWS[failover.how](rig, store, old[store]))
            if "Redis" in failover.stores:
                self._books.doubt(began - _UNCOPIED_BEFORE, time.monotonic() + _UNCOPIED_AFTER)
            if not until(lambda: all(s.primary(but=old[s]) for s in stores), _PATIENCE, 0.2):
                raise RuntimeError(f"No new primary was chosen ({failover.name})")
            verdict.took("from a lost primary until another was chosen", time.monotonic() - began)
            with ThreadPoolExecutor() as pool:
                ends = {
                    way: pool.submit(self._next_heal, way, slack) for way in (Way.HTTP, Way.TASK)
                }
            for way, end in ends.items():
                took = end.result() - began
                verdict.took(f"from a lost primary until a report {way} began a heal", took)
                if took > HEALING_RESUMES_WITHIN * slack:
                    verdict.broken(
                        3, f"a report {way} began no heal for {took:.0f} s ({failover.name})"
                    )
        lifted = time.monotonic()
        if not until(rig.is_whole, _REJOINS_WITHIN, 0.5):
            raise RuntimeError(f"The old primary did not rejoin ({failover.name})")
        verdict.took("until an old primary had rejoined", time.monotonic() - lifted)
        if not until(self._load.plain_sender_gets_through, HEALING_RESUMES_WITHIN * slack):
            verdict.broken(4, f"a plain Celery sender stays refused ({failover.name})")
        verdict.faults[failover.name] += 1
        verdict.figures.update(f"fail-overs of {name}" for name in failover.stores)

    def _next_heal(self, way: Way, slack: float) -> float:
        """When the first restart began of a target that broke after the election.

        Several break in turn, since another fault may kill the worker that has the first in hand.
        """
        targets, broken = self._rig.targets, list[str]()

        def has_begun() -> bool:
            return any(map(targets.starts, broken))

        for _ in range(_TARGETS_A_WAY):
            broken.append(targets.take_spare())
            self._load.report_outage(broken[-1], way=way)
            if until(has_begun, _BREAK_EVERY):
                break
        until(has_begun, 2 * HEALING_RESUMES_WITHIN * slack)
        return time.monotonic()
