"""One HTTP request to a channel."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http.client import responses
from typing import Any

from lazarus_tasks.notify.failure import TIMEOUT, Undelivered

LONGEST_ANSWER = 16 * 1024 * 1024
_LONGEST_WAIT = 3600.0


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    text: str

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def json(self) -> Any:
        with suppress(ValueError, RecursionError):
            return json.loads(self.text)
        return None

    def retry_after(self) -> float | None:
        asked, body = self.headers.get("retry-after"), self.json()
        with suppress(ValueError, TypeError, OverflowError):
            if asked and asked[0].isalpha():
                seconds = parsedate_to_datetime(asked).timestamp() - time.time()
            elif asked:
                seconds = float(asked)
            elif isinstance(body, dict) and "retry_after" in body:
                seconds = float(body["retry_after"])
            elif self.headers.get("x-ratelimit-remaining") == "0":
                seconds = float(self.headers.get("x-ratelimit-reset", "")) - time.time()
            else:
                return None
            return None if math.isnan(seconds) else min(max(seconds, 0.0), _LONGEST_WAIT)
        return None

    def refusal(self, reason: str = "", check: str = "its address and credentials") -> Undelivered:
        """The answer's own text is left out: error pages often quote the address."""
        wait = self.retry_after()
        if 300 <= self.status < 400:
            advice = "redirects are not followed, so configure the final address"
        elif self.status in (408, 429) or self.status >= 500 or wait is not None:
            advice = "it may take a later try"
        else:
            advice = f"check {check}"
        said = f"{self.status} {reason or responses.get(self.status, '')}".strip()
        return Undelivered(f"answered {said}; {advice}", wait)


def encode(value: object) -> str:
    from pydantic_core import to_jsonable_python

    return json.dumps(value, default=lambda item: to_jsonable_python(item, serialize_unknown=True))


def request(
    method: str,
    url: str,
    body: object = None,
    *,
    headers: Mapping[str, str] | None = None,
    query: Mapping[str, str] | None = None,
) -> Answer:
    import httpx

    sent = httpx.Headers({"User-Agent": "Lazarus", "Content-Type": "application/json"})
    sent.update(headers)
    address = httpx.URL(url).copy_merge_params(query) if query else httpx.URL(url)
    content = None if body is None else encode(body)
    deadline, received = time.monotonic() + TIMEOUT, bytearray()
    try:
        with httpx.stream(
            method, address, content=content, headers=sent, timeout=TIMEOUT, follow_redirects=False
        ) as response:
            for chunk in response.iter_bytes():
                received += chunk
                if len(received) > LONGEST_ANSWER or time.monotonic() > deadline:
                    break
    except httpx.TimeoutException:
        raise Undelivered(f"no answer within {TIMEOUT:g}s; check that it is up") from None
    except httpx.ConnectError as error:
        # With some services, the host's name is the secret.
        reason = re.sub(r"'[^']*'", "its host", str(error))
        raise Undelivered(f"cannot connect ({reason}); check its address") from None
    except httpx.HTTPError as error:
        raise Undelivered(f"the exchange broke off ({type(error).__name__})") from None
    return Answer(response.status_code, response.headers, received.decode(errors="replace"))
