"""Sums over a period of incidents and attempts."""

from datetime import datetime
from typing import Any

from lazarus_tasks.model.enums import ActionType, ErrorType, IncidentStatus, Outcome, Safety
from lazarus_tasks.store.documents import Db, Document

_TOP = 10
_APPLIED = [Outcome.VERIFIED, Outcome.UNVERIFIED, Outcome.FAILED, Outcome.UNKNOWN]
_ASIDES = [ActionType.ROLLBACK, ActionType.ESCALATE, ActionType.HALT]
_UNAIDED = ["policy", "countdown", "cool-down", None]
_UNDONE = {
    "$and": [
        {"$eq": ["$$this.type", ActionType.ROLLBACK]},
        {"$not": [{"$in": ["$$this.approvedBy", _UNAIDED]}]},
    ]
}
_HANDED_OVER = ["escalated", "halted", "relapsed"]
_NEWEST_MESSAGE = {"$last": {"$substrCP": ["$message", 0, 200]}}


def _count(*conditions: object) -> Document:
    return {"$sum": {"$cond": [{"$and": list(conditions)}, 1, 0]}}


def _has(field: str, values: list[Any]) -> Document:
    return {"$gt": [{"$size": {"$setIntersection": [field, values]}}, 0]}


def _first_id(since: datetime) -> str:
    """Ids sort by the time that they start with, so a period needs no index of its own."""
    millis = max(int(since.timestamp() * 1000), 0)
    return "".join("0123456789ABCDEFGHJKMNPQRSTVWXYZ"[millis >> n & 31] for n in range(45, -1, -5))


def _opened(since: datetime) -> Document:
    """Without an operator's trials, in which nothing was broken."""
    return {"_id": {"$gte": _first_id(since)}, "actions.forced": {"$ne": True}}


