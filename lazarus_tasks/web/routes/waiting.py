"""Routes for an application that waits for a heal."""

from fastapi import APIRouter

from lazarus_tasks.operate import waiting
from lazarus_tasks.web import shapes
from lazarus_tasks.web.answers import Json
from lazarus_tasks.web.context import Ctx

router = APIRouter(tags=["reporting"], responses=shapes.ERRORS)


@router.get("/outcome")
def outcome(context: Ctx, error: shapes.Name) -> Json:
    """Ask whether a reported error is pending, healing, healed or unhealed."""
    return Json(waiting.of_error(context.services, error))


@router.get("/fallback")
def fallback(context: Ctx, target: shapes.Name) -> Json:
    """Ask which models a wrapped agent should `avoid` and `use`, and for how many `seconds`."""
    return Json(waiting.fallback_of(context.services, target))
