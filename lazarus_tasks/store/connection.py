"""One process's connections, and the parts of the store that use them."""

import socket
from typing import Any
from urllib.parse import parse_qs

import pymongo
import redis
import redis.asyncio
from pymongo.database import Database
from pymongo.errors import OperationFailure, PyMongoError
from redis.backoff import NoBackoff
from redis.retry import Retry

from lazarus_tasks.client._primary import Primary
from lazarus_tasks.model.base import FORMAT_VERSION, LazarusError
from lazarus_tasks.settings.addresses import without_login
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.store import formats, replicas, sentinel
from lazarus_tasks.store.alerts import Alerts
from lazarus_tasks.store.arrivals import Arrivals
from lazarus_tasks.store.baselines import Baselines
from lazarus_tasks.store.batches import Batches
from lazarus_tasks.store.discovered import Discovered
from lazarus_tasks.store.fitness import redis_unfit
from lazarus_tasks.store.history import History
from lazarus_tasks.store.incidents import Incidents
from lazarus_tasks.store.journals import AuditTrail, DeadLetters
from lazarus_tasks.store.neighbours import Neighbours
from lazarus_tasks.store.orders import Orders
from lazarus_tasks.store.outages import Outages
from lazarus_tasks.store.outbox import Outbox
from lazarus_tasks.store.paged import PagedIncidents
from lazarus_tasks.store.parcels import Parcels
from lazarus_tasks.store.presence import Presence
from lazarus_tasks.store.refusals import CheckedDatabase
from lazarus_tasks.store.search import Search
from lazarus_tasks.store.silences import Silences
from lazarus_tasks.store.states import Breakers, States
from lazarus_tasks.store.statistics import Statistics
from lazarus_tasks.store.targets import Targets
from lazarus_tasks.store.wakeups import QueuedWakeups

# Raised when Redis or MongoDB is away, full or slow. Work that meets one is taken up again later.
STORE_ERRORS = (redis.RedisError, PyMongoError)
INDEXES_WITHIN = 600
_UNAUTHORIZED = 13
_OLDEST_MONGO = 6
_SOCKETS: dict[str, Any] = {
    "socket_timeout": 5,
    "socket_connect_timeout": 2,
    "socket_keepalive": True,
}
_MONGO_OPTIONS = {
    # Or a lease could be undone by a fail-over, after its remedy has run.
    "w": "majority",
    "serverSelectionTimeoutMS": 1500,
    "connectTimeoutMS": 2000,
    "socketTimeoutMS": 10_000,
}


def _mongo_options(url: str) -> dict[str, Any]:
    """Less those that the address gives, since PyMongo lets its arguments override it."""
    given = parse_qs(url.partition("?")[2].lower())
    options = dict(_MONGO_OPTIONS)
    # Or a second worker would take a count for stored that a fail-over then undoes. After weaker
    # writes, such reads would miss a worker's own.
    if given.get("w", ["majority"]) == ["majority"]:
        options["readConcernLevel"] = "majority"
    return {key: value for key, value in options.items() if key.lower() not in given}


def failed_store(error: BaseException) -> str:
    return "MongoDB" if isinstance(error, PyMongoError) else "Redis"


def create_first_user(port: int, password: str) -> bool:
    """A new MongoDB lets loopback create one user. False while the server is not up yet."""
    client: pymongo.MongoClient[dict[str, Any]]
    try:
        socket.create_connection(("127.0.0.1", port), 1).close()
        with pymongo.MongoClient("127.0.0.1", port, serverSelectionTimeoutMS=2000) as client:
            roles = ["readWriteAnyDatabase", "dbAdminAnyDatabase", "backup", "restore"]
            client.admin.command("createUser", "lazarus", pwd=password, roles=roles)
    except OperationFailure as error:
        return error.code == _UNAUTHORIZED
    except (OSError, PyMongoError):
        return False
    return True


def _connect(url: str, primary: Primary | None) -> tuple[redis.Redis, redis.asyncio.Redis]:
    """With no retries: a script whose answer was lost may well have run."""
    if primary:
        return sentinel.clients(primary, url, **_SOCKETS)
    never = redis.asyncio.retry.Retry(NoBackoff(), 0)
    return (
        redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0), **_SOCKETS),
        redis.asyncio.Redis.from_url(url, retry=never, **_SOCKETS),
    )