class Statistics:
    def __init__(self, db: Db) -> None:
        self._incidents, self._history = db.incidents, db.healing_history

    def lesser_errors(self, since: datetime, now: datetime) -> Document:
        """Those that were only kept: new in the period, or still NEW and reported in it."""
        query = {
            "$or": [
                {"status": IncidentStatus.NEW, "lastSeen": {"$gte": since}},
                {"_id": {"$gte": _first_id(since)}},
            ],
            "actions": [],
            "claim": None,
            "leadId": None,
            "acknowledgedBy": None,
            "resolution": {"$in": [None, "quiet"]},
            "mutedUntil": {"$not": {"$gt": now}},
        }
        fields = {"_id": 0, "id": "$_id", "component": 1, "message": 1, "count": 1}
        top = self._incidents.find(query, fields).sort("count", -1).limit(_TOP)
        return {"incidents": self._incidents.count_documents(query), "top": list(top)}

    def incident_totals(self, since: datetime) -> dict[str, int]:
        known = {"$ne": ["$type", ErrorType.UNKNOWN]}
        remedies = {"$setDifference": ["$actions.type", _ASIDES]}
        # Lazarus owed it an answer: a remedy that was not merely observed, or a page.
        taken_on = {
            "$or": [
                {"$gt": [{"$size": {"$setDifference": ["$actions.status", ["OBSERVED"]]}}, 0]},
                _has("$timeline.kind", _HANDED_OVER),
            ]
        }
        by_itself = {
            "$and": [
                {"$in": ["$resolution", ["not_needed", "recovered", "quiet"]]},
                {"$not": [_has("$timeline.kind", ["attempt", "escalated", "halted"])]},
            ]
        }
        settled = {"$in": ["$status", [IncidentStatus.RESOLVED, IncidentStatus.ESCALATED]]}
        ended = {"$and": [taken_on, settled, {"$not": [by_itself]}]}
        counted = {"$and": [known, ended]}
        verified = {"$eq": ["$resolution", "verified"]}
        unaided = {
            "$and": [
                {"$setIsSubset": ["$actions.approvedBy", _UNAIDED]},
                {"$not": [_has("$timeline.kind", ["escalated", "halted", "modified"])]},
            ]
        }
        # The other incidents of an outage have no actions, and may have waited out a countdown.
        auto = {"$and": [verified, unaided, {"$setEquals": ["$actions.safety", [Safety.AUTO]]}]}
        insane = {"$gt": [{"$size": "$findings"}, 0]}
        took = {"$subtract": ["$resolvedAt", "$firstSeen"]}
        totals = {
            "incidents": {"$sum": 1},
            "reports": {"$sum": "$count"},
            "settled": _count(ended),
            "recovered": _count(ended, verified, unaided),
            "known": _count(counted),
            "knownWithoutRemedy": _count(counted, {"$eq": [{"$size": remedies}, 0]}),
            "healedUnaided": _count(counted, verified, unaided),
            "autoHeals": _count(auto),
            "autoHealMs": {"$sum": {"$cond": [auto, took, 0]}},
            "insane": _count(insane),
            "insaneEscalated": _count(insane, _has("$timeline.kind", _HANDED_OVER)),
        }
        rows = self._incidents.aggregate(
            [{"$match": _opened(since)}, {"$group": {"_id": None, **totals}}]
        )
        row = next(rows, {})
        return {name: row.get(name, 0) for name in totals}

    def recorded_runs(self, since: datetime) -> dict[str, int]:
        """The actions that ran to an outcome, and how many of them have it in the history."""
        ran: list[Document] = [
            {"$match": {"_id": {"$gte": _first_id(since)}, "actions.outcome": {"$in": _APPLIED}}},
            {"$project": {"actions.outcome": 1, "actions.attemptId": 1}},
            {"$unwind": "$actions"},
            {"$match": {"actions.outcome": {"$in": _APPLIED}, "actions.attemptId": {"$ne": None}}},
            {
                "$lookup": {
                    "from": self._history.name,
                    "localField": "actions.attemptId",
                    "foreignField": "_id",
                    "as": "record",
                }
            },
            {"$group": {"_id": None, "ran": {"$sum": 1}, "recorded": _count({"$size": "$record"})}},
        ]
        row = next(self._incidents.aggregate(ran), {})
        return {name: row.get(name, 0) for name in ("ran", "recorded")}

    def remedies(self, since: datetime) -> list[Document]:
        """By action, for each step of a rung. Attempts that found nothing to heal are left out."""
        ended = {"startedAt": {"$gte": since}, "outcome": {"$in": _APPLIED}}
        totals = {
            "attempts": {"$sum": 1},
            "verified": _count({"$eq": ["$status", "SUCCESS"]}),
            "unverified": _count({"$eq": ["$status", "UNVERIFIED"]}),
            "relapsed": _count("$relapsed"),
            "unknown": _count({"$eq": ["$outcome", Outcome.UNKNOWN]}),
            "averageMs": {"$avg": {"$subtract": ["$completedAt", "$startedAt"]}},
        }
        return _grouped(self._history, ended, {"action": "$actionType"}, totals)

    def undone_by_hand(self, since: datetime) -> int:
        asked = {"type": ActionType.ROLLBACK, "approvedBy": {"$nin": _UNAIDED}}
        return self._incidents.count_documents(_opened(since) | {"actions": {"$elemMatch": asked}})

    def recurring(self, since: datetime, at_least: int) -> list[Document]:
        totals = {
            "heals": {"$sum": 1},
            "target": {"$last": "$target"},
            "message": _NEWEST_MESSAGE,
            "incidentId": {"$max": "$_id"},
        }
        healed = _opened(since) | {"resolution": "verified", "leadId": None}
        rows = _grouped(self._incidents, healed, {"key": "$key"}, totals, "heals")
        return [row for row in rows if row.pop("key") and row["heals"] >= at_least]

    def unknown(self, since: datetime) -> list[Document]:
        totals = {
            "reports": {"$sum": "$count"},
            "message": _NEWEST_MESSAGE,
            "incidentId": {"$max": "$_id"},
        }
        by = {"component": "$component", "fingerprint": "$fingerprint"}
        seen = {
            "$or": [
                {"_id": {"$gte": _first_id(since)}},
                {"status": {"$ne": IncidentStatus.RESOLVED}, "lastSeen": {"$gte": since}},
            ],
            "type": ErrorType.UNKNOWN,
        }
        return _grouped(self._incidents, seen, by, totals, "reports")

    def records_by_type(self, since: datetime) -> list[Document]:
        """For each error type, how the incidents went in which a remedy was proposed."""
        spotless = [
            {"$eq": ["$resolution", "verified"]},
            {"$setIsSubset": ["$actions.outcome", [Outcome.VERIFIED, Outcome.NOT_NEEDED, None]]},
            {"$not": [{"$anyElementTrue": {"$map": {"input": "$actions", "in": _UNDONE}}}]},
            {"$lte": [{"$max": "$actions.attempts"}, 1]},
            {"$not": [_has("$timeline.kind", _HANDED_OVER)]},
        ]
        # The type's rule always gives the first reason.
        rule_alone = {"$eq": [{"$size": {"$first": "$actions.reasons"}}, 1]}
        level = {"$first": "$actions.safety"}
        judged = _opened(since) | {
            "timeline.kind": {"$in": ["attempt", "rejected"]},
            "status": {"$in": [IncidentStatus.RESOLVED, IncidentStatus.ESCALATED]},
        }
        totals = {
            "incidents": {"$sum": 1},
            "spotless": _count(*spotless),
            "heldByRuleAt": {"$push": {"$cond": [rule_alone, level, "$$REMOVE"]}},
            "targets": {"$addToSet": "$target"},
        }
        return _grouped(self._incidents, judged, {"type": "$type"}, totals)


def _grouped(
    collection: Any, query: Document, by: Document, totals: Document, top: str | None = None
) -> list[Document]:
    steps: list[Document] = [{"$match": query}, {"$group": {"_id": by, **totals}}]
    steps += [{"$sort": {top: -1, "_id": 1}}, {"$limit": _TOP}] if top else [{"$sort": {"_id": 1}}]
    return [row.pop("_id") | row for row in collection.aggregate(steps)]
