"""Two plain lists: messages that could not be used, and what operators did."""

from datetime import datetime, timedelta

import orjson
from pymongo import IndexModel, ReplaceOne
from redis import Redis

from lazarus_tasks.model.base import ulid
from lazarus_tasks.store.documents import EXPIRY, Db, Document, Page, newest_first, only_where
from lazarus_tasks.store.draining import write_anyway
from lazarus_tasks.store.replicas import confirmed

_WAITING = "lazarus:dead-letters"
_AT_ONCE = 500
_MOST_WAITING, _SAMPLE = 10_000, 500


class DeadLetters:
    """They wait in Redis, so that intake goes on while MongoDB is away."""

    def __init__(self, redis: Redis, db: Db, replicas: int = 0) -> None:
        self._redis, self._collection, self._replicas = redis, db.dead_letters, replicas

    def make_indexes(self) -> None:
        self._collection.create_indexes([EXPIRY, only_where("origin", {"$gt": ""})])

    def add(self, letters: list[tuple[str, str, str]], now: datetime) -> None:
        """Each is (origin, error, redacted text). The same origin twice is one letter."""
        if self._redis.hlen(_WAITING) >= _MOST_WAITING:
            origin, error, body = letters[0]
            why = f"only a sample of {len(letters):,} is kept, as too many dead letters are waiting"
            letters = [(origin, f"{error} ({why})", body[:_SAMPLE])]
        entries = {
            origin: orjson.dumps({"_id": ulid(), "at": now, "error": error, "body": body})
            for origin, error, body in letters
        }
        write_anyway(self._redis, *(("HSET", _WAITING, *entry) for entry in entries.items()))

    def file(self, keep: timedelta) -> None:
        """Move waiting letters into MongoDB."""
        if not self._redis.exists(_WAITING):
            return
        _, waiting = confirmed(
            self._redis, self._replicas, lambda redis: redis.hscan(_WAITING, count=_AT_ONCE)
        )
        origins = [origin.decode() for origin in waiting]
        if not origins:
            return
        filed = set(self._collection.distinct("origin", {"origin": {"$in": origins}}))
        writes = []
        for origin, entry in zip(origins, waiting.values(), strict=True):
            letter = orjson.loads(entry)
            at = datetime.fromisoformat(letter["at"])
            letter |= {"origin": origin, "at": at, "expiresAt": at + keep}
            if origin not in filed:
                writes.append(ReplaceOne({"_id": letter["_id"]}, letter, upsert=True))
        if writes:
            self._collection.bulk_write(writes, ordered=False)
        self._redis.hdel(_WAITING, *origins)

    def count(self) -> int:
        return self._collection.estimated_document_count()

    def page(self, limit: int, after: str | None = None) -> Page[Document]:
        return _shown(newest_first(self._collection, {}, limit, after))


class AuditTrail:
    def __init__(self, db: Db) -> None:
        self._collection = db.audit

    def make_indexes(self) -> None:
        self._collection.create_indexes([EXPIRY, IndexModel([("subject", 1), ("_id", -1)])])

    def add(
        self, now: datetime, actor: str, act: str, subject: str, detail: str, keep: timedelta
    ) -> None:
        entry = {"at": now, "actor": actor, "act": act, "subject": subject, "detail": detail}
        self._collection.insert_one({"_id": ulid(), **entry, "expiresAt": now + keep})

    def page(
        self, limit: int, after: str | None = None, subject: str | None = None
    ) -> Page[Document]:
        return _shown(newest_first(self._collection, {"subject": subject}, limit, after))


def _shown(page: Page[Document]) -> Page[Document]:
    hidden = ("_id", "expiresAt", "origin")
    items = [
        {"id": item["_id"], **{key: value for key, value in item.items() if key not in hidden}}
        for item in page.items
    ]
    return Page(items, page.next)