class Store:
    def __init__(self, redis_url: str, mongo_url: str, settings: Settings) -> None:
        self.redis_url, self._mongo_url = redis_url, mongo_url
        try:
            primary = sentinel.primary_of(redis_url, settings.storage.redis)
            self.redis, from_loop = _connect(redis_url, primary)
            self._mongo: pymongo.MongoClient[dict[str, Any]] = pymongo.MongoClient(
                mongo_url,
                tz_aware=True,
                connect=False,
                journal=True,
                readPreference="primary",
                serverMonitoringMode="poll",
                **_mongo_options(mongo_url),
            )
        except (ValueError, OSError, PyMongoError) as error:
            raise LazarusError(f"The address of Redis or MongoDB cannot be used: {error}") from None
        named = settings.storage.mongodb.database if settings.storage.mongodb else None
        self.db: Database[dict[str, Any]] = CheckedDatabase(
            self._mongo, self._mongo.get_default_database(named or "lazarus").name
        )
        wanted = settings.storage.redis.replicas if settings.storage.redis else None
        self._replicas = int(bool(primary)) if wanted is None else wanted
        self.arrivals = Arrivals(self.redis, from_loop, self._replicas)
        self.batches = Batches(self.redis, self._replicas)
        self.parcels = Parcels(self.redis, self._replicas)
        self.alerts = Alerts(self.redis)
        self.states = States(self.redis)
        self.breakers = Breakers(self.redis, self.states)
        self.baselines = Baselines(self.redis)
        self.presence = Presence(self.redis)
        self.orders = Orders(self.redis)
        self.neighbours = Neighbours(self.redis)
        self.wakeups = QueuedWakeups(self.redis)
        self._settings = settings
        self.incidents = Incidents(self.db)
        self.search = Search(self.db)
        self.outages = Outages(self.db)
        budgets = [target.budget or settings.healing.budget for target in settings.targets.values()]
        # Forgetting an instance sooner would hand it a fresh budget.
        self.targets = Targets(
            self.db, max([settings.retention.history, *(b.per for b in budgets)])
        )
        self.discovered = Discovered(self.db)
        self.history = History(self.db)
        self.dead_letters = DeadLetters(self.redis, self.db, self._replicas)
        self.audit = AuditTrail(self.db)
        self.outbox = Outbox(self.db)
        self.paged = PagedIncidents(self.db)
        self.silences = Silences(self.db)
        self.statistics = Statistics(self.db)

    def redis_problem(self, *, full_is_fine: bool = False) -> str | None:
        try:
            # It sets nothing, but unlike a PING it is refused by a Redis that is full or read-only.
            self.redis.set("lazarus:never-set", 1, xx=True)
            if self._replicas and (count := replicas.online(self.redis)) < self._replicas:
                return (
                    f"Redis at {without_login(self.redis_url)} has {count} of the "
                    f"{self._replicas} replicas that a report needs (storage.redis.replicas)."
                )
        except redis.OutOfMemoryError:
            full = f"Redis at {without_login(self.redis_url)} is at its memory limit (maxmemory)"
            return None if full_is_fine else f"{full}, and takes no new reports."
        except redis.RedisError as error:
            return f"Redis at {without_login(self.redis_url)} cannot be used: {error}"
        return None

    def redis_unfit(self) -> str | None:
        """What it lacks for good. None also while it is away."""
        try:
            why = redis_unfit(self.redis)
        except redis.RedisError:
            return None
        return why and f"Redis at {without_login(self.redis_url)} {why}"

    def mongo_unfit(self) -> str | None:
        """None also while it is away. PyMongo refuses still older ones by itself."""
        try:
            version = self._mongo.server_info()["version"]
        except PyMongoError:
            return None
        why = f"is version {version}. Lazarus needs MongoDB {_OLDEST_MONGO} or later."
        is_old = int(version.split(".")[0]) < _OLDEST_MONGO
        return f"MongoDB at {without_login(self._mongo_url)} {why}" if is_old else None

    def redis_risks(self) -> list[str]:
        """Settings of an outside Redis under which acknowledged reports could be lost."""
        try:
            facts = self.redis.info()
        except redis.RedisError:
            return []
        risks = {
            "Redis has no append-only file; set `appendonly yes`": not facts.get("aof_enabled", 1),
            "Redis may evict reports; set `maxmemory-policy noeviction`": facts.get("maxmemory")
            and facts.get("maxmemory_policy") != "noeviction",
        }
        return [risk for risk, applies in risks.items() if applies]

    def mongo_problem(self) -> str | None:
        try:
            with pymongo.timeout(2):
                # It matches nothing, but a server that only reads refuses it.
                self.db.meta.update_one({"_id": "format", "version": 0}, {"$set": {"version": 0}})
        except PyMongoError as error:
            cause = str(error).partition(" (configured")[0].partition(", full error")[0]
            return f"MongoDB at {without_login(self._mongo_url)} cannot be used: {cause[:200]}"
        return None

    def prepare(self) -> None:
        """Refuse data from a newer release, and make the indexes. Safe to repeat."""
        stored = self.db.meta.find_one({"_id": "format"})
        if stored and stored["version"] > FORMAT_VERSION:
            raise LazarusError(
                f"The database {self.db.name} has format {stored['version']}, of a newer Lazarus; "
                f"this one reads up to {FORMAT_VERSION}. Upgrade Lazarus, or restore a backup."
            )
        journals = (self.dead_letters, self.audit, self.outbox, self.paged, self.silences)
        # With a million incidents, a missing index takes far longer than any query may.
        with pymongo.timeout(INDEXES_WITHIN):
            for part in (self.incidents, self.targets, self.history, *journals):
                part.make_indexes()
            if stored and stored["version"] < FORMAT_VERSION:
                formats.upgrade(self.db, self.incidents, self._settings)
        if not stored:
            marker = {"$setOnInsert": {"version": FORMAT_VERSION}}
            self.db.meta.update_one({"_id": "format"}, marker, upsert=True)

    def close(self) -> None:
        self.redis.close()
        self._mongo.close()
