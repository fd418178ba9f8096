"""HTTP, TCP and command probes."""

import shlex
import socket
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from lazarus_tasks import process
from lazarus_tasks.healers.reading import Reading
from lazarus_tasks.settings.target import Probe

if TYPE_CHECKING:
    import httpx

_BODY_LIMIT = 1024 * 1024


@cache
def http_client() -> "httpx.Client":
    """No proxy and no kept connection: an answer must come from the target as it is now."""
    import httpx

    return httpx.Client(
        transport=httpx.HTTPTransport(
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0)
        ),
        headers={"User-Agent": "lazarus"},
    )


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

    client, body = http_client(), b""
    deadline, wanted = time.monotonic() + seconds, (probe.contains or "").encode()
    try:
        with client.stream("GET", url, timeout=seconds, headers=probe.headers) as answer:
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
