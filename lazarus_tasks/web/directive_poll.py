"""One look for new directives, shared by all who wait: many listeners cost no more than one."""

import asyncio

from starlette.concurrency import run_in_threadpool

from lazarus_tasks.operate import requests
from lazarus_tasks.stages.base import Services

_EVERY = 0.1


class DirectivePoll:
    def __init__(self) -> None:
        self._look: asyncio.Task[set[str]] | None = None

    async def sees_one(self, services: Services, targets: list[str]) -> bool:
        """Waits for the next look."""
        if self._look is None or self._look.done():
            self._look = asyncio.create_task(_look(services))
        return not (await asyncio.shield(self._look)).isdisjoint(targets)


async def _look(services: Services) -> set[str]:
    await asyncio.sleep(_EVERY)
    return await run_in_threadpool(requests.directed_names, services)
