"""Records as MongoDB documents, and paging through them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Generic, TypeVar

from pymongo import IndexModel, InsertOne, UpdateOne
from pymongo.collection import Collection
from pymongo.database import Database
from pymongo.errors import BulkWriteError
from pymongo.results import BulkWriteResult

from lazarus_tasks.model.base import FORMAT_VERSION, LazarusError, Record

Document = dict[str, Any]
Db = Database[Document]
T = TypeVar("T")
R = TypeVar("R", bound=Record)

_DUPLICATE_KEY = 11000
_AT_ONCE = 16 * 1024 * 1024
# A partial index on "is a time" serves only queries that repeat this bound.
IS_TIME = {"$gt": datetime(1970, 1, 1, tzinfo=UTC)}
IS_TEXT = {"$gt": ""}
EXPIRY = IndexModel(
    "expiresAt", expireAfterSeconds=0, partialFilterExpression={"expiresAt": IS_TIME}
)


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next: str | None


def only_where(field: str, condition: object, *then: tuple[str, int]) -> IndexModel:
    return IndexModel([(field, 1), *then], partialFilterExpression={field: condition})


def to_document(record: Record, exclude: set[str] | None = None) -> Document:
    document = record.model_dump(by_alias=True, exclude=exclude)
    document["_id"] = document.pop("id")
    return document


def from_document(kind: type[R], document: Document) -> R:
    if document.get("formatVersion", FORMAT_VERSION) > FORMAT_VERSION:
        raise LazarusError(f"{document['_id']} was stored by a newer Lazarus. Upgrade this one.")
    document["id"] = document.pop("_id")
    return kind.model_validate(document)


def write_unless_there(
    collection: Collection[Document], writes: Sequence[InsertOne[Document] | UpdateOne]
) -> BulkWriteResult | None:
    """None if a document was there already. The others are written all the same."""
    try:
        return collection.bulk_write(writes, ordered=False)
    except BulkWriteError as error:
        problems = error.details["writeErrors"]
        if not problems or any(problem["code"] != _DUPLICATE_KEY for problem in problems):
            raise
        return None


def newest_first(
    collection: Collection[Document], filters: Document, limit: int, after: str | None
) -> Page[Document]:
    query = {key: value for key, value in filters.items() if value is not None}
    if after:
        query["_id"] = {"$lt": after}
    with collection.find(query).sort("_id", -1).limit(limit + 1) as cursor:
        found = within_memory(islice(cursor, limit))
        more = any(True for _ in cursor)
    return Page(found, found[-1]["_id"] if more else None)


def within_memory(documents: Iterable[Document]) -> list[Document]:
    """The first of them. A thousand incidents may each hold a megabyte of event."""
    kept, size = [], 0
    for document in documents:
        kept.append(document)
        if (size := size + len(document.get("event") or document.get("body") or "")) > _AT_ONCE:
            break
    return kept
