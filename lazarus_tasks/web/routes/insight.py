"""Metrics, the report on a period, and why something did or did not happen."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from lazarus_tasks.operate import learning, why
from lazarus_tasks.web import metrics
from lazarus_tasks.web.answers import Json
from lazarus_tasks.web.context import Ctx
from lazarus_tasks.web.routes import lists
from lazarus_tasks.web.shapes import ERRORS, Length, Name

router = APIRouter()


@router.get("/metrics", response_class=Response)
def prometheus_metrics(context: Ctx) -> Response:
    """Get the metrics, in Prometheus's format."""
    return Response(metrics.render(context.services), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/api/report", tags=["operating"], responses=ERRORS)
def report(context: Ctx, since: Annotated[Length, Query()] = timedelta(days=7)) -> Json:
    """Get how healing went in a period such as `7d`, and what to change."""
    return Json(learning.report(context.services, since))


@router.get("/api/why", tags=["operating"], responses=ERRORS)
def explain(context: Ctx, about: Name) -> Json:
    """Explain an incident, action, error, component or target, as `lazarus why` does."""
    services = context.services
    if incident := why.incident_of(services, about):
        return Json(lists.in_full(services.store, incident) | why.of_incident(services, incident))
    return Json(why.of_name(services, about))
