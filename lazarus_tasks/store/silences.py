"""The silences that people have asked for."""

from datetime import datetime

from lazarus_tasks.model.silence import Silence
from lazarus_tasks.store.documents import EXPIRY, Db, from_document, to_document


class Silences:
    def __init__(self, db: Db) -> None:
        self._silences = db.silences

    def make_indexes(self) -> None:
        self._silences.create_indexes([EXPIRY])

    def add(self, silence: Silence) -> None:
        self._silences.insert_one(to_document(silence) | {"expiresAt": silence.until})

    def remove(self, silence_id: str) -> Silence | None:
        document = self._silences.find_one_and_delete({"_id": silence_id})
        return from_document(Silence, document) if document else None

    def unexpired(self, now: datetime) -> list[Silence]:
        found = self._silences.find({"expiresAt": {"$gt": now}})
        return [from_document(Silence, document) for document in found]
