"""The console's queries. Each does a bounded amount of work, however much is stored."""

import re
import time
from dataclasses import dataclass
from datetime import datetime

from lazarus_tasks.model.enums import ActionStatus, IncidentStatus
from lazarus_tasks.outage.ledger import By
from lazarus_tasks.store.documents import IS_TEXT, Db, Document
from lazarus_tasks.store.incidents import ON_TARGETS, OPEN

# No further step starts after this many seconds.
PATIENCE = 0.06
STEP = 400
_SEARCHED = ("message", "component", "target", "type", "instance", "environment")
_SHOWN = (
    *("component", "instance", "environment", "target", "type", "severity", "status", "count"),
    *("firstSeen", "lastSeen", "activity", "resolution", "reason", "outageId", "acknowledgedBy"),
)
_ROW: Document = dict.fromkeys(_SHOWN, 1) | {"message": {"$substrCP": ["$message", 0, 300]}}
_TERM = re.compile(r'["“„]([^"“”]*)(?:["“”]|$)|(\S+)')
# MongoDB merges this many runs of an index in order, and would sort more.
_FEW_INSTANCES = 40
_NEWEST = ("_id", -1)


@dataclass(frozen=True)
class Found:
    items: list[Document]
    next: str | None
    # Set when time ran out before the page was full: nothing older has been looked at.
    searched_back_to: datetime | None = None


