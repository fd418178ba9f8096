"""The console: its files, which hold no data, and the routes that only it needs."""

import math
import statistics
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import IncidentStatus, Severity
from lazarus_tasks.model.outage import Reason
from lazarus_tasks.operate import audit, outages, overview
from lazarus_tasks.store import search
from lazarus_tasks.store.connection import Store
from lazarus_tasks.store.incidents import OPEN
from lazarus_tasks.web.answers import Json
from lazarus_tasks.web.context import Ctx
from lazarus_tasks.web.routes.lists import After, Limit, paged
from lazarus_tasks.web.shapes import Name

# Left out of /openapi.json: these routes change with the pages that use them.
router = APIRouter(include_in_schema=False)

_STATIC = Path(__file__).parent.with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {
    path.relative_to(_STATIC).as_posix(): path
    for path in _STATIC.rglob("*")
    if path.suffix in _TYPES
}
_STATUSES: dict[str, dict[str, Any]] = {
    "OPEN": {"status": OPEN},
    **{status: {"status": status} for status in IncidentStatus},
    "HEALED": {"status": IncidentStatus.RESOLVED, "resolution": "verified"},
    "UNPROVEN": {"status": IncidentStatus.RESOLVED, "resolution": "unverified"},
    "ROLLED_BACK": {"status": IncidentStatus.ESCALATED, "reason": Reason.ROLLED_BACK},
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


@router.get("/")
def page() -> Response:
    return static("index.html")


@router.get("/static/{name:path}")
def static(name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404, "The console has no such file.")
    path = _FILES[name]
    return Response(path.read_bytes(), media_type=_TYPES[path.suffix], headers=_HEADERS)


@router.get("/api/console/me")
def me(request: Request, context: Ctx) -> Json:
    name = request.scope["actor"]
    named = context.services.settings.operators.get(name)
    is_theirs = named and request.headers["authorization"].endswith(named.token)
    read_only = bool(named and is_theirs and named.read_only)
    return Json({"name": name, "readOnly": read_only, "now": utcnow()})


@router.get("/api/console/status")
def status(context: Ctx) -> Json:
    """Without its long lists: every page asks for it every two seconds."""
    return Json(overview.status(context.services, with_lists=False))


@router.get("/api/console/audit")
def acts(context: Ctx, limit: Limit = 20, after: After = None, target: Name | None = None) -> Json:
    return paged(audit.page(context.services, limit, after, target))


@router.get("/api/console/incidents")
def incidents(
    context: Ctx,
    q: Annotated[str, Query(max_length=200, pattern=r"^[^\x00]*$")] = "",
    status: Annotated[str | None, Query(pattern=f"^({'|'.join(_STATUSES)})$")] = None,
    severity: Severity | None = None,
    target: Name | None = None,
    component: Name | None = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 25,
    after: After = None,
) -> Json:
    services, target = context.services, (target or "").strip()
    declared = services.settings.targets.get(target)
    has_instances = declared and declared.each
    filters = _STATUSES.get(status or "", {}) | {
        "severity": severity,
        "target": services.store.search.with_instances(target) if has_instances else target or None,
        "component": (component or "").strip() or None,
    }
    found = context.services.store.search.incidents(q, filters, limit, after)
    items = outages.mark_rows(context.services, found.items)
    return Json({"items": items, "next": found.next, "searchedBackTo": found.searched_back_to})


@router.get("/api/console/trend")
def trend(
    context: Ctx,
    until: Annotated[int, Query(ge=10**9, le=10**10, description="Seconds since the epoch.")],
    step: Annotated[int, Query(ge=60, le=86_400)],
    count: Annotated[int, Query(ge=1, le=100)],
) -> Json:
    """Periods of `step` seconds, newest first. Fewer than `count` when time runs out."""
    store, deadline = context.services.store, time.monotonic() + search.PATIENCE
    end, length, items = datetime.fromtimestamp(until, UTC), timedelta(seconds=step), []
    for number in range(count):
        items.append(_period(store, end - length * (number + 1), end - length * number))
        if time.monotonic() > deadline:
            break
    return Json({"items": items})


def _period(store: Store, since: datetime, until: datetime) -> dict[str, Any]:
    rates, times = store.history.rates(since, until).values(), store.search.heal_times(since, until)
    return {
        "since": since,
        "attempts": sum(row["attempts"] for row in rates),
        "successes": sum(row["successes"] for row in rates),
        "healed": len(times),
        "totalMs": sum(times),
        "medianMs": statistics.median(times) if times else None,
        "p95Ms": times[math.ceil(len(times) * 0.95) - 1] if times else None,
    }
