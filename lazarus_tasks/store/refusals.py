"""A write that MongoDB will refuse again is no outage, and must not be waited out as one."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from pymongo.collection import Collection
from pymongo.database import Database
from pymongo.errors import BulkWriteError, DocumentTooLarge, OperationFailure

from lazarus_tasks.model.base import LazarusError

# MongoDB's codes for what is wrong with the document itself: a bad value or type, too deep,
# a bad field name, an immutable field, a validator, and the ways of being too large.
_PERMANENT = {2, 14, 15, 28, 52, 56, 57, 66, 121, 10334, 17280, 17419, 17420}


class WriteRefused(LazarusError):
    pass


def _naming_refusals(write: Callable[..., Any]) -> Any:
    @wraps(write)
    def checked(self: Collection[Any], *args: Any, **kwargs: Any) -> Any:
        try:
            return write(self, *args, **kwargs)
        except (OperationFailure, DocumentTooLarge) as error:
            if (cause := _permanent_cause(error)) is None:
                raise
            raise WriteRefused(
                f"MongoDB refuses a document in {self.full_name}: {cause[:200]}. If that "
                "collection has a validator, remove it."
            ) from None

    return checked


def _permanent_cause(error: OperationFailure | DocumentTooLarge) -> str | None:
    if isinstance(error, DocumentTooLarge):
        return "it is too large"
    found = error.details["writeErrors"] if isinstance(error, BulkWriteError) else [error.details]
    return next((each["errmsg"] for each in found if each and each.get("code") in _PERMANENT), None)


class _Collection(Collection[dict[str, Any]]):
    bulk_write = _naming_refusals(Collection.bulk_write)
    find_one_and_update = _naming_refusals(Collection.find_one_and_update)
    insert_many = _naming_refusals(Collection.insert_many)
    insert_one = _naming_refusals(Collection.insert_one)
    replace_one = _naming_refusals(Collection.replace_one)
    update_many = _naming_refusals(Collection.update_many)
    update_one = _naming_refusals(Collection.update_one)


class CheckedDatabase(Database[dict[str, Any]]):
    """Its collections raise WriteRefused, which is none of the STORE_ERRORS."""

    def __getitem__(self, name: str) -> Collection[dict[str, Any]]:
        return _Collection(self, name)
