"""A copy of an SDK's client whose requests to a model take the course that `Calls` sets.

Both SDKs send every such request through their public `post`, with the model in its body.
"""

import asyncio
import concurrent.futures
import inspect
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from typing import Any

from .calls import Wait
from .streams import begun, begun_async

Course = Generator[str | Wait, Exception | None, None]


def wrap(sdk: Any, others: Mapping[str, Any], course: Callable[[str], Course]) -> Any:
    plain = type(sdk)
    if not (hasattr(plain, "post") and hasattr(plain, "with_options")):
        raise TypeError(f"wrap takes a client of the openai or anthropic SDK, not {plain.__name__}")
    for model, other in others.items():
        if _family(type(other)) != _family(plain):
            raise TypeError(
                f"the client for {model} must be of the same SDK as the wrapped one, and async "
                "if that is; most providers also offer an OpenAI-compatible address"
            )
    drive = _drive_async if inspect.iscoroutinefunction(plain.post) else _drive

    def post(self: Any, path: str, **request: Any) -> Any:
        body = request.get("body")
        asked = body.get("model") if isinstance(body, Mapping) else None
        # An upload may be a stream, which cannot be sent twice.
        if not isinstance(asked, str) or request.get("files"):
            return plain.post(self, path, **request)

        def send(model: str) -> Any:
            changed = request | {"body": {**request["body"], "model": model}}
            if model in others:
                return others[model].post(path, **changed)
            return plain.post(self, path, **changed)

        return drive(course(asked), send)

    # A subclass, so that frameworks accept it and `with_options` keeps it.
    copy = sdk.with_options()
    copy.__class__ = type(plain.__name__, (plain,), {"post": post})
    return copy.with_options()


def _family(kind: Any) -> tuple[str, bool]:
    post = getattr(kind, "post", kind)
    return post.__module__.partition(".")[0], inspect.iscoroutinefunction(post)


def _drive(course: Course, send: Callable[[str], Any]) -> Any:
    error = result = None
    with closing(course), suppress(StopIteration):
        while True:
            step, error = course.send(error), None
            if isinstance(step, Wait):
                concurrent.futures.wait([step.on], step.seconds)
                continue
            try:
                result = begun(send(step))
            except Exception as failure:
                error = failure
    return result


async def _drive_async(course: Course, send: Callable[[str], Any]) -> Any:
    error = result = None
    with closing(course), suppress(StopIteration):
        while True:
            step, error = course.send(error), None
            if isinstance(step, Wait):
                await asyncio.wait([asyncio.wrap_future(step.on)], timeout=step.seconds)
                continue
            try:
                result = await begun_async(await send(step))
            except Exception as failure:
                error = failure
    return result
