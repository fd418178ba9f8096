"""Reading requests within limits, and answering errors in one shape."""

import asyncio
import re
from contextlib import suppress
from typing import Any

import orjson
from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.operate.host_requests import Forbidden
from lazarus_tasks.outage.inputs import Conflict, Invalid, NotFound
from lazarus_tasks.sources.compression import TooLarge, check_density, decompress, too_large
from lazarus_tasks.sources.events import BadEvent, storable
from lazarus_tasks.store.arrivals import BacklogFull, NotCopied
from lazarus_tasks.store.connection import STORE_ERRORS, failed_store
from lazarus_tasks.web import heavy
from lazarus_tasks.web.backpressure import SMALL, Reservation

EXPECTED = (LazarusError, HTTPException, RequestValidationError, *STORE_ERRORS)
_STATUS = {
    BadEvent: 400,
    Invalid: 400,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    BacklogFull: 503,
    NotCopied: 503,
}


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return orjson.dumps(content, option=orjson.OPT_UTC_Z | orjson.OPT_NON_STR_KEYS)


def explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"][1:])) or "body"
        if first["type"] == "string_pattern_mismatch":
            return 400, f"{where}: {_mismatch(first['input'], first['ctx']['pattern'])}"
        return 400, f"{where}: {first['msg'].removeprefix('Value error, ')}"
    if isinstance(error, STORE_ERRORS):
        return 503, f"{failed_store(error)} is away or full. Try again shortly; /health says more."
    return next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500), str(
        error
    )


def _mismatch(given: str, pattern: str) -> str:
    """In words, since a regular expression tells few people what to send."""
    if choices := re.search(r"\^\(([\w|-]+)\)\$", pattern):
        return f"{given[:80]!r} is not one of {choices[1].replace('|', ', ')}"
    if not given.isprintable():
        return "must not hold a control character"
    return f"{given[:80]!r} cannot be used here; check that all of it was copied"


def refusal(status: int, why: str, /, **more: Any) -> Json:
    headers = {503: {"Retry-After": "2"}, 401: {"WWW-Authenticate": "Bearer"}}.get(status)
    return Json({**more, "error": storable(why)}, status, headers)


async def read_body(request: Request, limit: int) -> bytes:
    """Decompressed, and refused past the limit before it is all in memory."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared[:20]) > limit:
        raise too_large(limit)
    share: Reservation = request.scope["share"]
    patience = share.settings.server.sender_timeout.total_seconds()
    pieces, size = [], 0
    try:
        async with asyncio.timeout(patience):
            async for piece in request.stream():
                pieces.append(piece)
                if (size := size + len(piece)) > limit:
                    raise too_large(limit)
                share.grow_to(size)
    except (TimeoutError, ClientDisconnect):
        why = f"body: did not arrive within {patience:g}s (server.senderTimeout)"
        raise HTTPException(408, why) from None
    body = b"".join(pieces)
    if encoding := request.headers.get("content-encoding"):
        body = await _decompressed(body, encoding, limit)
        share.grow_to(len(body))
    await heavy.convert(body, lambda whole: check_density(whole, limit))
    return body


async def _decompressed(body: bytes, encoding: str, limit: int) -> bytes:
    """Only trying tells whether a small body stays small."""
    with suppress(TooLarge):
        if len(body) <= SMALL:
            return decompress(body, encoding, min(limit, SMALL))
    return await heavy.aside(lambda: decompress(body, encoding, limit))
