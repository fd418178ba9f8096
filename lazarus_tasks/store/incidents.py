"""Incidents in MongoDB. Every write names the revision that it read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from pymongo import IndexModel, InsertOne, UpdateMany, UpdateOne

from lazarus_tasks.model.base import FORMAT_VERSION
from lazarus_tasks.model.enums import ActionStatus, IncidentStatus
from lazarus_tasks.model.event import Event
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.outage.ledger import lookups_of
from lazarus_tasks.store import formats
from lazarus_tasks.store.documents import (
    EXPIRY,
    IS_TEXT,
    IS_TIME,
    Db,
    Document,
    Page,
    from_document,
    newest_first,
    only_where,
    to_document,
    within_memory,
    write_unless_there,
)

OPEN = {"$in": [status for status in IncidentStatus if status is not IncidentStatus.RESOLVED]}
ON_TARGETS = [("status", 1), ("target", 1), ("reason", 1)]


class Incidents:
    def __init__(self, db: Db) -> None:
        self.collection = db.incidents

    def make_indexes(self) -> None:
        newest = ("_id", -1)
        self.collection.create_indexes(
            [
                IndexModel([("key", 1), ("generation", -1)], unique=True),
                IndexModel([("component", 1), newest]),
                IndexModel([("status", 1), newest]),
                IndexModel([("target", 1), newest]),
                IndexModel("eventId"),
                # It holds all that a target's state is read from, so no document is fetched.
                IndexModel(ON_TARGETS, partialFilterExpression={"target": IS_TEXT}),
                only_where("dueAt", IS_TIME),
                only_where("quietAt", IS_TIME),
                only_where("untold", True),
                only_where("live", True, ("target", 1)),
                only_where("hint", IS_TEXT),
                IndexModel("claim", unique=True, partialFilterExpression={"claim": IS_TEXT}),
                only_where("lookups", IS_TEXT, newest),
                only_where("partOf", IS_TEXT, newest),
                only_where("lastActionId", IS_TEXT),
                only_where("actions.id", IS_TEXT),
                only_where("correlationIds", IS_TEXT),
                # For the time to heal. Only a verified heal writes to it, never a report.
                only_where(
                    "resolution", "verified", ("resolvedAt", 1), ("firstSeen", 1), ("leadId", 1)
                ),
                EXPIRY,
            ]
        )

    def get(self, incident_id: str) -> Incident | None:
        return next(iter(self.find({"_id": incident_id}, 1)), None)

    def with_action(self, action_id: str) -> Incident | None:
        return next(iter(self.find({"actions.id": action_id}, 1) if action_id else ()), None)

    def with_event(self, event_id: str) -> Incident | None:
        return next(iter(self.find({"eventId": event_id}, 1)), None)

    def latest(self, keys: Sequence[str]) -> dict[str, Incident]:
        newest: list[Document] = [
            {"$match": {"key": {"$in": list(keys)}}},
            {"$sort": {"key": 1, "generation": -1}},
            {"$group": {"_id": "$key", "incident": {"$first": "$$ROOT"}}},
        ]
        found = self.collection.aggregate(newest, batchSize=len(keys) + 1)
        return {document["_id"]: _read(document["incident"]) for document in found}

    def look_up(self, key: str, limit: int) -> list[Incident]:
        found = self.collection.find({"lookups": key}).sort("_id", -1).limit(limit)
        return [_read(document) for document in within_memory(found)]

    def look_up_all(self, keys: list[str]) -> list[Incident]:
        return self.find({"lookups": {"$in": keys}}, len(keys))

    def tally(self, key: str) -> int:
        return self.collection.count_documents({"lookups": key})

    def others_in(self, incident: Incident, limit: int) -> list[Incident]:
        """The rest of its outage, with the incident that leads it first."""
        lead = self.get(incident.outage_id) if incident.outage_id != incident.id else None
        found = [*filter(None, [lead]), *self.find({"partOf": incident.outage_id}, limit)]
        return [other for other in found if other.id != incident.id]

    def save(self, incidents: Iterable[Incident], keep: timedelta) -> bool:
        """False if any of them had changed since it was read; the others are saved all the same."""
        writes = [_write(incident, keep) for incident in incidents]
        if not writes:
            return True
        result = write_unless_there(self.collection, writes)
        return bool(result and result.inserted_count + result.matched_count == len(writes))

    def mark_told(self, incidents: Iterable[Incident], keep: timedelta) -> None:
        """One that has changed since it was read stays untold. A flood's take a single write."""
        alike: dict[tuple[int, int, datetime | None], list[str]] = defaultdict(list)
        for incident in incidents:
            incident.told = len(incident.timeline)
            alike[incident.rev, incident.told, _expiry(incident, keep)].append(incident.id)
        marked = {"untold": False, "formatVersion": FORMAT_VERSION}
        writes = [
            UpdateMany(
                {"_id": {"$in": ids}, "rev": rev},
                {"$set": marked | {"rev": rev + 1, "told": told, "expiresAt": expiry}},
            )
            for (rev, told, expiry), ids in alike.items()
        ]
        if writes:
            self.collection.bulk_write(writes, ordered=False)

    def due(self, field: str, now: datetime, limit: int) -> list[Incident]:
        found = self.collection.find({field: {**IS_TIME, "$lte": now}}).sort(field).limit(limit)
        return [_read(document) for document in within_memory(found)]

    def put_off(self, incident_id: str, field: str, until: datetime) -> None:
        self.collection.update_one({"_id": incident_id}, {"$set": {field: until}})

    def untold(self, limit: int) -> list[Incident]:
        return self.find({"untold": True}, limit)

    def waiting(self, target: str | None, limit: int) -> list[Incident]:
        """Those with an action that a guard holds back."""
        query: Document = {"live": True, "actions.waitingFor": IS_TEXT}
        return self.find(query | ({"target": target} if target else {}), limit)

    def open_with(self, **fields: object) -> list[Incident]:
        return self.find({**fields, "status": OPEN}, 1000)

    def owing_pages(self, target: str) -> list[Incident]:
        within = re.compile(f"^{re.escape(target)}(/|$)")
        return self.open_with(target=within, **{"owedPage.held": True})

    def halting(self, targets: list[str]) -> list[Incident]:
        return self.open_with(halts={"$in": targets})

    def related(self, incident: Incident) -> list[Incident]:
        shared = {"correlationIds": {"$in": incident.correlation_ids}, "_id": {"$ne": incident.id}}
        return self.find(shared, 20) if incident.correlation_ids else []

    def has_remedy_under_way(self, target: str) -> bool:
        healing = {"live": True, "target": target, "status": IncidentStatus.HEALING}
        return self.collection.find_one(healing, {"_id": 1}) is not None

    def count_live(self, declaration: str | None = None) -> int:
        """Of all targets, or of one with its instances."""
        within = {"target": re.compile(f"^{re.escape(declaration)}(/|$)")} if declaration else {}
        return self.collection.count_documents({"live": True, **within})

    def count_with_status(self, status: IncidentStatus, most: int = 10_000) -> int:
        return self.collection.count_documents({"status": status}, limit=most)

    def unmatched_components(self) -> list[str]:
        """Among the newest incidents."""
        found = self.collection.find({"target": None}, {"component": 1}).sort("_id", -1).limit(1000)
        return sorted({document["component"] for document in found} - {"lazarus"})

    def find(self, query: Document, limit: int) -> list[Incident]:
        return [_read(document) for document in self.collection.find(query).limit(limit)]

    def page(self, filters: Document, limit: int, after: str | None) -> Page[Incident]:
        page = newest_first(self.collection, filters, limit, after)
        return Page([_read(document) for document in page.items], page.next)

    def action_page(
        self, filters: Document, status: ActionStatus | None, limit: int, after: str | None
    ) -> Page[Action]:
        """Incidents come by their newest action, until no later one can reach the page."""
        query = {key: value for key, value in filters.items() if value is not None}
        wanted: Document = {"status": status} if status else {}
        wanted |= {"id": {"$lt": after}} if after else {}
        query |= {"lastActionId": IS_TEXT} | ({"actions": {"$elemMatch": wanted}} if wanted else {})
        if status in (ActionStatus.AWAITING_APPROVAL, ActionStatus.PENDING, ActionStatus.RUNNING):
            query["live"] = True
        found: list[Document] = []
        fields = {"actions": 1, "lastActionId": 1}
        newest = self.collection.find(query, fields).sort("lastActionId", -1)
        with newest.batch_size(limit + 10) as cursor:
            for document in cursor:
                if len(found) > limit and found[limit]["id"] > document["lastActionId"]:
                    break
                found += [
                    action
                    for action in document["actions"]
                    if status in (None, action["status"]) and (not after or action["id"] < after)
                ]
                found.sort(key=lambda action: action["id"], reverse=True)
        items = [Action.model_validate(action) for action in found[:limit]]
        return Page(items, items[-1].id if len(found) > limit else None)


