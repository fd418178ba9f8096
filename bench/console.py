"""python -m bench.console [INCIDENTS]: how long the console's requests take on a full database.

The stack is `bench.crowd`'s, with 1,000 targets and 100 outages, and its probes go on meanwhile.
"""

import statistics
import sys
import tempfile
import time
from contextlib import contextmanager

from bench.crowd import crowd
from bench.kit import archive
from tests.support import wait_for

LIMIT_MS, ROUNDS = 200, 15


def originals(stack, db):
    """One incident of each kind with its attempts, as the pipeline really stores them."""
    frames = (f'  File "/srv/app/orders/step_{n}.py", line {n * 37}, in run' for n in range(10))
    trace, found = "\n".join(frames), {}

    def keep(kind, incident):
        attempts = list(db.healing_history.find({"incidentId": incident["id"]}))
        found[kind] = db.incidents.find_one({"_id": incident["id"]}), attempts

    stack.report("KeyError: 'customer'", component="till", stackTrace=trace)
    keep("healed", stack.incident(target="cache-0", status="RESOLVED"))
    keep("waiting", stack.incident(lambda i: i["actions"], target="ledger-0"))
    for still_open, closed, incident in (
        ("escalated", "gave-up", stack.incident(lambda i: i["actions"], target="gateway-0")),
        ("new", "unknown", stack.incident(component="till")),
    ):
        keep(still_open, incident)
        keep(closed, stack.post(f"/api/incidents/{incident['id']}/resolve"))
    return found


def requests(stack, db):
    """All that the pages ask for, and the lists that scripts ask for. A pair is a POST."""
    healed = db.incidents.find_one({"resolution": "verified", "target": "service-150"})
    old = db.incidents.find_one(sort=[("_id", 1)], skip=500)["_id"]
    waiting = stack.action(target="ledger-2")
    escalated = stack.action(target="gateway-2")["incidentId"]
    until = int(time.time())
    console = [
        *("me", "status", "attention", "outages", "unwell", "incidents"),
        *(f"incidents?status={status}" for status in ("OPEN", "RESOLVED", "HEALED", "UNPROVEN")),
        *(f"incidents?{query}" for query in ("target=service-107", "component=app-107")),
        *(f"incidents?{query}" for query in ("target=workers", "severity=DEBUG", f"after={old}")),
        *(f"incidents?q={words}" for words in ("timed+out", '"timed+out"', "nowhere", old)),
        "incidents?q=nowhere&target=service-107",
        "incidents?q=heap+nowhere&status=RESOLVED&component=app-109",
        *(f"outages/{each}" for each in (healed["_id"], waiting["incidentId"], escalated)),
        f"attempts/{healed['actions'][0]['attemptId']}",
        f"actions/{waiting['id']}/choices",
        *("stops?target=workers", "targets", "targets?state=healthy&q=service&page=9"),
        *("target?name=database", "target?name=service-107&period=24h"),
        *("audit?limit=50", "audit?target=service-107"),
        f"trend?until={until}&step=3600&count=24",
        f"trend?until={until}&step=21600&count=28",
        f"trend?until={until}&step=86400&count=30",
    ]
    previews = {
        f"actions/{waiting['id']}/delay": {"for": "1h"},
        f"actions/{waiting['id']}/modify": {"rung": 1},
        **{f"incidents/{escalated}/{act}": {} for act in ("retry", "resolve", "mute")},
        "holds": {"target": "service-107", "for": "1h"},
        "reset": {"target": "service-107"},
        "resume": {"target": "vault-0"},
        "pause": {},
    }
    return [
        *("/", "/health", *(f"/api/console/{path}" for path in console)),
        *((f"/api/{path}?preview=true", body) for path, body in previews.items()),
        ("/api/console/silences/preview", {"target": ["service-*"]}),
        *("/api/hosts", "/api/silences", "/api/dead-letters?limit=10", "/api/status"),
        *("/api/targets", "/api/incidents", f"/api/incidents/{healed['_id']}", "/api/history"),
        *("/api/actions", "/api/actions?status=AWAITING_APPROVAL", "/api/actions?status=RUNNING"),
        "/api/actions?target=service-107",
    ]


def timed(stack, request):
    path, body = (request, None) if isinstance(request, str) else request
    started = time.perf_counter()
    answer = stack.http.get(path) if body is None else stack.http.post(path, json=body)
    assert answer.status_code == 200, (path, answer.text)
    return (time.perf_counter() - started) * 1000, answer


def series(stack, name, paths):
    """Prints a row. CPU is the server's and MongoDB's together, which a busy machine bends less."""
    parts = [stack.part(part) for part in ("server", "mongo")]

    def cpu():
        return sum(sum(part.cpu_times()[:2]) for part in parts) * 1000

    before, times, answer = cpu(), [], None
    while path := paths(len(times), answer):
        took, answer = timed(stack, path)
        times.append(took)
    figures = statistics.median(times), max(times), (cpu() - before) / len(times)
    slow = "  SLOW" if max(times) > LIMIT_MS else ""
    print(*(f"{figure:6.0f}" for figure in figures), f" {name}{slow}", flush=True)
    return times


def through_everything(step, answer):
    path = "/api/console/incidents?q=nowhere"
    return (after := answer.json()["next"]) and f"{path}&after={after}" if step else path


def measure(stack, db):
    print("median  worst    CPU  (ms; the first, cold request counts)")
    rows = [series(stack, p, lambda n, _, p=p: n < ROUNDS and p) for p in requests(stack, db)]
    steps = series(stack, "each step of a search through everything", through_everything)
    print(f"That search took {len(steps)} steps and {sum(steps) / 1000:.0f} s")
    return max(map(max, [*rows, steps]))


@contextmanager
def filled(folder, total):
    """The crowd's stack, running on that many incidents."""
    with crowd(folder) as stack:
        with stack.mongo() as client:
            found = originals(stack, client.get_default_database())
        stack.stop()
        archive.fill(stack.data_dir, found, total)
        yield stack.start()


def main(total=1_000_000):
    with tempfile.TemporaryDirectory() as folder, filled(folder, total) as stack:
        db = stack.mongo().get_default_database()
        wait_for(lambda: stack.http.get("/health").is_success, 60)
        stored = db.command("collStats", "incidents")
        print(
            f"{stored['count']:,} incidents of {stored['avgObjSize']:,} bytes and "
            f"{db.healing_history.estimated_document_count():,} attempts"
        )
        return 0 if measure(stack, db) <= LIMIT_MS else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
