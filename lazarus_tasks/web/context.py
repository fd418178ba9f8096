"""What routes work with."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Annotated

from celery import Celery
from fastapi import Depends, Request

from lazarus_tasks.stages.base import Nudge, Services
from lazarus_tasks.stages.control import Operator
from lazarus_tasks.tasks.publish import publish
from lazarus_tasks.web.edge import Edge
from lazarus_tasks.web.lookout import Lookout


@dataclass(frozen=True)
class Context:
    services: Services
    celery: Celery
    edge: Edge
    operator_token: str
    ingest_token: str | None
    is_stopping: Callable[[], bool]
    lookout: Lookout = field(default_factory=Lookout, kw_only=True)

    def publish(self, nudges: list[Nudge]) -> None:
        publish(self.celery, nudges)


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Ctx = Annotated[Context, Depends(_context)]


def _operator(request: Request, context: Ctx) -> Iterator[Operator]:
    operator = Operator(context.services, request.scope["actor"])
    try:
        yield operator
    finally:
        context.publish(operator.nudges)


Acting = Annotated[Operator, Depends(_operator, scope="function")]
