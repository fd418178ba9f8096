"""Targets' leases, budgets, halts and holds, and the pause that covers them all."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TypeVar

from pymongo import WriteConcern
from pymongo.errors import DuplicateKeyError

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.target import Process, Stop, TargetState
from lazarus_tasks.store.documents import (
    EXPIRY,
    IS_TEXT,
    Db,
    from_document,
    only_where,
    to_document,
)

T = TypeVar("T")


class Targets:
    def __init__(self, db: Db, keep_instances: timedelta) -> None:
        self._keep_instances = keep_instances
        self._targets = db.targets
        # Seen at once by everyone, but not waited for on disk: a crash only forgets a renewal.
        self._hasty = db.targets.with_options(write_concern=WriteConcern(j=False))
        self._meta = db.meta

    def make_indexes(self) -> None:
        self._targets.create_indexes([only_where("group", IS_TEXT), EXPIRY])

    def get(self, name: str) -> TargetState:
        document = self._targets.find_one({"_id": name})
        return from_document(TargetState, document) if document else TargetState(id=name)

    def get_many(self, names: list[str]) -> dict[str, TargetState]:
        stored = self._targets.find({"_id": {"$in": names}}, batch_size=len(names) + 1)
        found = {state.id: state for state in (from_document(TargetState, d) for d in stored)}
        return {name: found.get(name) or TargetState(id=name) for name in names}

    def all(self, limit: int = 5000) -> dict[str, TargetState]:
        states = (from_document(TargetState, d) for d in self._targets.find().limit(limit))
        return {state.id: state for state in states}

    def instances_of(self, name: str) -> list[str]:
        below = {"_id": {"$gt": f"{name}/", "$lt": f"{name}0"}}
        return [document["_id"] for document in self._targets.find(below, {"_id": 1})]

    def change(
        self, name: str, edit: Callable[[TargetState], T], just_read: TargetState | None = None
    ) -> T:
        """`edit` is called again on a fresh copy whenever another writer got there first."""
        while True:
            state, just_read = just_read or self.get(name), None
            before = to_document(state)
            result = edit(state)
            if (document := to_document(state)) == before:
                return result
            document["rev"] += 1
            document["expiresAt"] = self._expiry(state)
            try:
                self._targets.replace_one({"_id": name, "rev": state.rev}, document, upsert=True)
            except DuplicateKeyError:
                continue
            return result

    def _expiry(self, state: TargetState) -> datetime | None:
        """Instances come and go. One that is leased or halted is never forgotten."""
        if "/" not in state.id or state.lease or state.halt:
            return None
        last = max([utcnow(), *(hold.until for hold in state.holds if hold.until)])
        return last + self._keep_instances

    def renew(self, name: str, attempt_id: str, phases: list[str], until: datetime) -> None:
        held = {"_id": name, "lease.attemptId": attempt_id, "lease.phase": {"$in": phases}}
        self._hasty.update_one(held, {"$set": {"lease.expiresAt": until}, "$inc": {"rev": 1}})

    def note_command(self, name: str, attempt_id: str, command: Process | None) -> None:
        change = {"$set": {"lease.command": command and command.as_json()}, "$inc": {"rev": 1}}
        self._targets.update_one({"_id": name, "lease.attemptId": attempt_id}, change)

    def leased_in(self, group: str) -> list[TargetState]:
        found = self._targets.find({"group": group, "lease": {"$ne": None}})
        return [from_document(TargetState, document) for document in found]

    def pause(self) -> Stop | None:
        document = self._meta.find_one({"_id": "pause"})
        return Stop.model_validate(document["stop"]) if document else None

    def set_pause(self, stop: Stop | None) -> None:
        if stop is None:
            self._meta.delete_one({"_id": "pause"})
        else:
            document = {"stop": stop.model_dump(by_alias=True)}
            self._meta.replace_one({"_id": "pause"}, document, upsert=True)
