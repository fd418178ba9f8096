"""A provider may answer 200 and then open its stream with an error, so the first event is awaited.

A later error is the caller's: part of the answer has been handed over by then.
"""

from collections.abc import AsyncIterator, Iterator
from typing import Any


def begun(result: Any) -> Any:
    """The same object, which still has its first event to give."""
    plain = type(result)
    if not hasattr(plain, "__next__"):
        return result
    held = [] if (first := next(result, None)) is None else [first]

    def one(self: Any) -> Any:
        return held.pop() if held else plain.__next__(self)

    def each(self: Any) -> Iterator[Any]:
        if held:
            yield held.pop()
        yield from plain.__iter__(self)

    result.__class__ = type(plain.__name__, (plain,), {"__next__": one, "__iter__": each})
    return result


async def begun_async(result: Any) -> Any:
    plain = type(result)
    if not hasattr(plain, "__anext__"):
        return result
    held = [] if (first := await anext(result, None)) is None else [first]

    async def one(self: Any) -> Any:
        return held.pop() if held else await plain.__anext__(self)

    async def each(self: Any) -> AsyncIterator[Any]:
        if held:
            yield held.pop()
        async for event in plain.__aiter__(self):
            yield event

    result.__class__ = type(plain.__name__, (plain,), {"__anext__": one, "__aiter__": each})
    return result
