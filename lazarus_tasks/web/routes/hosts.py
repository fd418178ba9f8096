"""Routes for `lazarus host`. `web.auth` has made sure that the token is that of the host named."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import orjson
from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ValidationError

from lazarus_tasks.model.hosts import POLL_SECONDS, Claim, Poll, Question, Reply, Reports
from lazarus_tasks.operate import host_requests
from lazarus_tasks.sources.events import BadEvent
from lazarus_tasks.web import heavy
from lazarus_tasks.web.answers import Json, read_body
from lazarus_tasks.web.context import Context, Ctx

# They are between two parts of Lazarus, and no API for others.
router = APIRouter(prefix="/hosts/{name}", include_in_schema=False)
M = TypeVar("M", bound=BaseModel)


async def _read(shape: type[M], request: Request, context: Context) -> M:
    body = await read_body(request, context.services.settings.ingestion.max_request_size)
    try:
        return await heavy.convert(body, shape.model_validate_json)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))[:100] or "body"
        advice = "give the host the server's version of Lazarus"
        raise BadEvent(f"{where}: {first['msg']}; {advice}") from None


@router.get("")
def describe(name: str, context: Ctx) -> Json:
    """What the server's configuration says about the host, for `lazarus check`."""
    return Json({"outline": host_requests.outline(context.services, name)[1]})


@router.post("/poll")
async def poll(name: str, request: Request, context: Ctx) -> Json:
    """Say that the host is alive, and wait for orders."""
    said, services = await _read(Poll, request, context), context.services
    loop, rung = asyncio.get_running_loop(), asyncio.Event()

    def new_orders() -> list[Any]:
        waiting = services.store.orders.open_for(name)
        return [orjson.Fragment(order) for key, order in waiting.items() if key not in said.has]

    def arrive() -> tuple[dict[str, Any], list[Any]]:
        return host_requests.attend(services, name, said, context.publish), new_orders()

    with services.store.orders.new_order.heard(name, partial(loop.call_soon_threadsafe, rung.set)):
        news, orders = await run_in_threadpool(arrive)
        for _ in range(POLL_SECONDS if said.waits and not news else 0):
            if orders or context.is_stopping():
                break
            with suppress(TimeoutError):
                await asyncio.wait_for(rung.wait(), 1)
                rung.clear()
                orders = await run_in_threadpool(new_orders)
    return Json({**news, "orders": orders, "now": time.time()})


@router.post("/claims")
async def claim(name: str, request: Request, context: Ctx) -> Json:
    """Ask for leave to make a change, which is given once."""
    asked = await _read(Claim, request, context)
    return Json(
        {"granted": await run_in_threadpool(host_requests.claim, context.services, name, asked)}
    )


@router.post("/replies/{order_id}")
async def reply(name: str, order_id: str, request: Request, context: Ctx) -> Json:
    """Answer an order."""
    said = await _read(Reply, request, context)
    await run_in_threadpool(host_requests.reply, context.services, name, order_id, said)
    return Json({})


@router.post("/reports")
async def reports(name: str, request: Request, context: Ctx) -> Json:
    """Report what probes, limits and logs have found."""
    said = await _read(Reports, request, context)
    rejected = await run_in_threadpool(
        host_requests.take_in, context.services, name, said, context.publish
    )
    return Json({"rejected": rejected}, 202)


@router.post("/questions")
async def question(name: str, request: Request, context: Ctx) -> Json:
    """Whatever else the host's watcher needs of the stores."""
    asked = await _read(Question, request, context)
    return Json(
        {"answer": await run_in_threadpool(host_requests.answer, context.services, name, asked)}
    )
