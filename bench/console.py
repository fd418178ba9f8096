"""python -m bench.console [INCIDENTS]: how long the console's requests take on a full database."""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta

import bson
import pymongo
from bson.raw_bson import RawBSONDocument

from lazarus_tasks.launch.provision import find_server
from lazarus_tasks.store.history import History
from lazarus_tasks.store.incidents import Incidents
from tests.stack import QUICK, Stack
from tests.support import free_port

LIMIT_MS, ROUNDS, TARGETS, CHUNK = 200, 15, 100, 2000
# Just inside the retention, so that nothing expires during the run.
SPAN = timedelta(days=29)
RESOLVED = {"healed": 30, "gave-up": 3, "unknown": 67}
# Among the newest incidents, this many of each kind are still open.
OPEN = {"waiting": 200, "escalated": 2000, "new": 3000}
FAULTS = (
    "ConnectionRefusedError: [Errno 111] connect to {host}:5432 failed after {n} ms",
    "upstream {host} timed out while reading the response header, request {hex}",
    "KeyError: 'customer_{n}' while handling order {hex}",
    "java.lang.OutOfMemoryError: Java heap space in worker {n} on {host}",
    "health check of {host} returned 503 Service Unavailable ({hex})",
)
_DIGITS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_PAIRS = [first + second for first in _DIGITS for second in _DIGITS]


def configuration():
    def service(restart, safety="AUTO"):
        ladder = [{"do": "RESTART_SERVICE", "safety": safety}]
        return {
            "kind": "service",
            "restart": restart,
            "probe": {"command": ["test", "-e", restart[-1]]},
            "readyWithin": "1s",
            "ladders": {"service_down": ladder},
        }

    targets = {f"service-{n}": service(["touch", f"up-{n}"]) for n in range(TARGETS)}
    targets["service-1"] = service(["false", "never"])
    targets["service-2"] = service(["touch", "up-2"], "MANUAL")
    return QUICK | {"targets": targets}


def real_documents(stack, db):
    """One incident of each kind with its attempts, as the pipeline really stores them."""
    frames = (f'  File "/srv/app/orders/step_{n}.py", line {n * 37}, in run' for n in range(10))
    trace, found = "\n".join(frames), {}

    def keep(kind, incident):
        attempts = list(db.healing_history.find({"incidentId": incident["id"]}))
        found[kind] = db.incidents.find_one({"_id": incident["id"]}), attempts

    for n in range(3):
        stack.report(component=f"service-{n}", type="service_down", stackTrace=trace)
    stack.report("KeyError: 'customer'", component="shop", stackTrace=trace)
    keep("healed", stack.incident(component="service-0", status="RESOLVED"))
    keep("waiting", stack.incident(component="service-2", status="ACK"))
    for still_open, closed, filters in (
        ("escalated", "gave-up", {"component": "service-1", "status": "ESCALATED"}),
        ("new", "unknown", {"component": "shop"}),
    ):
        keep(still_open, incident := stack.incident(**filters))
        keep(closed, stack.post(f"/api/incidents/{incident['id']}/resolve"))
    return found


def ulid_at(at, dice):
    value = int(at.timestamp() * 1000) << 80 | dice.getrandbits(80)
    return "".join([_PAIRS[value >> shift & 1023] for shift in range(120, -1, -10)])


def copy_of(template, attempts, at, dice):
    """Its own ids, names, message and times. Timelines stay as they are, to save time."""
    name, key, n = ulid_at(at, dice), f"{dice.getrandbits(128):032x}", dice.randrange(TARGETS)
    component = f"service-{n}" if template["target"] else f"app-{n}"
    target = template["target"] and component
    ended = at + timedelta(seconds=dice.lognormvariate(1.5, 0.8))
    own = {"incidentId": name, "target": target}
    actions = [a | own | {"id": f"heal-{ulid_at(at, dice)}"} for a in template["actions"]]
    minute, kept = int(at.timestamp()) // 60, ended + timedelta(days=30)
    activity = [(minute + m, dice.randrange(1, 40)) for m in range(dice.choice((1, 1, 2, 9)))]
    incident = template | {
        **{"_id": name, "key": key, "fingerprint": key[:16], "eventId": ulid_at(at, dice)},
        **{"component": component, "target": target, "firstSeen": at, "lastSeen": ended},
        "message": dice.choice(FAULTS).format(host=f"10.0.{n}.7", n=n * 31, hex=key[:12]),
        **{"activity": activity, "count": sum(count for _, count in activity), "actions": actions},
        "lastActionId": max((action["id"] for action in actions), default=None),
        "resolvedAt": template["resolvedAt"] and ended,
        "expiresAt": template["resolvedAt"] and kept,
        # So that the sweep leaves the copies alone.
        **{"dueAt": None, "quietAt": None, "recheckAt": None, "untold": False},
    }
    own |= {"component": component, "startedAt": at, "completedAt": ended, "expiresAt": kept}
    return incident, [
        attempt | own | {"_id": ulid_at(at, dice), "actionId": actions[0]["id"]}
        for attempt in attempts
    ]