def _read(document: Document) -> Incident:
    document["event"] = Event.model_validate_json(document["event"])
    return from_document(Incident, formats.incident(document))


def _expiry(incident: Incident, keep: timedelta) -> datetime | None:
    unfinished = incident.untold or incident.ends_at or any(a.live for a in incident.actions)
    if not incident.resolved_at or unfinished:
        return None
    return incident.resolved_at + keep


def _write(incident: Incident, keep: timedelta) -> InsertOne[Document] | UpdateOne:
    read_at = incident.rev
    incident.rev += 1
    document = to_document(incident, exclude={"event"})
    document["live"] = any(action.live for action in incident.actions)
    document["untold"] = incident.untold
    document["lastActionId"] = max((action.id for action in incident.actions), default=None)
    document["formatVersion"] = FORMAT_VERSION
    document["lookups"] = sorted(lookups_of(incident))
    document["partOf"] = incident.outage_id if incident.outage_id != incident.id else None
    document["expiresAt"] = _expiry(incident, keep)
    if not read_at or incident.event.id != incident.event_id:
        # As text, so that no key or value in a sender's context means anything to MongoDB.
        document["event"] = incident.event.model_dump_json(by_alias=True)
    if read_at:
        return UpdateOne({"_id": document.pop("_id"), "rev": read_at}, {"$set": document})
    return InsertOne(document)
