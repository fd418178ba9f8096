"""Operator routes for silences."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import AwareDatetime, BeforeValidator, Field

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.operate import silences
from lazarus_tasks.outage.inputs import Invalid
from lazarus_tasks.settings.base import listed
from lazarus_tasks.settings.scope import Scope
from lazarus_tasks.web.answers import Json
from lazarus_tasks.web.context import Acting, Ctx
from lazarus_tasks.web.shapes import ERRORS, Body, Length, Name, Note

router = APIRouter(prefix="/api", tags=["operating"], responses=ERRORS)
_Patterns = Annotated[list[Name], Field(max_length=1000), BeforeValidator(listed)]


class SilenceMatch(Body):
    target: _Patterns = Field(default_factory=list)
    team: _Patterns = Field(default_factory=list)
    host: _Patterns = Field(default_factory=list)
    group: _Patterns = Field(default_factory=list)


class NewSilence(Body):
    match: SilenceMatch
    length: Length = Field(alias="for")
    start: AwareDatetime | None = Field(None, alias="from")
    reason: Note = ""


@router.get("/silences")
def list_silences(context: Ctx) -> Json:
    """List the silences in force or to come, with the next window of each recurring one."""
    return Json({"items": silences.listing(context.services)})


@router.post("/silences")
def silence(by: Acting, body: NewSilence) -> Json:
    """Stop remedies and pages for the matching targets for a time."""
    if not any((match := body.match.model_dump()).values()):
        raise Invalid('match: name a target, team, host or group; the target "*" stands for all')
    reason = str(by.services.intake.clean(body.reason))
    made = silences.begin(by, Scope.model_validate(match), body.length, body.start, reason)
    return Json(silences.shown(made, by.services.settings, utcnow()))


@router.post("/console/silences/preview", include_in_schema=False)
def preview(context: Ctx, match: SilenceMatch) -> Json:
    """The targets that a silence would cover."""
    written, declared = match.model_dump(), context.services.settings.targets
    covered = []
    if any(written.values()):
        scope = Scope.model_validate(written)
        covered = [
            name if scope.covers(name, declared[name]) else f"some instances of {name}"
            for name in scope.among(declared)
        ]
    return Json({"targets": covered, "total": len(declared)})


@router.delete("/silences/{silence_id}")
def unsilence(silence_id: Name, by: Acting) -> Json:
    """End a one-off silence."""
    return Json(silences.end(by, silence_id).as_json())
