"""The task `lazarus.ingest`: read a parcel of `send_task` messages, and put it into batches.

Nobody waits for an answer, so what is bad becomes a dead letter.
"""

import binascii
import hashlib
from typing import Any

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import Priority
from lazarus_tasks.sources import celery_calls
from lazarus_tasks.sources.celery_calls import USAGE
from lazarus_tasks.sources.compression import too_large
from lazarus_tasks.sources.events import BadEvent, parse_json
from lazarus_tasks.sources.fold import Fold
from lazarus_tasks.sources.intake import Intake, Understood
from lazarus_tasks.stages import ingest
from lazarus_tasks.stages.base import Services, Wakeup, log
from lazarus_tasks.store import parcels
from lazarus_tasks.store.arrivals import AlreadyIn
from lazarus_tasks.store.parcels import Parcel
from lazarus_tasks.tasks.envelopes import envelope_problem, readable, size_problem
from lazarus_tasks.tasks.retry import retry_until_stored
from lazarus_tasks.watch import canary

# A worker that is killed leaves a try behind too, so a few prove nothing.
_TRIES_TOGETHER, _TRIES = 2, 5
_ENVELOPE = 64 * 1024
Letter = tuple[str, str, Any]


def take_in(services: Services, name: str) -> list[Wakeup]:
    if name == canary.NAME:
        services.store.presence.note_canary("intake")
        return ingest.send_canary(services)
    parcel = services.store.parcels.open(name)
    # Waiting here, an outage of Redis does not count as further tries.
    return retry_until_stored(lambda: _work_off(services, parcel))


def _work_off(services: Services, parcel: Parcel) -> list[Wakeup]:
    if parcel.tries <= _TRIES_TOGETHER:
        wakeups = _store(services, parcel, len(parcel.messages))
        services.store.parcels.drop(parcel, len(parcel.messages))
        return wakeups
    # One message at a time, to find the one that ends its worker.
    if parcel.tries > _TRIES and parcel.messages:
        why = "message: each worker that took it died or hung; see Lazarus's log"
        ingest.dead_letter(services, [(_origin(parcel, 0), why, readable(parcel.messages[0]))])
    wakeups = _store(services, parcel, 1) if parcel.tries <= _TRIES else []
    services.store.parcels.drop(parcel, 1, _TRIES_TOGETHER)
    return [*wakeups, Wakeup("ingest", parcel.id, Priority.CRITICAL, queue=parcels.QUEUE)]


def _origin(parcel: Parcel, index: int) -> str:
    """Counted from the end, which stays where it is."""
    return f"{parcel.id}-{len(parcel.messages) - index}"


def _store(services: Services, parcel: Parcel, count: int) -> list[Wakeup]:
    intake, now = services.intake, utcnow()
    reports: dict[str, list[Understood]] = {}
    bad: list[Letter] = []
    for index, item in enumerate(parcel.messages[:count]):
        body = b""
        try:
            message, body = _unwrap(item, intake.settings.ingestion.max_request_size)
            receipt, events = _read(message, body, intake.settings.ingestion.max_list_length)
            reports[receipt] = _understand(intake, receipt, events, bad)
        except BadEvent as error:
            bad.append((_origin(parcel, index), str(error), readable(body or item)))
        except Exception as error:
            log.exception("Reading a message raised an unexpected error")
            why = f"message: reading it raised {type(error).__name__}; Lazarus's log has the cause"
            bad.append((_origin(parcel, index), why, readable(body or item)))
    if bad:
        ingest.dead_letter(services, bad)
    while True:
        fold = Fold(intake)
        for understood in reports.values():
            for report in understood:
                fold.add(report, now)
        try:
            return ingest.submit(services, fold, receipts=list(reports))
        except AlreadyIn as seen:
            reports = {key: value for key, value in reports.items() if key not in seen.receipts}


def _understand(
    intake: Intake, receipt: str, events: list[Any], bad: list[Letter]
) -> list[Understood]:
    reports, now = [], utcnow()
    for index, raw in enumerate(events):
        try:
            if report := intake.understand(raw, now):
                reports.append(report)
        except BadEvent as error:
            bad.append((f"{receipt}:{index}", str(error), raw))
    return reports


def _unwrap(item: bytes, limit: int) -> tuple[dict[str, Any], bytes]:
    """The message and its plain body."""
    if len(item) > 2 * limit + _ENVELOPE:
        raise BadEvent(str(too_large(limit)))
    try:
        message = parse_json(item)
    except BadEvent:
        raise BadEvent("message: is not JSON that Celery can read") from None
    if problem := envelope_problem(message) or size_problem(message, limit):
        raise BadEvent(problem)
    text, encoded = message["body"], message["properties"].get("body_encoding")
    return message, binascii.a2b_base64(text) if encoded else text.encode()


def _read(message: dict[str, Any], body: bytes, most: int) -> tuple[str, list[Any]]:
    """A receipt that is the same each time that the message is sent, and its events."""
    if (kind := message.get("content-type")) != "application/json":
        raise BadEvent(f"body: is {str(kind)[:80]}; {USAGE}")
    call_id, events = celery_calls.read_call(message.get("headers") or {}, body)
    if len(events) > most:
        raise BadEvent(f"args: lists more than {most:,} reports; send them in shorter lists")
    # With the body, since a sender may give different messages one id.
    name = ascii(call_id or message["properties"]["delivery_tag"]).encode()
    return hashlib.blake2b(name + body, digest_size=16).hexdigest(), events
