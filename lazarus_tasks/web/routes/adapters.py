"""Routes for senders that speak another tool's protocol."""

import logging
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.sources import alertmanager as alerts
from lazarus_tasks.sources import sentry
from lazarus_tasks.sources.events import storable
from lazarus_tasks.sources.labels import Reports
from lazarus_tasks.web import heavy, shapes
from lazarus_tasks.web.answers import Json, read_body, refusal
from lazarus_tasks.web.context import Context, Ctx

if TYPE_CHECKING:
    from lazarus_tasks.web.forwarding import Forwarder

router = APIRouter(tags=["reporting"], responses={**shapes.ERRORS})
log = logging.getLogger(__name__)


@router.post("/api/{project:int}/envelope/")
@router.post("/as/{component}/api/{project:int}/envelope/", include_in_schema=False)
async def sentry_envelope(project: int, request: Request, context: Ctx) -> Json:
    """Take what a Sentry SDK sends, keeping errors and cron check-ins."""
    most = context.services.settings.ingestion.max_list_length
    return await _take_from_sentry(
        lambda body: sentry.read_envelope(body, most), project, request, context
    )


@router.post("/api/{project:int}/store/")
@router.post("/as/{component}/api/{project:int}/store/", include_in_schema=False)
async def sentry_store(project: int, request: Request, context: Ctx) -> Json:
    """Take one event from an older Sentry SDK."""
    return await _take_from_sentry(
        lambda body: (sentry.read_store(body), []), project, request, context
    )


@router.post("/alertmanager", status_code=202)
async def alertmanager(request: Request, context: Ctx) -> Json:
    """Take Alertmanager's webhook. A firing alert is an event; a resolved one ends its incident."""
    services, body = context.services, await _body(request, context)
    most = services.settings.ingestion.max_list_length
    reports = await heavy.convert(body, lambda whole: alerts.read_webhook(whole, most))

    def tell_episodes_apart() -> None:
        firing = [event["id"] for event in reports.events if event["id"]]
        alerts.mark_refired(reports, services.store.alerts.ends(firing), utcnow())
        services.store.alerts.note_ends(alerts.ends(reports))

    await run_in_threadpool(tell_episodes_apart)
    return await _take(reports, len(body), context, "Alertmanager", 202)


async def _body(request: Request, context: Context) -> bytes:
    return await read_body(request, context.services.settings.ingestion.max_request_size)


async def _take_from_sentry(
    read: Callable[[bytes], tuple[list[sentry.Item], list[str]]],
    project: int,
    request: Request,
    context: Context,
) -> Json:
    settings, body = context.services.settings, await _body(request, context)
    items, problems = await heavy.convert(body, read)
    copies = [item for item in items if item.kind != "log"]
    # Before Redis is asked: the SDKs never resend, so Sentry's copy may be the only one.
    if copies and (dsn := settings.ingestion.forward_to_sentry):
        forwarder = _forwarder(dsn, tuple(settings.security.patterns))
        if forwarder and forwarder.MARK not in request.headers:
            forwarder.offer(copies, len(body))
    component = request.path_params.get("component", "")
    reports = await heavy.convert(body, lambda _: sentry.read_items(items, project, component))
    reports.problems += problems
    event_id = storable(reports.events[0]["id"]) if reports.events else ""
    # The .NET SDK takes any status but 200 for a failure.
    return await _take(reports, len(body), context, "a Sentry SDK", 200, id=event_id)


async def _take(
    reports: Reports, size: int, context: Context, sender: str, status: int, **more: str
) -> Json:
    receipt = await context.commits.accept(reports.events, reports.signals, size)
    accepted = len(reports.events) + len(reports.signals) - len(receipt.rejected)
    problems = [*(refused["error"] for refused in receipt.rejected), *reports.problems]
    if problems:
        # These senders show nobody the answer.
        log.warning("Could not take %d reports from %s: %r", len(problems), sender, problems[0])
        if not accepted:
            return refusal(413 if receipt.oversized else 400, problems[0])
    return Json({**more, "accepted": accepted, "problems": problems}, status)


@cache
def _forwarder(dsn: str, patterns: tuple[str, ...]) -> "Forwarder | None":
    from lazarus_tasks.web.forwarding import Forwarder  # sentry_sdk is slow to import

    try:
        return Forwarder(dsn, patterns)
    except LazarusError as error:
        log.error("%s", error)
        return None
