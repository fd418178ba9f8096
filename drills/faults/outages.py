"""Promise 4: a part stays down until /health, the senders and the operator all know of it."""

import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial

from drills.faults.faults import frozen, full_disk, memory_limit
from drills.faults.programs import send, until
from drills.faults.rig import ROLES, Rig
from drills.faults.verdict import Verdict

_NOTICED_WITHIN = 60


@dataclass(frozen=True)
class Outage:
    name: str
    # The word by which /health and the notice must name the part.
    word: str
    state: Callable[[Rig], AbstractContextManager[None]]
    refuses: bool = False


@contextmanager
def _store_down(name: str, rig: Rig) -> Iterator[None]:
    """`up` is frozen meanwhile, or it would start the store again at once."""
    with frozen([rig.up.process]):
        send(rig.parts(name), signal.SIGKILL)
        yield


def _all_frozen(role: str, rig: Rig) -> AbstractContextManager[None]:
    return frozen(rig.parts(role))


OUTAGES = [
    Outage("Redis stays down", "Redis", partial(_store_down, "redis"), refuses=True),
    Outage("MongoDB stays down", "MongoDB", partial(_store_down, "mongo")),
    Outage("Redis stays at its memory limit", "Redis", memory_limit, refuses=True),
    Outage("the disk stays full", "Redis", full_disk, refuses=True),
    *(Outage(f"no {role} worker answers", role, partial(_all_frozen, role)) for role in ROLES),
]


def watch(rig: Rig, outage: Outage, verdict: Verdict, slack: float) -> None:
    server, heard = rig.servers[0], len(rig.pager.notices)

    def is_named() -> bool:
        answer = rig.http.get(f"{server}/health")
        return answer.status_code == 503 and outage.word in " ".join(answer.json()["problems"])

    def is_told() -> bool:
        news = (notice for notice in rig.pager.notices[heard:] if notice["kind"] == "system")
        return any(re.search(f"{outage.word}.* is down", notice["title"]) for notice in news)

    with outage.state(rig):
        began = time.monotonic()
        for what, has_happened in (
            ("/health names it", is_named),
            ("the operator is told", is_told),
        ):
            if until(has_happened, _NOTICED_WITHIN * slack, 0.3):
                verdict.took(f"from an outage until {what}", time.monotonic() - began)
            else:
                verdict.broken(4, f"{outage.name}, and it is not so that {what}")
        if outage.refuses:
            answer = rig.http.post(f"{server}/ingest", json={"message": "Is anybody there?"})
            if answer.status_code != 503 or "Retry-After" not in answer.headers:
                verdict.broken(4, f"{outage.name}, yet a sender got {answer.status_code}")
    verdict.faults[outage.name] += 1
