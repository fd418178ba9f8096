"""Work on large bodies is done in one thread, so that the event loop goes on answering."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from lazarus_tasks.web.backpressure import SMALL

T = TypeVar("T")
# One: more would only compete with the loop for the interpreter.
_thread = ThreadPoolExecutor(1, "heavy")


async def aside(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_thread, work)


async def convert(body: bytes, read: Callable[[bytes], T]) -> T:
    return read(body) if len(body) <= SMALL else await aside(lambda: read(body))
