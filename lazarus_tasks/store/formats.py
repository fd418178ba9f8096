"""Older formats: how their documents are read, and how a database is brought up to date."""

import logging
from collections import defaultdict
from typing import TYPE_CHECKING

from pymongo.errors import OperationFailure

from lazarus_tasks.model.base import FORMAT_VERSION, utcnow
from lazarus_tasks.model.enums import PAGES
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Reason
from lazarus_tasks.outage import merging, paging
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.store.documents import Db, Document

if TYPE_CHECKING:
    from lazarus_tasks.store.incidents import Incidents

log = logging.getLogger("lazarus")
_UNAUTHORIZED = 13
_REASONS = {"NEW": Reason.REPORTED, "ACK": Reason.PLANNED, "HEALING": Reason.APPROVED}


def incident(document: Document) -> Document:
    """In format 1, each incident was an outage of its own."""
    if "outageId" in document:
        return document
    paged = bool(document["pagedAt"]) and any(e["notice"] in PAGES for e in document["timeline"])
    for action in document["actions"]:
        action["touched"] = action["outcome"] not in (None, "not_needed")
    reason = document["resolution"] or _REASONS.get(document["status"]) or _why(document)
    observed = [action["status"] for action in document["actions"][-1:]] == ["OBSERVED"]
    return document | {
        "outageId": document["_id"],
        "reason": Reason.OBSERVED if observed and reason is Reason.PLANNED else reason,
        "pageSent": paged,
        "topics": [paging.TAKE_OVER] if paged and document["status"] == "ESCALATED" else [],
    }


def _why(escalated: Document) -> Reason:
    statuses, outcomes = ({a[key] for a in escalated["actions"]} for key in ("status", "outcome"))
    reasons = {
        Reason.EMERGENCY: escalated["halts"],
        Reason.DOUBTED: escalated["doubted"],
        Reason.REJECTED: "REJECTED" in statuses,
        Reason.OUTCOME_UNKNOWN: "unknown" in outcomes,
        Reason.INSANITY: set(escalated["findings"]) - {"INS-002"},
    }
    return next((reason for reason, holds in reasons.items() if holds), Reason.GAVE_UP)


def upgrade(db: Db, incidents: "Incidents", settings: Settings) -> None:
    """Safe to repeat, or to run twice at once. Resolved incidents are upgraded when read."""
    _refuse_older_writers(db)
    db.targets.update_many({}, {"$set": {"formatVersion": FORMAT_VERSION}, "$inc": {"rev": 1}})
    while not _merge_open_incidents(incidents, settings):
        pass
    db.meta.update_one({"_id": "format"}, {"$max": {"version": FORMAT_VERSION}})


def _refuse_older_writers(db: Db) -> None:
    """An older worker that is still running has passed its own test of the format long ago."""
    rule = {"formatVersion": {"$gte": FORMAT_VERSION}}
    try:
        for name in ("incidents", "targets"):
            db.command("collMod", name, validator=rule)
    except OperationFailure as error:
        if error.code != _UNAUTHORIZED:
            raise
        log.warning(
            "Lazarus's MongoDB user lacks the right collMod, so the database cannot refuse the "
            "writes of an older Lazarus. Make sure that none is still running."
        )


def _merge_open_incidents(incidents: "Incidents", settings: Settings) -> bool:
    by_claim: dict[str, list[Incident]] = defaultdict(list)
    for old in incidents.find({"status": {"$ne": "RESOLVED"}, "actions.0": {"$exists": True}}, 0):
        if claim := merging.claim_of(old, settings):
            by_claim[claim].append(old)
    keep = settings.retention.incidents
    for claim, found in by_claim.items():
        lead, others = merging.merge(claim, found, settings, utcnow())
        if not (incidents.save([lead], keep) and incidents.save(others, keep)):
            return False
    return True
