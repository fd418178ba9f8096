"""Routes for applications: report, signal, ask for a heal, and take directives."""

import asyncio
import time
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from lazarus_tasks.model.remedy import HealingResult
from lazarus_tasks.operate import requests
from lazarus_tasks.sources.events import BadEvent, parse_json
from lazarus_tasks.sources.lists import read_list
from lazarus_tasks.web import heavy, shapes
from lazarus_tasks.web.answers import EXPECTED, Json, explain, read_body, refusal
from lazarus_tasks.web.context import Context, Ctx

router = APIRouter(tags=["reporting"])
_HEAL_PATIENCE = 30
# An error is acknowledged before the pipeline has made its incident.
_INCIDENT_PATIENCE = 5
_SMALL_BODY = 64 * 1024


async def _listed(request: Request, context: Context) -> tuple[list[Any], int]:
    """What the body lists, and its size."""
    limits = context.services.settings.ingestion
    body = await read_body(request, limits.max_request_size)
    return await heavy.convert(body, partial(read_list, most=limits.max_list_length)), len(body)


@router.post("/ingest", status_code=202, **shapes.described(shapes.Report, shapes.Receipt, 202))
async def ingest(request: Request, context: Ctx) -> Json:
    """Report an error, or many as a list or as JSON Lines. It is answered once Redis has them."""
    events, size = await _listed(request, context)
    receipt = await context.commits.accept(events, size=size)
    answer = {"accepted": len(receipt.ids), "ids": receipt.ids, "rejected": receipt.rejected}
    if receipt.ids:
        return Json(answer, 202)
    why = (
        receipt.rejected[0]["error"]
        if events
        else "body: is an empty list; send at least one event"
    )
    return refusal(413 if events and receipt.oversized == len(events) else 400, why, **answer)


@router.post("/signals", status_code=202, **shapes.described(shapes.Signal, shapes.Receipt, 202))
async def signals(request: Request, context: Ctx) -> Json:
    """Report a heartbeat, an agent's success or a recovery, or a list of them."""
    given, size = await _listed(request, context)
    rejected = (await context.commits.accept(signals=given, size=size)).rejected
    answer = {"accepted": len(given) - len(rejected), "ids": [], "rejected": rejected}
    if answer["accepted"]:
        return Json(answer, 202)
    return refusal(400, rejected[0]["error"] if given else "body: is an empty list", **answer)


@router.post("/heal", **shapes.described(shapes.HealRequest, HealingResult, lists=False))
async def heal(request: Request, context: Ctx) -> Json:
    """Ask for an action. It passes the same safety rules, and is waited for up to 30 seconds."""
    try:
        return Json((await _heal(request, context)).as_json())
    except EXPECTED as error:
        # The C# bridge reads every answer as a result, whatever its status.
        status, why = explain(error)
        return refusal(status, why, **HealingResult(success=False, message=why).as_json())


async def _heal(request: Request, context: Context) -> HealingResult:
    services, started = context.services, time.monotonic()
    error_id, wanted = requests.read_heal(
        services, parse_json(await read_body(request, _SMALL_BODY))
    )
    while True:
        last_try = time.monotonic() - started > _INCIDENT_PATIENCE
        if asked := await run_in_threadpool(requests.ask, services, error_id, wanted, last_try):
            break
        await asyncio.sleep(0.05)
    await run_in_threadpool(context.publish, asked.wakeups)
    while True:
        result, final = await run_in_threadpool(requests.result_of, services, asked.result, wanted)
        if final or time.monotonic() - started > _HEAL_PATIENCE:
            return result
        await asyncio.sleep(0.1)


@router.get("/directives", responses=shapes.ERRORS)
async def directives(
    request: Request,
    context: Ctx,
    target: Annotated[list[shapes.Name], Query(min_length=1, max_length=100)],
    wait: Annotated[float, Query(ge=0, le=3600)] = 25,
) -> Json:
    """Wait, for at most 30 seconds, for a remedy that the application must carry out itself."""
    deadline, services, seen = time.monotonic() + min(wait, 30), context.services, True
    while not await request.is_disconnected():
        if seen and (found := await run_in_threadpool(requests.take_directive, services, target)):
            return Json({"items": [found]})
        if time.monotonic() >= deadline or context.is_stopping():
            break
        seen = await context.directive_poll.sees_one(services, target)
    return Json({"items": []})


@router.post("/directives/{directive_id}", **shapes.described(shapes.Answer, None, lists=False))
async def answer_directive(directive_id: str, request: Request, context: Ctx) -> Json:
    """Say how a directive went."""
    body = parse_json(await read_body(request, _SMALL_BODY))
    if not isinstance(body, dict) or not isinstance(body.get("success"), bool):
        raise BadEvent("success: is required; send true or false")
    wakeups = await run_in_threadpool(
        requests.answer_directive, context.services, directive_id, body
    )
    await run_in_threadpool(context.publish, wakeups)
    return Json({"id": directive_id})
