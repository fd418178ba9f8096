"""Work on large bodies is done in one thread, so that the event loop goes on answering."""

import asyncio
import gc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from lazarus_tasks.web.backpressure import SMALL

T = TypeVar("T")
# One: more would only compete with the loop for the interpreter.
_thread = ThreadPoolExecutor(1, "heavy")


async def aside(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_thread, _uncollected, work)


def _uncollected(work: Callable[[], T]) -> T:
    """A large body makes so many objects that full collections would stop the loop for long."""
    gc.disable()
    try:
        return work()
    finally:
        gc.collect(0)
        gc.enable()


async def convert(body: bytes, read: Callable[[bytes], T]) -> T:
    return read(body) if len(body) <= SMALL else await aside(lambda: read(body))
