"""What routes work with."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Annotated

from celery import Celery
from fastapi import Depends, Query, Request

from lazarus_tasks.operate.control import Operator
from lazarus_tasks.outage.inputs import Invalid
from lazarus_tasks.stages.base import Services, Wakeup
from lazarus_tasks.tasks.publish import publish
from lazarus_tasks.web.directive_poll import DirectivePoll
from lazarus_tasks.web.group_commit import GroupCommit


@dataclass(frozen=True)
class Context:
    services: Services
    celery: Celery
    commits: GroupCommit
    operator_token: str
    ingest_token: str | None
    is_stopping: Callable[[], bool]
    directive_poll: DirectivePoll = field(default_factory=DirectivePoll, kw_only=True)

    def publish(self, wakeups: list[Wakeup]) -> None:
        publish(self.celery, wakeups)


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Ctx = Annotated[Context, Depends(_context)]


def _operator(request: Request, context: Ctx) -> Iterator[Operator]:
    operator = Operator(context.services, request.scope["actor"])
    try:
        yield operator
    finally:
        context.publish(operator.wakeups)


_Operating = Annotated[Operator, Depends(_operator, scope="function")]


def _without_preview(request: Request, operator: _Operating) -> Operator:
    if {"preview", "expect"} & set(request.query_params):
        raise Invalid("preview: this act has none, and was not done.")
    return operator


def _with_preview(
    operator: _Operating,
    preview: Annotated[bool, Query(description="Do nothing, and say what would be done.")] = False,
    expect: Annotated[
        str | None,
        Query(max_length=64, description="A preview's `digest`. 409 if it is no longer true."),
    ] = None,
) -> Operator:
    operator.previewing, operator.expected = preview, expect
    return operator


Acting = Annotated[Operator, Depends(_without_preview)]
# For the acts that call `Operator.confirm`.
Confirming = Annotated[Operator, Depends(_with_preview)]
