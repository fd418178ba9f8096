"""The short way to `POST /ingest`: in a storm, ASGI would cost three times the work itself.

It takes only a small request in the plainest form, which came whole. uvicorn gets all others.
"""

import re
from functools import lru_cache

from starlette.exceptions import HTTPException

from lazarus_tasks.stages.base import log
from lazarus_tasks.web import access, reporting
from lazarus_tasks.web.answers import EXPECTED, Json, explain, refusal
from lazarus_tasks.web.context import Context
from lazarus_tasks.web.room import SMALL

_START = b"POST /ingest HTTP/1.1\r\n"
_LONGEST_HEAD = 2048
_HEADER = re.compile(rb"([A-Za-z0-9-]+): *([ -~]*)")
_NOT_PLAIN = {b"content-encoding", b"expect", b"proxy-connection", b"transfer-encoding", b"upgrade"}


class Express:
    def __init__(self, context: Context) -> None:
        self._context, self._settings = context, context.services.settings
        # A sender's requests differ in little but their length.
        self._length_after = lru_cache(maxsize=1024)(self._read_head)

    def body_of(self, data: bytes) -> bytes | None:
        """If this is one such request, no more and no less, and its sender may report."""
        if not data.startswith(_START) or (end := data.find(b"\r\n\r\n", 0, _LONGEST_HEAD)) < 0:
            return None
        if self._settings is not (settings := self._context.services.settings):
            self._settings = settings
            self._length_after.cache_clear()
        body = data[end + 4 :]
        return body if self._length_after(data[len(_START) : end]) == len(body) else None

    async def answer(self, body: bytes) -> Json:
        try:
            return await reporting.take_reports(body, self._context)
        except EXPECTED as error:
            return refusal(*explain(error))
        except Exception:
            log.exception("Taking a report raised an unexpected error")
            return refusal(500, "Lazarus met an unexpected error; its log has the cause.")

    def _read_head(self, head: bytes) -> int | None:
        headers: dict[bytes, bytes] = {}
        for line in head.split(b"\r\n"):
            if not (found := _HEADER.fullmatch(line)) or found[1].lower() in headers:
                return None
            headers[found[1].lower()] = found[2].rstrip()
        length, most = (
            headers.get(b"content-length", b""),
            self._settings.ingestion.max_request_size,
        )
        stays_open = headers.get(b"connection", b"keep-alive").lower() == b"keep-alive"
        if not (stays_open and length.isdigit()) or _NOT_PLAIN & headers.keys():
            return None
        scope = {"method": "POST", "path": "/ingest", "headers": list(headers.items())}
        try:
            access.admit(self._context, scope)
        except HTTPException:
            return None
        return int(length) if int(length) <= min(SMALL, most) else None
