"""For each incident that has paged: whom, and under which key."""

from collections.abc import Iterable
from datetime import datetime

from pymongo import IndexModel, ReplaceOne

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.outbox import Paged
from lazarus_tasks.store.documents import (
    EXPIRY,
    IS_TIME,
    Db,
    from_document,
    only_where,
    to_document,
)
from lazarus_tasks.store.outbox import KEEP


class PagedIncidents:
    def __init__(self, db: Db) -> None:
        self._paged = db.paged

    def make_indexes(self) -> None:
        self._paged.create_indexes([IndexModel("key"), only_where("checkAt", IS_TIME), EXPIRY])

    def get_many(self, incident_ids: Iterable[str | None]) -> dict[str, Paged]:
        wanted = list(set(filter(None, incident_ids)))
        found = self._paged.find({"_id": {"$in": wanted}}) if wanted else ()
        return {each.id: each for each in (from_document(Paged, document) for document in found)}

    def save(self, records: Iterable[Paged]) -> None:
        writes = [
            ReplaceOne(
                {"_id": each.id},
                to_document(each) | {"expiresAt": None if each.open else utcnow() + KEEP},
                upsert=True,
            )
            for each in records
        ]
        if writes:
            self._paged.bulk_write(writes)

    def due(self, now: datetime, limit: int) -> list[Paged]:
        found = self._paged.find({"checkAt": {**IS_TIME, "$lte": now}}).limit(limit)
        return [from_document(Paged, document) for document in found]

    def is_open(self, key: str, channel: str) -> bool:
        """Whether an incident still needs the alert that this channel has under this key."""
        query = {"key": key, "channels": channel, "open": True}
        return self._paged.find_one(query) is not None
