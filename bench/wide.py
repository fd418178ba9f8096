"""How soon a new fault is healed while a wide outage goes on: `python -m bench.wide`."""

import socket
import statistics
import tempfile
import time
from collections.abc import Callable
from datetime import datetime

from tests.stack import Stack
from tests.support import wait_for
from tests.system.stages.yard import NOTE, outage, service

HANGING, INSTANCES, BYSTANDERS = 300, 5000, 10
_APART = 6


def main() -> None:
    print("| While | Median | Slowest | Others restarted | Pages | Heal messages queued, at most |")
    print("|---|---|---|---|---|---|")
    # It never accepts, so a request to it gets no answer.
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as silent:
        probe = {"http": f"http://127.0.0.1:{silent.getsockname()[1]}/"}
        hanging = {f"hang{n}": _incurable(probe=probe, watch="5s") for n in range(HANGING)}
        measure(f"{HANGING} watched targets hang", hanging, lambda _: None)
    fleet = _incurable(probe={"command": ["false"]}, each="instance")
    measure(f"{INSTANCES:,} instances are down", {"fleet": fleet}, _report_the_fleet)


def measure(title: str, broken: dict[str, object], begin: Callable[[Stack], None]) -> None:
    names = [f"bystander{n}" for n in range(BYSTANDERS)]
    config = {"targets": broken | {name: service(name) for name in names}}
    with tempfile.TemporaryDirectory() as folder, Stack(folder, config) as stack:
        begin(stack)
        stack.incident(status="HEALING", seconds=120)
        seconds, queued = [], 0
        for name in names:
            sent = time.time()
            outage(stack, name)
            healed = stack.incident(target=name, status="RESOLVED")
            assert healed["resolution"] == "verified"
            seconds.append(datetime.fromisoformat(healed["resolvedAt"]).timestamp() - sent)
            queued = max(queued, _queued(stack))
            time.sleep(max(sent + _APART - time.time(), 0))
        wait_for(lambda: _pages(stack), 120, "the page")
        ledgers = [path for path in stack.folder.glob("*.ledger") if path.stem not in names]
        restarts = sum(len(path.read_text().splitlines()) for path in ledgers)
        figures = (f"{statistics.median(seconds):.2f} s", f"{max(seconds):.2f} s")
        print("|", " | ".join(map(str, (title, *figures, restarts, _pages(stack), queued))), "|")


def _incurable(**more: object) -> dict[str, object]:
    return {"kind": "service", "restart": ["sh", "-c", NOTE], **more}


def _report_the_fleet(stack: Stack) -> None:
    down = {"component": "fleet", "type": "service_down", "message": "it is down"}
    for first in range(0, INSTANCES, 500):
        stack.post("/ingest", [down | {"instance": f"n{n}"} for n in range(first, first + 500)])


def _queued(stack: Stack) -> int:
    redis = stack.redis()
    return sum(redis.llen(key) for key in redis.scan_iter("lazarus.heal.*", 10_000, "LIST"))


def _pages(stack: Stack) -> int:
    with stack.mongo() as mongo:
        return int(mongo.lazarus.incidents.count_documents({"pageSent": True}))


if __name__ == "__main__":
    main()
