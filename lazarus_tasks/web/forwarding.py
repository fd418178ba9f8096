"""Pass what Sentry's SDKs sent on to the real Sentry: redacted, and never in ingestion's way."""

import json
import logging
import re
import threading
import time
from collections import deque
from typing import Any

import httpx
from sentry_sdk.utils import BadDsn, Dsn

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.sources.events import storable
from lazarus_tasks.sources.labels import mapping
from lazarus_tasks.sources.sentry import Item

MAX_WAITING_BYTES = 16 * 1024 * 1024
_RETRY_PAUSES = (0, 1, 4)
_CATEGORY = {"event": "error", "check_in": "monitor"}

log = logging.getLogger(__name__)


class Forwarder:
    # A header on our own requests, so that a DSN that leads back to a Lazarus makes no loop.
    MARK = "X-Lazarus-Forwarded"

    def __init__(self, dsn: str, patterns: tuple[str, ...]) -> None:
        try:
            auth = Dsn(dsn).to_auth(client="lazarus")
        except (BadDsn, ValueError):
            raise LazarusError(
                "ingestion.forwardToSentry: is not a DSN; write it like https://KEY@HOST/PROJECT"
            ) from None
        self._url = auth.get_api_url()
        self._headers = {
            "X-Sentry-Auth": auth.to_header(),
            "Content-Type": "application/x-sentry-envelope",
            self.MARK: "1",
        }
        self._patterns = patterns
        self._waiting: deque[tuple[list[Item], int]] = deque()
        self._waiting_bytes = 0
        self._changed = threading.Condition()
        # By Sentry's category; "" stands for all.
        self._muted_until: dict[str, float] = {}
        self._warn_after = 0.0
        self.dropped = 0
        threading.Thread(target=self._run, name="sentry-forwarder", daemon=True).start()

    def offer(self, items: list[Item], size: int) -> None:
        """`size` is that of the body they came in."""
        with self._changed:
            if self._waiting_bytes + size <= MAX_WAITING_BYTES:
                self._waiting.append((items, size))
                self._waiting_bytes += size
                self._changed.notify()
                return
        self._drop(len(items), "too many are waiting")

    def _run(self) -> None:
        with httpx.Client(headers=self._headers, timeout=10) as http:
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._waiting)
                    items, size = self._waiting.popleft()
                    self._waiting_bytes -= size
                for item in items:
                    try:
                        problem = self._send(http, item)
                    except Exception as error:  # one odd event must not end the thread
                        problem = type(error).__name__
                    if problem:
                        self._drop(1, problem)

    def _send(self, http: httpx.Client, item: Item) -> str | None:
        """Why the item did not get there, if it did not."""
        if any(time.monotonic() < self._muted_until.get(c, 0) for c in ("", _CATEGORY[item.kind])):
            return "Sentry's rate limit is in force"
        body = self._envelope(item)
        for pause in _RETRY_PAUSES:
            time.sleep(pause)
            try:
                reply = http.post(self._url, content=body)
            except httpx.TransportError as error:
                problem = type(error).__name__
                continue
            problem = f"HTTP {reply.status_code}"
            for category, seconds in _rate_limits(reply).items():
                self._muted_until[category] = time.monotonic() + seconds
            if reply.status_code < 500:
                return None if reply.is_success else problem
        return problem

    def _envelope(self, item: Item) -> bytes:
        # The sender's own envelope header is left behind: its DSN holds the ingest token.
        payload = redact(storable(_with_named_values(item.payload)), self._patterns)
        header = {"event_id": payload["event_id"]} if "event_id" in payload else {}
        return "".join(
            f"{json.dumps(p)}\n" for p in (header, {"type": item.kind}, payload)
        ).encode()

    def _drop(self, count: int, why: str) -> None:
        self.dropped += count
        if time.monotonic() >= self._warn_after:
            self._warn_after = time.monotonic() + 60
            log.warning(
                "%d events so far were not passed on to Sentry (%s); "
                "check ingestion.forwardToSentry. Lazarus itself has them.",
                self.dropped,
                why,
            )


def _rate_limits(reply: httpx.Response) -> dict[str, float]:
    """`X-Sentry-Rate-Limits` is `SECONDS:CATEGORY;CATEGORY:SCOPE, …`, and may come with a 200."""
    limits: dict[str, float] = {}
    for limit in reply.headers.get("X-Sentry-Rate-Limits", "").split(","):
        if found := re.match(r"\s*(\d+(?:\.\d+)?):([^:]*)", limit):
            for category in found[2].split(";"):
                limits[category] = max(float(found[1]), limits.get(category, 0))
    if reply.status_code == 429 and not limits:
        wait = reply.headers.get("Retry-After", "")
        return {"": int(wait) if wait.isdecimal() else 60}
    return limits


def _with_named_values(payload: dict[str, Any]) -> dict[str, Any]:
    """Redaction knows a secret by its key, so lists of pairs become objects."""
    named = dict(payload)
    if "tags" in named:
        named["tags"] = mapping(named["tags"])
    if request := mapping(named.get("request")):
        pairs = ("headers", "cookies", "query_string", "env")
        named["request"] = {
            key: mapping(value) if key in pairs and isinstance(value, list) else value
            for key, value in request.items()
        }
    return named
