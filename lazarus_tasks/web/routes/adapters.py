"""Routes for senders that speak another tool's protocol."""

import logging
from functools import cache
from typing import TYPE_CHECKING

from fastapi import APIRouter, Request

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.sources import sentry
from lazarus_tasks.sources.alertmanager import read_alerts
from lazarus_tasks.sources.events import parse_json, storable
from lazarus_tasks.sources.labels import Reports
from lazarus_tasks.web import shapes
from lazarus_tasks.web.answers import Json, read_body, refusal
from lazarus_tasks.web.context import Context, Ctx

if TYPE_CHECKING:
    from lazarus_tasks.web.forwarding import Forwarder

router = APIRouter(tags=["reporting"], responses={**shapes.ERRORS})
log = logging.getLogger(__name__)


@router.post("/api/{project:int}/envelope/")
@router.post("/as/{component}/api/{project:int}/envelope/", include_in_schema=False)
async def sentry_envelope(project: int, request: Request, context: Ctx) -> Json:
    """What a Sentry SDK sends. Errors and cron check-ins are kept; the rest is passed over."""
    body = await _body(request, context)
    items, problems = sentry.read_envelope(body)
    return await _take_from_sentry(items, problems, project, len(body), request, context)


@router.post("/api/{project:int}/store/")
@router.post("/as/{component}/api/{project:int}/store/", include_in_schema=False)
async def sentry_store(project: int, request: Request, context: Ctx) -> Json:
    """One event from an older Sentry SDK."""
    body = await _body(request, context)
    items = sentry.read_store(body)
    return await _take_from_sentry(items, [], project, len(body), request, context)


@router.post("/alertmanager", status_code=202)
async def alertmanager(request: Request, context: Ctx) -> Json:
    """Alertmanager's webhook. A firing alert is an event, and a resolved one ends its incident."""
    reports = read_alerts(parse_json(await _body(request, context)))
    return await _take(reports, context, "Alertmanager", 202)


async def _body(request: Request, context: Context) -> bytes:
    return await read_body(request, context.services.settings.ingestion.max_request_size)


async def _take_from_sentry(
    items: list[sentry.Item],
    problems: list[str],
    project: int,
    size: int,
    request: Request,
    context: Context,
) -> Json:
    settings = context.services.settings
    # Before Redis is asked: the SDKs never resend, so Sentry's copy may be the only one.
    if items and (dsn := settings.ingestion.forward_to_sentry):
        forwarder = _forwarder(dsn, tuple(settings.security.patterns))
        if forwarder and forwarder.MARK not in request.headers:
            forwarder.offer(items, size)
    reports = sentry.read_items(items, project, request.path_params.get("component", ""))
    reports.problems += problems
    event_id = storable(reports.events[0]["id"]) if reports.events else ""
    # The .NET SDK takes any status but 200 for a failure.
    return await _take(reports, context, "a Sentry SDK", 200, id=event_id)


async def _take(reports: Reports, context: Context, sender: str, status: int, **more: str) -> Json:
    receipt = await context.commits.accept(reports.events, reports.signals)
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
