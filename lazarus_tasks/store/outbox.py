"""The outbox: one letter for each notice and channel, and how each channel is doing."""

import secrets
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from pymongo import IndexModel, InsertOne, ReturnDocument
from pymongo.errors import DuplicateKeyError

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import PAGES, ActionStatus, IncidentStatus
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.model.outbox import ChannelState, Letter
from lazarus_tasks.store.documents import (
    EXPIRY,
    IS_TEXT,
    IS_TIME,
    Db,
    Document,
    from_document,
    only_where,
    to_document,
    write_unless_there,
)

KEEP = timedelta(days=7)


class Outbox:
    def __init__(self, db: Db) -> None:
        self._letters, self._channels = db.outbox, db.channels
        self._meta, self._incidents = db.meta, db.incidents

    def make_indexes(self) -> None:
        queue = [("channel", 1), ("lane", 1), ("tries", 1), ("at", 1)]
        self._letters.create_indexes(
            [
                IndexModel(queue, partialFilterExpression={"pending": True}),
                only_where("checkAt", IS_TIME),
                EXPIRY,
            ]
        )

    def add(self, letters: Iterable[Letter]) -> None:
        """A letter that is already there, sent or not, stays as it is."""
        self._insert(
            to_document(letter) | {"pending": True, "expiresAt": letter.at + KEEP}
            for letter in letters
        )

    def waiting(self) -> list[str]:
        """The channels that have letters to send."""
        return list(self._letters.distinct("channel", {"pending": True, "channel": IS_TEXT}))

    def count(self, channel: str) -> int:
        return self._letters.count_documents({"pending": True, "channel": channel})

    def pending(self, channel: str, lane: str, limit: int) -> list[Letter]:
        """The least tried first, so that one which is always refused holds up no other."""
        due = {"notBefore": {"$not": {"$gt": utcnow()}}}
        found = self._letters.find({"pending": True, "channel": channel, "lane": lane, **due})
        ordered = found.sort([("tries", 1), ("at", 1)]).limit(limit)
        return [from_document(Letter, document) for document in ordered]

    def close(self, letters: Sequence[Letter], delivered_at: datetime | None) -> None:
        self._update(letters, {"$set": {"pending": False, "deliveredAt": delivered_at}})

    def count_try(self, letters: Sequence[Letter]) -> None:
        self._update(letters, {"$inc": {"tries": 1}})

    def put_off(self, letter: Letter, recipients: list[str], until: datetime) -> None:
        change = {"$set": {"recipients": recipients, "notBefore": until}, "$inc": {"tries": 1}}
        self._update([letter], change)

    def of_incident(self, incident_id: str) -> list[Letter]:
        """A letter's id starts with its incident's."""
        within = {"$gt": f"{incident_id}-", "$lt": f"{incident_id}."}
        found = self._letters.find({"_id": within, "channel": {"$exists": True}}).sort("at")
        return [from_document(Letter, document) for document in found.limit(500)]

    def pages_before(self, letter: Letter) -> list[Letter]:
        """Those about the same incident, for the same channel."""
        others = self.of_incident(letter.notice.incident_id) if letter.notice.incident_id else []
        same = (
            other for other in others if other.channel == letter.channel and not other.recipients
        )
        return [other for other in same if other.notice.kind in PAGES and other.at <= letter.at]

    def still_open(self, letters: Sequence[Letter]) -> set[str]:
        """The ids of their incidents that are open, and of those incidents' waiting actions."""
        ids = list({letter.notice.incident_id for letter in letters})
        query = {"_id": {"$in": ids}, "status": {"$ne": IncidentStatus.RESOLVED}}
        found: set[str] = set()
        for incident in self._incidents.find(query, {"actions.id": 1, "actions.status": 1}):
            actions = incident["actions"]
            found.add(incident["_id"])
            found.update(a["id"] for a in actions if a["status"] == ActionStatus.AWAITING_APPROVAL)
        return found

    def channels(self) -> dict[str, ChannelState]:
        states = (from_document(ChannelState, document) for document in self._channels.find())
        return {state.id: state for state in states}

    def claim(self, channel: str, now: datetime, until: datetime) -> ChannelState | None:
        """None while another worker is sending to it, or it must be left alone."""
        try:
            document = self._channels.find_one_and_update(
                {"_id": channel, "notBefore": {"$lte": now}},
                {"$set": {"notBefore": until}},
                upsert=True,
                return_document=ReturnDocument.AFTER,
            )
        except DuplicateKeyError:
            return None
        return from_document(ChannelState, document) if document else None

    def release(self, state: ChannelState, claimed_until: datetime) -> None:
        ours = {"_id": state.id, "notBefore": claimed_until}
        self._channels.replace_one(ours, to_document(state))

    def check_later(self, checks: Iterable[tuple[Notice, datetime]]) -> None:
        """Ask, at that time, whether the notice has reached anyone."""
        self._insert(
            {
                "_id": notice.id,
                "incidentId": notice.incident_id,
                "actionId": notice.action_id,
                "checkAt": at,
                "expiresAt": at + KEEP,
            }
            for notice, at in checks
        )

    def due_checks(self, now: datetime, limit: int) -> list[Document]:
        return list(self._letters.find({"checkAt": {**IS_TIME, "$lte": now}}).limit(limit))

    def checked(self, notice_id: str) -> None:
        self._letters.update_one({"_id": notice_id}, {"$set": {"checkAt": None}})

    def digested_until(self, now: datetime) -> datetime:
        until: datetime = self._lasting("digest", now)
        return until

    def mark_digested(self, until: datetime) -> None:
        self._meta.update_one({"_id": "digest"}, {"$max": {"value": until}})

    def link_key(self) -> bytes:
        return bytes(self._lasting("linkKey", secrets.token_bytes(32)))

    def _lasting(self, name: str, first: object) -> Any:
        while not (document := self._meta.find_one({"_id": name})):
            self._meta.update_one({"_id": name}, {"$setOnInsert": {"value": first}}, upsert=True)
        return document["value"]

    def _insert(self, documents: Iterable[Document]) -> None:
        if writes := [InsertOne(document) for document in documents]:
            write_unless_there(self._letters, writes)

    def _update(self, letters: Sequence[Letter], change: Document) -> None:
        if letters:
            self._letters.update_many({"_id": {"$in": [letter.id for letter in letters]}}, change)
