"""What the demo breaks, and how it judges the result: by asking the programs and the pager."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from lazarus_tasks.launch.demo.stage import PROGRAMS, SHOPS, Stage
from lazarus_tasks.launch.servers import wait_until

_PATIENCE = 120
# Whole paths would double the length of each line.
_DIRECTORIES = re.compile(r"(?<![\w/:])/(?:[\w.-]+/)+")


@dataclass(frozen=True)
class Line:
    kind: str
    text: str
    at: datetime | None = None


Scene = Callable[[Stage], Iterator[Line]]


def leaked_pool(stage: Stage) -> Iterator[Line]:
    yield Line("scene", "A service is broken, and its /healthz stays green")
    began, before = datetime.now(UTC), _pids(stage)
    yield Line("fault", "three calls of /export leak all the Redis connections of orders")
    for _ in range(3):
        stage.get("orders", "/export")
    yield _answers(stage, "orders", healthz=200, buy=500)
    yield from _timeline(stage, "orders", began, "RESOLVED")
    yield _answers(stage, "orders", healthz=200, buy=200)
    yield _restarted(stage, before, "orders")
    yield _paged(stage)


def bad_release(stage: Stage) -> Iterator[Line]:
    yield Line("scene", "A new release breaks one route")
    began = datetime.now(UTC)
    subprocess.run(["sh", "deploy.sh", "v2"], cwd=stage.folder, check=True)
    yield Line("fault", "catalog v2 is deployed, with a typo in its price list")
    yield _answers(stage, "catalog", healthz=200, buy=500)
    yield from _timeline(stage, "catalog", began, "RESOLVED")
    live = (stage.folder / "current").readlink().name
    yield _verdict(live == "v1", f"the live release is {live}")
    yield _answers(stage, "catalog", healthz=200, buy=200)
    yield _paged(stage)


def dead_dependency(stage: Stage) -> Iterator[Line]:
    yield Line("scene", "Redis dies, and both services report errors")
    began, before = datetime.now(UTC), _pids(stage)
    yield _kill(stage, "redis")
    yield from _timeline(stage, "redis", began, "RESOLVED")
    yield _joined(stage, "redis")
    for name in SHOPS:
        yield _answers(stage, name, buy=200)
    yield _restarted(stage, before, "redis")
    yield _paged(stage)


def beyond_repair(stage: Stage) -> Iterator[Line]:
    yield Line("scene", "No restart can help, so Lazarus stops and pages a person")
    # Within `relapseWindow` of the last heal, this would count as that outage coming back.
    time.sleep(3)
    began, before = datetime.now(UTC), _pids(stage, SHOPS)
    with (stage.folder / "redis.conf").open("a") as config:
        config.write("maxmemroy 1gb\n")
    yield Line("fault", "a misspelt setting is added to redis.conf")
    yield _kill(stage, "redis")
    yield from _timeline(stage, "redis", began, "ESCALATED")
    yield _restarted(stage, before)
    yield _paged(stage, about="redis")


SCENES: tuple[Scene, ...] = (leaked_pool, bad_release, dead_dependency, beyond_repair)


def _pids(stage: Stage, names: Iterable[str] = PROGRAMS) -> dict[str, int]:
    return {name: stage.pid(name) for name in names}


def _kill(stage: Stage, name: str) -> Line:
    os.kill(pid := stage.pid(name), signal.SIGKILL)
    return Line("fault", f"SIGKILL is sent to {name} (pid {pid})")


def _verdict(good: bool, text: str) -> Line:
    return Line("passed" if good else "failed", text)


def _answers(stage: Stage, name: str, **expected: int) -> Line:
    seen: dict[str, int | None] = {}

    def as_expected() -> bool:
        seen.update({route: stage.get(name, f"/{route}") for route in expected})
        return seen == expected

    good = wait_until(as_expected, 30)
    said = " and ".join(f"{status or 'nothing'} on /{route}" for route, status in seen.items())
    return _verdict(good, f"{name} answers {said}")


def _restarted(stage: Stage, before: dict[str, int], *expected: str) -> Line:
    new = [name for name, pid in before.items() if stage.pid(name) != pid]
    said = "; ".join(f"{name} {'was' if name in new else 'was not'} restarted" for name in before)
    return _verdict(new == list(expected), said)


def _joined(stage: Stage, culprit: str) -> Line:
    incidents = stage.api("/api/incidents")["items"]
    outages = {each["outageId"] for each in incidents if each["target"] == culprit}
    members = [each for each in incidents if each["outageId"] in outages]
    counts = {name: sum(m["count"] for m in members if m["component"] == name) for name in SHOPS}
    said = " and ".join(f"{count} errors from {name}" for name, count in counts.items())
    return _verdict(all(counts.values()), f"{said} are part of the outage of {culprit}")


def _paged(stage: Stage, about: str | None = None) -> Line:
    if about is None:
        return _verdict(not stage.pages, f"pages so far: {'; '.join(stage.pages) or 'none'}")
    wait_until(lambda: bool(stage.pages), 30)
    good = len(stage.pages) == 1 and about in stage.pages[0]
    return _verdict(good, f"pages so far: {len(stage.pages)} ({'; '.join(stage.pages)})")


def _timeline(stage: Stage, culprit: str, since: datetime, until: str) -> Iterator[Line]:
    """The outage's own timeline, as it grows."""
    deadline, told = time.monotonic() + _PATIENCE, []
    while time.monotonic() < deadline:
        incidents: list[Any] = stage.api("/api/incidents")["items"]
        for lead in (i for i in incidents if i["target"] == culprit and not i.get("leadId")):
            recent = [e for e in lead["timeline"] if datetime.fromisoformat(e["at"]) >= since]
            for entry in (e for e in recent if e not in told):
                text = _DIRECTORIES.sub("", entry["text"])
                yield Line(entry["kind"], text, datetime.fromisoformat(entry["at"]))
                told.append(entry)
            if recent and lead["status"] == until:
                return
        time.sleep(0.2)
    yield Line("failed", f"the outage of {culprit} was not {until} within {_PATIENCE}s")
