"""Routes for an application that waits for a heal."""

from fastapi import APIRouter

from lazarus_tasks.operate import waiting
from lazarus_tasks.web import shapes
from lazarus_tasks.web.answers import Json
from lazarus_tasks.web.context import Ctx

router = APIRouter(tags=["reporting"], responses=shapes.ERRORS)


@router.get("/outcome")
def outcome(context: Ctx, error: shapes.Name) -> Json:
    """How a reported error stands: pending, healing, healed, or unhealed until a person acts."""
    return Json(waiting.of_error(context.services, error))


@router.get("/fallback")
def fallback(context: Ctx, target: shapes.Name) -> Json:
    """The models that a wrapped agent should avoid, which to use, and for how many seconds."""
    return Json(waiting.fallback_of(context.services, target))
