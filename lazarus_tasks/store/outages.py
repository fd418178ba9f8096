"""What the console reads of outages. No query's work grows with the resolved incidents."""

from datetime import datetime

from lazarus_tasks.model.enums import IncidentStatus
from lazarus_tasks.model.remedy import LIVE
from lazarus_tasks.model.target import TargetState
from lazarus_tasks.outage.standing import Brief, LiveStep
from lazarus_tasks.store.documents import IS_TEXT, Db, Document, from_document

MOST_SYMPTOMS = 1000
_NEWEST = ("_id", -1)
# Each status has a limit of its own, so that thousands that wait cannot hide one that is escalated.
_MOST_LEADS = {IncidentStatus.ESCALATED: 1000, IncidentStatus.ACK: 500, IncidentStatus.HEALING: 100}
_STEP = {str(field.alias): f"$$this.{field.alias}" for field in LiveStep.model_fields.values()}
_IS_LIVE = {"$in": ["$$this.status", sorted(LIVE)]}
_FLAT: Document = {str(field.alias): 1 for field in Brief.model_fields.values()}
_BRIEF = _FLAT | {
    "liveSteps": {
        "$map": {"input": {"$filter": {"input": "$actions", "cond": _IS_LIVE}}, "in": _STEP}
    }
}
_ROW: Document = dict.fromkeys(("component", "target", "type", "count", "firstSeen"), 1) | {
    "message": {"$substrCP": ["$message", 0, 300]}
}


def _size_of(text: str) -> Document:
    return {"$strLenBytes": {"$ifNull": [text, ""]}}


_KEPT = {"$objectToArray": {"$ifNull": ["$kept", {}]}}
_ATTEMPT: Document = dict.fromkeys(
    (
        "actionId",
        "actionType",
        "attemptNumber",
        "outcome",
        "declined",
        "rolledBack",
        "relapsed",
        "result.message",
    ),
    1,
) | {"outputSize": _size_of("$output"), "kept": {"$map": {"input": _KEPT, "in": "$$this.k"}}}


class Outages:
    def __init__(self, db: Db) -> None:
        self._incidents, self._history, self._targets = db.incidents, db.healing_history, db.targets

    def open_leads(self) -> tuple[list[Brief], bool]:
        """All with a live action and the newest of the others, and whether that is all of them."""
        live: Document = {"live": True, "status": {"$in": list(_MOST_LEADS)}, "leadId": None}
        found = list(self._incidents.find(live, _BRIEF, hint=[("live", 1), ("target", 1)]))
        is_all = True
        for status, most in _MOST_LEADS.items():
            idle: Document = {"status": status, "leadId": None, "live": {"$ne": True}}
            cursor = self._incidents.find(idle, _FLAT, hint=[("status", 1), _NEWEST])
            some = list(cursor.sort([_NEWEST]).limit(most).batch_size(most))
            found, is_all = found + some, is_all and len(some) < most
        return [from_document(Brief, each) for each in found], is_all

    def briefs(self, ids: list[str]) -> dict[str, Brief]:
        found = self._incidents.find({"_id": {"$in": ids}}, _BRIEF) if ids else ()
        return {each.id: each for each in (from_document(Brief, document) for document in found)}

    def rows(self, ids: list[str]) -> list[Document]:
        """In the order given."""
        found = self._incidents.find({"_id": {"$in": ids}}, _ROW) if ids else ()
        by_id = {row["id"]: row for row in map(_with_id, found)}
        return [by_id[each] for each in ids if each in by_id]

    def parts_of(self, outage_id: str) -> list[str]:
        """The ids of its incidents but the first, oldest first."""
        part = {"partOf": {**IS_TEXT, "$eq": outage_id}}
        found = self._incidents.find(part, {"_id": 1}, hint=[("partOf", 1), _NEWEST])
        return [each["_id"] for each in found.sort("_id").limit(MOST_SYMPTOMS)]

    def attempts(self, incident_id: str, limit: int) -> list[Document]:
        """The latest ones, oldest first, without what they printed and kept."""
        found = self._history.find({"incidentId": incident_id}, _ATTEMPT).sort([_NEWEST])
        return [_with_id(each) for each in found.limit(limit)][::-1]

    def stopped_targets(self, now: datetime) -> dict[str, TargetState]:
        stopped: list[Document] = [
            {"halt": {"$ne": None}},
            {"holds.until": {"$gt": now}},
            {"lease.phase": "orphaned"},
        ]
        found = self._targets.find({"$or": stopped}, {"halt": 1, "holds": 1, "lease": 1})
        return {state.id: state for state in (from_document(TargetState, d) for d in found)}


def _with_id(document: Document) -> Document:
    document["id"] = document.pop("_id")
    return document