def seed(url, templates, total, now, chunks):
    for template, _ in templates.values():
        template["timeline"] = [RawBSONDocument(bson.encode(e)) for e in template["timeline"]]
    newest = min(total, 20_000)
    recent = OPEN | {
        kind: share * (20_000 - sum(OPEN.values())) / 100 for kind, share in RESOLVED.items()
    }
    with pymongo.MongoClient(url, journal=False) as client:
        db = client.get_default_database()
        for first in chunks:
            dice, incidents, history = random.Random(first), [], []
            for number in range(first, min(first + CHUNK, total)):
                mix = recent if number >= total - newest else RESOLVED
                kind = dice.choices(list(mix), list(mix.values()))[0]
                at = now - SPAN * (1 - number / total)
                incident, attempts = copy_of(*templates[kind], at, dice)
                incidents.append(incident)
                history += attempts
            db.incidents.insert_many(incidents, ordered=False)
            if history:
                db.healing_history.insert_many(history, ordered=False)


def requests(db):
    """All that the pages ask for, and the lists that scripts ask for."""
    middle = db.incidents.find_one(
        {"status": "RESOLVED", "target": "service-50"}, sort=[("_id", -1)], skip=20
    )
    old = db.incidents.find_one(sort=[("_id", 1)], skip=500)["_id"]
    waiting = db.incidents.find_one({"live": True})["lastActionId"]
    rows, trend = "/api/console/incidents", f"/api/console/trend?until={int(time.time())}"
    return [
        *("/", "/health", "/api/status", "/api/console/me", "/api/console/attention", rows),
        *(f"{rows}?{query}" for query in ("status=OPEN", "status=RESOLVED", f"after={old}")),
        *(f"{rows}?{query}" for query in ("target=service-7", "component=app-7", "q=timed+out")),
        *(f"{rows}?{query}" for query in ("q=nowhere", "severity=DEBUG", f"q={old}")),
        f"{rows}?q=nowhere&target=service-7",
        f"{rows}?q=heap+nowhere&status=RESOLVED&component=app-9",
        f"/api/incidents/{middle['_id']}",
        f"/api/console/actions/{waiting}/choices",
        *("/api/console/outages", "/api/console/unwell", f"/api/console/outages/{middle['_id']}"),
        *(f"{trend}&step={step}&count={n}" for step, n in ((3600, 24), (21600, 28), (86400, 30))),
        *("/api/dead-letters?limit=20", "/api/audit?limit=20", "/api/incidents", "/api/history"),
        *("/api/actions", "/api/actions?status=AWAITING_APPROVAL", "/api/actions?status=RUNNING"),
        "/api/actions?target=service-7",
    ]


def timed(stack, path):
    started = time.perf_counter()
    answer = stack.http.get(path)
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
    rows = [series(stack, p, lambda n, _, p=p: n < ROUNDS and p) for p in requests(db)]
    steps = series(stack, "each step of a search through everything", through_everything)
    print(f"That search took {len(steps)} steps and {sum(steps) / 1000:.0f} s")
    return max(map(max, [*rows, steps]))


def fill(stack, templates, total):
    """On the stopped stack's files: with a large cache, and the indexes built afterwards."""
    port, files = free_port(), stack.data_dir / "mongo" / "data"
    url, chunks = f"mongodb://127.0.0.1:{port}/lazarus", range(0, total, CHUNK)
    command = [find_server("mongod"), "--dbpath", files, "--bind_ip", "127.0.0.1"]
    command += ["--port", str(port), "--nounixsocket", "--wiredTigerCacheSizeGB", "3"]
    mongod = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    try:
        with pymongo.MongoClient(url) as client, ProcessPoolExecutor(2) as pool:
            db, given = client.get_default_database(), (url, templates, total, datetime.now(UTC))
            stores = Incidents(db), History(db)
            for store in stores:
                store.collection.drop_indexes()
            for job in [pool.submit(seed, *given, chunks[half::2]) for half in (0, 1)]:
                job.result()
            for store in stores:
                store.make_indexes()
    finally:
        mongod.terminate()
        mongod.wait()


def main(total=1_000_000):
    with tempfile.TemporaryDirectory() as folder, Stack(folder, configuration()) as stack:
        with stack.mongo() as client:
            templates = real_documents(stack, client.get_default_database())
        stack.stop()
        started = time.monotonic()
        fill(stack, templates, total)
        took, db = time.monotonic() - started, stack.start().mongo().get_default_database()
        stored = db.command("collStats", "incidents")
        print(
            f"{stored['count']:,} incidents of {stored['avgObjSize']:,} bytes and "
            f"{db.healing_history.estimated_document_count():,} attempts, stored in {took:.0f} s"
        )
        return 0 if measure(stack, db) <= LIMIT_MS else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
