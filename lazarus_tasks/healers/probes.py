"""HTTP, TCP and command probes."""

import shlex
import socket
import time
from collections.abc import Mapping
from contextlib import closing
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from lazarus_tasks import process
from lazarus_tasks.healers.reading import Reading
from lazarus_tasks.settings.target import Probe

if TYPE_CHECKING:
    import httpx

_BODY_LIMIT = 1024 * 1024


@cache
def _transport() -> "httpx.HTTPTransport":
    """No proxy and no kept connection: an answer must come from the target as it is now."""
    import httpx

    return httpx.HTTPTransport(
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=0)
    )


@cache
def http_client() -> "httpx.Client":
    import httpx

    return httpx.Client(transport=_transport(), headers={"User-Agent": "lazarus"})


@lru_cache(maxsize=4096)
def _request(url: str, seconds: float, *headers: tuple[str, str]) -> "httpx.Request":
    """Made once and sent past the client, whose cookies and parsing cost more than the probe."""
    import httpx

    sent = http_client().headers.copy()
    sent.update(dict(headers))
    timeout = {"timeout": httpx.Timeout(seconds).as_dict()}
    request = httpx.Request("GET", url, headers=sent, extensions=timeout)
    if request.url.userinfo:
        return next(httpx.BasicAuth(request.url.username, request.url.password).auth_flow(request))
    return request


def look(probe: Probe, cwd: Path, env: Mapping[str, str]) -> Reading:
    seconds = probe.timeout.total_seconds()
    if probe.http:
        return _http(probe, probe.http, seconds)
    if probe.tcp:
        return _tcp(probe.tcp, seconds)
    assert probe.command
    done = process.run(probe.command, timeout=seconds, cwd=cwd, env=env)
    said = f"`{shlex.join(probe.command)}` {done.summary()}"
    if done.code is None and not done.timed_out:
        return Reading.cannot_tell(said)
    if done.ok and probe.contains and probe.contains not in done.stdout:
        return Reading.present(f"{said}, without {probe.contains!r}")
    return Reading.gone(said) if done.ok else Reading.present(said)


def _http(probe: Probe, url: str, seconds: float) -> Reading:
    import httpx

    body = b""
    deadline, wanted = time.monotonic() + seconds, (probe.contains or "").encode()
    try:
        request = _request(url, seconds, *probe.headers.items())
        with closing(_transport().handle_request(request)) as answer:
            for chunk in answer.iter_bytes() if wanted else ():
                body += chunk
                if wanted in body or len(body) > _BODY_LIMIT or time.monotonic() > deadline:
                    break
    except httpx.TimeoutException:
        return Reading.present(f"GET {url} did not answer within {seconds:g}s")
    except httpx.InvalidURL as error:
        return Reading.cannot_tell(f"{url} cannot be requested: {error}")
    except httpx.HTTPError as error:
        return Reading.present(f"GET {url} failed: {error or type(error).__name__}")
    said = f"GET {url} answered {answer.status_code}"
    if not (answer.status_code == probe.status if probe.status else answer.status_code < 400):
        return Reading.present(said)
    if wanted not in body:
        return Reading.present(f"{said}, without {probe.contains!r}")
    return Reading.gone(said)


def _tcp(address: str, seconds: float) -> Reading:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), seconds).close()
    except OSError as error:
        return Reading.present(f"{address} accepts no connection: {error}")
    return Reading.gone(f"{address} accepts connections")
