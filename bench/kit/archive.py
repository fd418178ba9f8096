"""Fill a database quickly, with copies of incidents that the pipeline really stored."""

import random
import re
import struct
import subprocess
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import bson
import pymongo
from bson.raw_bson import RawBSONDocument

from lazarus_tasks.launch.provision import find_server
from lazarus_tasks.store.history import History
from lazarus_tasks.store.incidents import Incidents
from tests.support import free_port

# Just inside the retention, so that nothing expires during the run.
SPAN = timedelta(days=29)
RESOLVED = {"healed": 30, "gave-up": 3, "unknown": 67}
# Among the newest incidents, this many of each kind are still open.
NEWEST, OPEN = 20_000, {"waiting": 200, "escalated": 2000, "new": 3000}
# The copies are of service-100 to service-199, or of app-100 to app-199.
NUMBERS = range(100, 200)
FAULTS = (
    "ConnectionRefusedError: [Errno 111] connect to 10.0.###.7:5432 failed after ### ms",
    "upstream 10.0.###.7 timed out while reading the response header, request {key}",
    "KeyError: 'customer_###' while handling order {key}",
    "java.lang.OutOfMemoryError: Java heap space in worker ### on 10.0.###.7",
    "health check of 10.0.###.7 returned 503 Service Unavailable ({key})",
)
_CHUNK, _KEPT_MS = 2000, 30 * 86_400_000
_DIGITS = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_PAIRS = [bytes((first, second)) for first in _DIGITS for second in _DIGITS]
_ULID = re.compile(b"[%b]{26}" % _DIGITS)
_KEY = "k" * 32
_START, _END, _EXPIRY = (datetime(2999, month, 1, tzinfo=UTC) for month in (1, 2, 3))
_millis = struct.Struct("<q").pack
_MINUTE = 0x7EADBEEF


class Mould:
    """An incident and its attempts as BSON, with gaps. Encoding each copy would take minutes."""

    def __init__(self, incident, attempts, message):
        name = "service-###" if incident["target"] else "app-###"
        own = {"component": name, "target": incident["target"] and name}
        ended = incident["resolvedAt"] and {"resolvedAt": _END, "expiresAt": _EXPIRY}
        copy = incident | own | (ended or {"hint": ""})
        copy |= {"key": _KEY, "message": message.format(key=_KEY), "claim": None, "lookups": []}
        copy |= {"firstSeen": _START, "lastSeen": _END, "activity": [[_MINUTE, copy["count"]]]}
        copy["actions"] = [action | {"target": own["target"]} for action in incident["actions"]]
        # So that the sweep leaves the copies alone.
        copy |= dict.fromkeys(("dueAt", "quietAt", "recheckAt", "reviewAt", "retryAt", "endsAt"))
        times = {"startedAt": _START, "completedAt": _END, "expiresAt": _EXPIRY}
        documents = [copy | {"untold": False}, *(each | own | times for each in attempts)]
        encoded = [bson.encode(each).replace(b"%", b"%%") for each in documents]
        ids = sorted({found for each in encoded for found in _ULID.findall(each)})
        # Every id begins with the copy's time, and ends in a way that keeps their order.
        gaps = {old: b"%(id)b" + _PAIRS[place] for place, old in enumerate(ids)}
        gaps |= {b"###": b"%(number)d", _KEY.encode(): b"%(key)032x"}
        for gap, at in ((b"start", _START), (b"end", _END), (b"expiry", _EXPIRY)):
            gaps[_millis(int(at.timestamp() * 1000)).replace(b"%", b"%%")] = b"%(" + gap + b")b"
        gaps[struct.pack("<i", _MINUTE)] = b"%(minute)b"
        known = re.compile(b"|".join(map(re.escape, gaps)))
        self._documents = [known.sub(lambda found: gaps[found[0]], each) for each in encoded]

    def cast(self, at, dice):
        """The incident, and then its attempts. `at` is in milliseconds."""
        value, end = at << 70 | dice.getrandbits(70), at + int(dice.lognormvariate(8.4, 0.8))
        prefix = b"".join([_PAIRS[value >> shift & 1023] for shift in range(110, -1, -10)])
        filling = {
            b"id": prefix,
            b"number": dice.choice(NUMBERS),
            b"key": dice.getrandbits(128),
            b"start": _millis(at),
            b"end": _millis(end),
            b"expiry": _millis(end + _KEPT_MS),
            b"minute": struct.pack("<i", at // 60_000),
        }
        return [RawBSONDocument(document % filling) for document in self._documents]


def _seed(url, moulds, total, now, chunks):
    rest = (NEWEST - sum(OPEN.values())) / sum(RESOLVED.values())
    recent = OPEN | {kind: share * rest for kind, share in RESOLVED.items()}
    end, span = now.timestamp() * 1000, SPAN.total_seconds() * 1000
    with pymongo.MongoClient(url, journal=False) as client:
        db = client.get_default_database()
        for first in chunks:
            dice, numbers = random.Random(first), range(first, min(first + _CHUNK, total))
            mix = recent if first >= total - NEWEST else RESOLVED
            kinds = dice.choices(list(mix), list(mix.values()), k=len(numbers))
            copies = [
                dice.choice(moulds[kind]).cast(int(end - span * (1 - number / total)), dice)
                for number, kind in zip(numbers, kinds, strict=True)
            ]
            db.incidents.insert_many([copy[0] for copy in copies], ordered=False)
            if attempts := [attempt for copy in copies for attempt in copy[1:]]:
                db.healing_history.insert_many(attempts, ordered=False)


def fill(data_dir, originals, total):
    """On a stopped stack's files: with a large cache, and the indexes built afterwards.

    `originals` has an incident and its attempts for each kind in RESOLVED and OPEN.
    """
    moulds = {kind: [Mould(*pair, text) for text in FAULTS] for kind, pair in originals.items()}
    port, files = free_port(), data_dir / "mongo" / "data"
    url, chunks = f"mongodb://127.0.0.1:{port}/lazarus", range(0, total, _CHUNK)
    command = [find_server("mongod"), "--dbpath", files, "--bind_ip", "127.0.0.1"]
    command += ["--port", str(port), "--nounixsocket", "--wiredTigerCacheSizeGB", "6"]
    command += ["--setParameter", "maxIndexBuildMemoryUsageMegabytes=2000"]
    mongod = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    try:
        with pymongo.MongoClient(url) as client, ProcessPoolExecutor(2) as pool:
            db, given = client.get_default_database(), (url, moulds, total, datetime.now(UTC))
            stores = Incidents(db), History(db)
            for store in stores:
                store.collection.drop_indexes()
            for job in [pool.submit(_seed, *given, chunks[half::2]) for half in (0, 1)]:
                job.result()
            with ThreadPoolExecutor() as builders:
                list(builders.map(lambda store: store.make_indexes(), stores))
    finally:
        mongod.terminate()
        mongod.wait()
