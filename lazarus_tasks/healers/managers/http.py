"""HTTP to a manager, over TCP or a Unix socket."""

import os
import time
from functools import cache
from typing import TYPE_CHECKING, Any

from lazarus_tasks.healers.managers.base import ManagerError

if TYPE_CHECKING:
    import httpx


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
) -> tuple[int, bytes]:
    """The status and the whole body. An answer that trickles in is cut off too."""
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
    return answer.status_code, b"".join(chunks)


class Denied(ManagerError):
    """The socket's owner and mode keep Lazarus out."""
