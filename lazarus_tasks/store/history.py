"""`healing_history`: one document for each attempt."""

import re
from datetime import datetime, timedelta
from typing import Any

from pymongo import IndexModel, ReturnDocument
from pymongo.errors import DuplicateKeyError

from lazarus_tasks.model.enums import ActionType, Outcome
from lazarus_tasks.model.remedy import Attempt, HealingResult
from lazarus_tasks.store.documents import (
    EXPIRY,
    IS_TIME,
    Db,
    Document,
    Page,
    from_document,
    newest_first,
    only_where,
    to_document,
)

# With this many attempts, counting is slow and one more minute of them hardly moves a rate.
_MANY, _REUSED_FOR = 2000, timedelta(minutes=1)


class History:
    def __init__(self, db: Db) -> None:
        self.collection = db.healing_history
        self._counted: tuple[datetime, dict[str, dict[str, Any]]] | None = None

    def make_indexes(self) -> None:
        fields = ("incidentId", "target", "component", "status")
        self.collection.create_indexes(
            [
                *(IndexModel([(field, 1), ("_id", -1)]) for field in fields),
                # It holds all that `rates` reads, so that no document is fetched.
                IndexModel(["startedAt", "actionType", "status", "completedAt", "decisive"]),
                only_where("directive.expiresAt", IS_TIME),
                EXPIRY,
            ]
        )

    def get(self, attempt_id: str | None) -> Attempt | None:
        document = self.collection.find_one({"_id": attempt_id})
        return from_document(Attempt, document) if document else None

    def save(self, attempt: Attempt, keep: timedelta) -> bool:
        """False if the attempt has already ended: the first ending stands."""
        document = to_document(attempt)
        document["expiresAt"] = attempt.completed_at + keep if attempt.completed_at else None
        try:
            running = {"_id": attempt.id, "status": "IN_PROGRESS"}
            self.collection.replace_one(running, document, upsert=True)
        except DuplicateKeyError:
            return False
        return True

    def discard(self, attempt_id: str) -> None:
        """For an attempt that was stopped at the last moment, with nothing touched."""
        self.collection.delete_one({"_id": attempt_id, "status": "IN_PROGRESS"})

    def unended(self, before: datetime, limit: int) -> list[Attempt]:
        query = {"status": "IN_PROGRESS", "startedAt": {"$lt": before}}
        found = self.collection.find(query).hint([("status", 1), ("_id", -1)]).sort("_id")
        return [from_document(Attempt, document) for document in found.limit(limit)]

    def end_as_unknown(self, attempt_id: str, why: str, now: datetime, keep: timedelta) -> None:
        """Unless it has ended meanwhile."""
        result = HealingResult(success=False, message=why, error=why).as_json()
        ended = {"status": "FAILED", "outcome": Outcome.UNKNOWN, "result": result}
        times = {"completedAt": now, "pendingUntil": None, "expiresAt": now + keep}
        running = {"_id": attempt_id, "status": "IN_PROGRESS"}
        self.collection.update_one(running, {"$set": ended | times})

    def mark_rolled_back(self, attempt_id: str) -> None:
        self.collection.update_one({"_id": attempt_id}, {"$set": {"rolledBack": True}})

    def mark_decisive(self, attempt_id: str) -> None:
        self.collection.update_one({"_id": attempt_id}, {"$set": {"decisive": True}})

    def mark_relapsed(self, attempt_id: str) -> None:
        change = {"relapsed": True, "status": "FAILED"}
        self.collection.update_one({"_id": attempt_id}, {"$set": change})

    def page(self, filters: Document, limit: int, after: str | None) -> Page[Attempt]:
        page = newest_first(self.collection, filters, limit, after)
        return Page([from_document(Attempt, document) for document in page.items], page.next)

    def rates(self, since: datetime, until: datetime | None = None) -> dict[str, dict[str, Any]]:
        """One entry for each rung that ran. A success is verified and did not relapse."""
        counted = {
            "startedAt": {"$gte": since} | ({"$lt": until} if until else {}),
            "status": {"$nin": ["IN_PROGRESS", "NOT_NEEDED"]},
            "actionType": {"$ne": ActionType.ROLLBACK},
            "decisive": {"$ne": False},
        }
        totals = {
            "_id": "$actionType",
            "attempts": {"$sum": 1},
            "successes": {"$sum": {"$cond": [{"$eq": ["$status", "SUCCESS"]}, 1, 0]}},
            "averageMs": {"$avg": {"$subtract": ["$completedAt", "$startedAt"]}},
        }
        rows = self.collection.aggregate([{"$match": counted}, {"$group": totals}])
        return {
            row.pop("_id"): row | {"successRate": row["successes"] / row["attempts"]}
            for row in rows
        }

    def running_rates(self, since: datetime) -> dict[str, dict[str, Any]]:
        """`rates` for those who ask again and again, with a `since` that moves with the clock."""
        counted = self._counted
        if counted and abs(since - counted[0]) < _REUSED_FOR:
            return counted[1]
        rates = self.rates(since)
        is_many = sum(row["attempts"] for row in rates.values()) >= _MANY
        self._counted = (since, rates) if is_many else None
        return rates

    def take_directive(self, targets: list[str], now: datetime) -> Attempt | None:
        """Each directive is handed out once. A name also covers its instances."""
        names = [*targets, *(re.compile(f"^{re.escape(name)}/") for name in targets)]
        waiting = {**self._answerable(now), "directive.takenAt": None, "target": {"$in": names}}
        return self._update(waiting, {"directive.takenAt": now})

    def directed_targets(self, now: datetime) -> list[str]:
        return self.collection.distinct(
            "target", self._answerable(now) | {"directive.takenAt": None}
        )

    def answer_directive(
        self, attempt_id: str, answer: HealingResult, now: datetime
    ) -> Attempt | None:
        unanswered = {**self._answerable(now), "_id": attempt_id}
        return self._update(unanswered, {"directive.answer": answer.as_json()})

    def _answerable(self, now: datetime) -> Document:
        return {
            "directive.expiresAt": {"$gt": now},
            "directive.answer": None,
            "status": "IN_PROGRESS",
        }

    def _update(self, query: Document, fields: Document) -> Attempt | None:
        document = self.collection.find_one_and_update(
            query, {"$set": fields}, return_document=ReturnDocument.AFTER
        )
        return from_document(Attempt, document) if document else None