class Search:
    def __init__(self, db: Db) -> None:
        self._incidents = db.incidents

    def incidents(self, text: str, filters: Document, limit: int, after: str | None) -> Found:
        """Newest first. A text index would slow every report, so this walks an index in steps."""
        wanted = {field: value for field, value in filters.items() if value is not None}
        if not after and (named := self._named(text.strip().strip('"'), wanted)):
            return Found(named, None)
        field = _narrowest(wanted)
        walked, index = ({field: wanted[field]}, [(field, 1), _NEWEST]) if field else ({}, "_id_")
        if words := _terms(text):
            wanted["$and"] = [_somewhere(word) for word in words]
        rows: list[Document] = []
        deadline = time.monotonic() + PATIENCE
        while True:
            below = {"_id": {"$lt": after}} if after else {}
            ids = self._incidents.find(walked | below, {"_id": 1}, hint=index).sort([_NEWEST])
            edge = next(ids.skip(STEP - 1).limit(1), None)
            step = {"_id": {**below.get("_id", {}), "$gte": edge["_id"]}} if edge else below
            matches = self._incidents.find(wanted | step, _ROW, hint=index).sort([_NEWEST])
            rows += map(_row, matches.limit(limit + 1 - len(rows)))
            if len(rows) > limit:
                return Found(rows[:limit], rows[limit - 1]["id"])
            if edge is None:
                return Found(rows, None)
            after = edge["_id"]
            if time.monotonic() > deadline:
                oldest = self._incidents.find_one({"_id": after}, {"firstSeen": 1})
                return Found(rows, after, oldest["firstSeen"] if oldest else None)

    def with_instances(self, target: str) -> Document | re.Pattern[str]:
        """A filter for the incidents of a target and of its instances."""
        names, last = [target], f"{target}/"
        while len(names) <= _FEW_INSTANCES:
            later = {"target": {"$gt": last, "$lt": f"{target}0"}}
            found = self._incidents.find_one(later, {"_id": 0, "target": 1}, sort=[("target", 1)])
            if found is None:
                return {"$in": names}
            names.append(last := found["target"])
        return re.compile(f"^{re.escape(target)}(/|$)")

    def subjects(self, ids: list[str]) -> dict[str, Document]:
        """By its own id and its actions': the incidents that these ids belong to."""
        named = {"$or": [{"_id": {"$in": ids}}, {"actions.id": {"$in": ids}}]}
        fields = ["target", "component", "actions.id", "actions.type"]
        return {
            name: incident
            for incident in (self._incidents.find(named, fields) if ids else ())
            for name in (incident["_id"], *(action["id"] for action in incident["actions"]))
        }

    def newest(self, limit: int) -> list[Document]:
        return list(self._incidents.find({}, _ROW).sort([_NEWEST]).limit(limit))

    def open_on_targets(self) -> dict[str, dict[str, int]]:
        """By target: how many of its incidents are open for each reason."""
        steps: list[Document] = [
            {"$match": {"status": OPEN, "target": IS_TEXT}},
            {"$group": {"_id": {"on": "$target", "why": "$reason"}, "count": {"$sum": 1}}},
        ]
        found: dict[str, dict[str, int]] = {}
        for row in self._incidents.aggregate(steps, hint=dict(ON_TARGETS), batchSize=10_000):
            found.setdefault(row["_id"]["on"], {})[row["_id"].get("why")] = row["count"]
        return found

    def held_back(self) -> dict[str, str]:
        """By target: what its approved remedy waits for."""
        waiting = {"status": ActionStatus.PENDING, "waitingFor": IS_TEXT}
        found = self._incidents.find(
            {"live": True, "actions": {"$elemMatch": waiting}},
            {"target": 1, "actions.waitingFor": 1},
            hint=[("live", 1), ("target", 1)],
        )
        return {
            each["target"]: next(filter(None, (a.get("waitingFor") for a in each["actions"])))
            for each in found
        }

    def waiting_for_others(self) -> dict[str, str]:
        """By target: the dependency whose outage it waits for."""
        any_one = {"$gt": f"{By.DEPENDENCY}:", "$lt": f"{By.DEPENDENCY};"}
        query, index = {"lookups": {"$elemMatch": any_one}}, [("lookups", 1), _NEWEST]
        found = self._incidents.find(query, ["target", "waitsFor"], hint=index)
        return {each["target"]: each["waitsFor"] for each in found}

    def reported_by(self, hint: str, targets: list[str]) -> set[str]:
        """Those of the targets on which one of Lazarus's own findings is open."""
        query = {"status": OPEN, "target": {"$in": targets}, "hint": hint}
        found = self._incidents.find(query, ["target"], hint=ON_TARGETS) if targets else ()
        return {each["target"] for each in found}

    def heal_times(self, since: datetime, until: datetime) -> list[int]:
        """Milliseconds from first report to verification, shortest first."""
        healed: Document = {"resolution": "verified", "resolvedAt": {"$gte": since, "$lt": until}}
        took = {"_id": None, "ms": {"$push": {"$subtract": ["$resolvedAt", "$firstSeen"]}}}
        healed["leadId"] = None
        found = next(self._incidents.aggregate([{"$match": healed}, {"$group": took}]), None)
        return sorted(found["ms"]) if found else []

    def _named(self, name: str, wanted: Document) -> list[Document]:
        """By the id of an incident, of its first report, or of one of its actions."""
        for field in ("_id", "eventId", "actions.id") if name else ():
            if found := self._incidents.find_one({field: name}, {"_id": 1}):
                return [_row(row) for row in self._incidents.find(wanted | found, _ROW)]
        return []


def _narrowest(wanted: Document) -> str | None:
    """Nearly every stored incident is resolved, so any other status narrows most."""
    if wanted.get("status", IncidentStatus.RESOLVED) != IncidentStatus.RESOLVED:
        return "status"
    exact = {field for field, value in wanted.items() if not isinstance(value, re.Pattern)}
    return next((field for field in ("target", "component", "status") if field in exact), None)


def _terms(text: str) -> list[str]:
    """Words, and phrases in quotes. A phone types curly ones."""
    found = ("".join(term).strip() for term in _TERM.findall(text))
    return [term for term in found if term]


def _somewhere(term: str) -> Document:
    literal = {"$regex": r"\s+".join(map(re.escape, term.split())), "$options": "i"}
    return {"$or": [{field: literal} for field in _SEARCHED]}


def _row(document: Document) -> Document:
    document["id"] = document.pop("_id")
    return document
