"""What the demo breaks, and how it judges the result: by asking the services themselves."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from celery import Celery

from lazarus_tasks.launch.demo.stage import Stage

_PATIENCE = 60


@dataclass(frozen=True)
class Line:
    kind: str
    text: str
    at: datetime | None = None


Scene = Callable[[Stage], Iterator[Line]]


def killed(stage: Stage) -> Iterator[Line]:
    yield Line("scene", "A service is killed, and a probe notices")
    yield _signal(stage, "checkout", signal.SIGKILL)
    yield from _story(stage, "checkout", "RESOLVED")
    yield _restarted_once(stage, "checkout")


def hung(stage: Stage) -> Iterator[Line]:
    yield Line("scene", "A service hangs: its process is there, but it never answers")
    yield _signal(stage, "search", signal.SIGSTOP)
    yield from _story(stage, "search", "RESOLVED")
    yield _restarted_once(stage, "search")


def storm(stage: Stage) -> Iterator[Line]:
    yield Line("scene", "1,000 reports of one outage arrive through Celery's send_task")
    yield _signal(stage, "payments", signal.SIGKILL)
    with Celery(broker=stage.state["brokerUrl"], set_as_current=False) as app:
        for first in range(0, 1000, 100):
            events = [_outage("payments", f"order {n} failed") for n in range(first, first + 100)]
            app.send_task("lazarus.ingest", args=[events])
    yield from _story(stage, "payments", "RESOLVED", count=1000)
    counts = [item["count"] for item in stage.api("/api/incidents", component="payments")["items"]]
    yield _verdict(counts == [1000], f"incidents: {len(counts)}, reports counted: {sum(counts):,}")
    yield _restarted_once(stage, "payments")


def guarded(stage: Stage) -> Iterator[Line]:
    yield Line("scene", "A GUARDED remedy gives people time to object")
    yield _signal(stage, "reports", signal.SIGKILL)
    stage.api("/ingest", _outage("reports", "the nightly export failed"))
    yield from _story(stage, "reports", "RESOLVED")
    approvers = [a["approvedBy"] for a in stage.api("/api/actions", component="reports")["items"]]
    yield _verdict(approvers == ["countdown"], f"approved by: {', '.join(map(str, approvers))}")
    yield _restarted_once(stage, "reports")


def hopeless(stage: Stage) -> Iterator[Line]:
    yield Line("scene", "No restart can mend this one, so Lazarus stops and fetches a person")
    (stage.folder / "legacy.broken").touch()
    yield Line("fault", "legacy now answers 500, however often it is restarted")
    stage.api("/ingest", _outage("legacy", "every request fails"))
    yield from _story(stage, "legacy", "ESCALATED")
    restarts = len(stage.starts("legacy")) - 1
    still_broken = stage.answering_pid("legacy") is None
    yield _verdict(
        restarts == 3 and still_broken, f"legacy counted {restarts} restarts, and no more"
    )


SCENES: tuple[Scene, ...] = (killed, hung, storm, guarded, hopeless)


def _outage(name: str, what: str) -> dict[str, str]:
    return {"component": name, "type": "service_down", "message": f"{name} is down: {what}"}


def _signal(stage: Stage, name: str, how: signal.Signals) -> Line:
    os.kill(pid := stage.starts(name)[-1], how)
    return Line("fault", f"{how.name} sent to {name} (pid {pid})")


def _verdict(good: bool, text: str) -> Line:
    return Line("passed" if good else "failed", text)


def _restarted_once(stage: Stage, name: str) -> Line:
    starts, pid = stage.starts(name), stage.answering_pid(name)
    answers = f"answers as pid {pid}" if pid else "does not answer"
    return _verdict(
        starts[1:] == [pid], f"{name} {answers}; restarts that it counted: {len(starts) - 1}"
    )


def _story(stage: Stage, name: str, until: str, count: int = 1) -> Iterator[Line]:
    """The incident's own timeline, as it grows."""
    deadline, told = time.monotonic() + _PATIENCE, 0
    while time.monotonic() < deadline:
        found: list[Any] = stage.api("/api/incidents", component=name)["items"]
        for entry in found[-1]["timeline"][told:] if found else ():
            text = entry["text"].replace(sys.executable, "python")
            yield Line(entry["kind"], text, datetime.fromisoformat(entry["at"]))
            told += 1
        if found and found[-1]["status"] == until and found[-1]["count"] >= count:
            return
        time.sleep(0.05)
    yield Line("failed", f"the incident was not {until} within {_PATIENCE}s")
