"""HTTP to a manager, over TCP or a Unix socket."""

import json
import os
import time
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from lazarus_tasks.healers.managers.base import ManagerError
from lazarus_tasks.model.base import utcnow

if TYPE_CHECKING:
    import httpx


@dataclass(frozen=True)
class Answer:
    who: str
    status: int
    body: bytes
    date: str | None

    @property
    def now(self) -> datetime:
        """By the manager's clock, which its other times are by too."""
        return parsedate_to_datetime(self.date) if self.date else utcnow()

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except ValueError:
            raise ManagerError(f"{self.who} answered {self.status}, and not in JSON") from None

    def message(self) -> str:
        """Of an error."""
        try:
            return str(json.loads(self.body)["message"])
        except (ValueError, LookupError, TypeError):
            return f"status {self.status}"


def client_for(address: str) -> "httpx.Client":
    """`address` is `unix://PATH` or a URL."""
    # A forked worker must not share its parent's connections.
    return _client(address, os.getpid())


@cache
def _client(address: str, _pid: int) -> "httpx.Client":
    import httpx

    path = address.removeprefix("unix://") if address.startswith("unix://") else None
    return httpx.Client(
        base_url="http://localhost" if path else address,
        # No kept connection: one that the manager has closed would make a restart's fate unknown.
        transport=httpx.HTTPTransport(
            uds=path,
            verify=address.startswith("https:"),
            limits=httpx.Limits(max_keepalive_connections=0),
        ),
        trust_env=False,
    )


def request(
    client: "httpx.Client", who: str, method: str, path: str, seconds: float, **options: Any
) -> Answer:
    """An answer that trickles in is cut off too."""
    import httpx

    deadline, chunks = time.monotonic() + seconds, []
    try:
        with client.stream(method, path, timeout=seconds, **options) as answer:
            for chunk in answer.iter_bytes():
                chunks.append(chunk)
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("")
    except httpx.TimeoutException:
        raise ManagerError(f"{who} did not answer within {seconds:g}s") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        if "Permission denied" in str(error):
            raise Denied(f"Lazarus's user may not open the socket of {who}", final=True) from None
        raise ManagerError(f"{who} cannot be reached: {error or type(error).__name__}") from None
    return Answer(who, answer.status_code, b"".join(chunks), answer.headers.get("Date"))


class Denied(ManagerError):
    """The socket's owner and mode keep Lazarus out."""
