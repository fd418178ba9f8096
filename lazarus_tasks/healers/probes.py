"""HTTP, TCP and command probes."""

import errno
import shlex
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from lazarus_tasks import process
from lazarus_tasks.healers.reading import Fault, Reading
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.settings.probe import Probe

if TYPE_CHECKING:
    import httpx

_ENOUGH_BODY = 1024 * 1024
_MOST_REDIRECTS = 5
# OpenSSL's X509_V_ERR_CERT_HAS_EXPIRED.
_EXPIRED = 10
_OUR_OWN_TROUBLE = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


def trusting(ca: Path) -> ssl.SSLContext:
    """`ca` may be the server's own certificate, as it may for curl."""
    trust = ssl.create_default_context(cafile=ca)
    trust.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return trust


@lru_cache(maxsize=256)
def _transport(ca: Path | None, ca_written: float, insecure: bool) -> "httpx.HTTPTransport":
    """No proxy and no kept connection: an answer must come from the target as it is now."""
    import httpx

    trust = trusting(ca) if ca else None
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    return httpx.HTTPTransport(verify=trust or not insecure, limits=limits)


@cache
def http_client() -> "httpx.Client":
    import httpx

    return httpx.Client(transport=_transport(None, 0, False), headers={"User-Agent": "lazarus"})


@cache
def _usual_headers() -> "httpx.Headers":
    import httpx

    return httpx.Client(transport=httpx.BaseTransport(), headers={"User-Agent": "lazarus"}).headers


@lru_cache(maxsize=4096)
def _request(url: str, seconds: float, *headers: tuple[str, str]) -> "httpx.Request":
    """Made once and sent past the client, whose cookies and parsing cost more than the probe."""
    import httpx

    sent = _usual_headers().copy()
    sent.update(dict(headers))
    timeout = {"timeout": httpx.Timeout(seconds).as_dict()}
    request = httpx.Request("GET", url, headers=sent, extensions=timeout)
    if request.url.userinfo:
        return next(httpx.BasicAuth(request.url.username, request.url.password).auth_flow(request))
    return request


def look(probe: Probe, cwd: Path, env: Mapping[str, str]) -> Reading:
    """Of several probes, one that fails outweighs one that cannot judge."""
    readings = []
    for one in probe.all:
        readings.append(_look(one, cwd, env))
        if readings[-1].fault is Fault.PRESENT:
            return readings[-1]
    return Reading.worst(readings)


def _look(probe: Probe, cwd: Path, env: Mapping[str, str]) -> Reading:
    seconds = probe.timeout.total_seconds()
    if probe.lacks_instance:
        return Reading.cannot_tell("the probe needs an instance that `match` allows in its address")
    if probe.http:
        return _http(probe, probe.http, seconds)
    if probe.tcp:
        return _tcp(probe.tcp, seconds)
    assert probe.command
    done = process.run(probe.command, timeout=seconds, cwd=cwd, env=env)
    said = f"`{shlex.join(probe.command)}` {done.summary()}"
    if done.code is None and not done.timed_out:
        return _unusable(said)
    if done.ok and probe.contains and probe.contains not in done.stdout:
        return Reading.present(f"{said}, without {probe.contains!r}")
    return Reading.gone(said) if done.ok else Reading.present(said)


def _unusable(said: str) -> Reading:
    """The watcher tells a person. A reported fault still gets its remedy, as with no probe."""
    return replace(Reading.cannot_tell(said), cause=ErrorType.CONFIG_ERROR)


def _http(probe: Probe, url: str, seconds: float) -> Reading:
    import httpx

    try:
        written = probe.ca.stat().st_mtime if probe.ca else 0
        # Plain HTTP has no use for the trusted certificates, which take megabytes.
        transport = _transport(probe.ca, written, probe.insecure or url.startswith("http:"))
    except OSError as error:
        return Reading.cannot_judge(f"the probe's ca {probe.ca} cannot be used: {error}")
    try:
        return _get(probe, transport, url, seconds)
    except httpx.TimeoutException:
        return Reading.unanswered(f"GET {url} did not answer within {seconds:g}s")
    except httpx.InvalidURL as error:
        return _unusable(f"{url} cannot be requested: {error}")
    except httpx.HTTPError as error:
        return _failure(f"GET {url} failed: {error or type(error).__name__}", error)


def _get(probe: Probe, transport: "httpx.HTTPTransport", url: str, seconds: float) -> Reading:
    deadline = time.monotonic() + seconds
    request = _request(url, seconds, *probe.headers.items())
    first, said, redirect = request.url, f"GET {url}", 0
    for _ in range(_MOST_REDIRECTS):
        with closing(transport.handle_request(request)) as answer:
            code = answer.status_code
            if not (probe.strict and answer.has_redirect_location and not probe.status):
                reading = _judge(probe, answer, f"{said} answered {code}", deadline)
                break
        redirect = redirect or code
        led = request.url.join(answer.headers["Location"])
        said = f"GET {url} was redirected ({code}) to {led.copy_with(query=None)}, which"
        # The probe's headers are for this server alone.
        if (led.scheme, led.netloc) != (first.scheme, first.netloc):
            return _redirected(f"{said} is another server", redirect)
        request = _request(str(led), seconds, *probe.headers.items())
    else:
        return _redirected(f"{said} redirects again", redirect)
    moved = request.url.path.rstrip("/") != first.path.rstrip("/")
    if moved and reading.fault is Fault.GONE and not probe.contains:
        return _redirected(f"{reading.evidence} but may be an error page", redirect)
    return reading


def _redirected(said: str, code: int) -> Reading:
    advice = f"if that is healthy, probe the final address or give the probe `status: {code}`"
    return Reading.cannot_judge(f"{said}; {advice}")


def _judge(probe: Probe, answer: "httpx.Response", said: str, deadline: float) -> Reading:
    import httpx

    if not (answer.status_code == probe.status if probe.status else answer.status_code < 400):
        return Reading.present(said)
    wanted = (probe.contains or "").encode()
    found, size, window = not wanted, 0, b""
    stalled = f"{said}, but its body did not end within {probe.timeout.total_seconds():g}s"
    try:
        for chunk in answer.iter_bytes() if wanted or probe.strict else ():
            size, window = size + len(chunk), window[-len(wanted) :] + chunk if wanted else b""
            found = found or wanted in window
            if found and (not probe.strict or size > _ENOUGH_BODY):
                break
            if time.monotonic() > deadline:
                return Reading.present(stalled)
    except httpx.TimeoutException:
        return Reading.present(stalled)
    return Reading.gone(said) if found else Reading.present(f"{said}, without {probe.contains!r}")


def _tcp(address: str, seconds: float) -> Reading:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), seconds).close()
    except (ValueError, OverflowError):
        return _unusable(f"{address} is not host:port")
    except OSError as error:
        return _failure(f"{address} accepts no connection: {error}", error)
    return Reading.gone(f"{address} accepts connections")


def _failure(said: str, error: BaseException) -> Reading:
    """No restart mends a certificate, or Lazarus's own lack of descriptors."""
    for cause in _causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            if cause.verify_code == _EXPIRED:
                return replace(Reading.cannot_judge(said), cause=ErrorType.CERTIFICATE_EXPIRED)
            return Reading.cannot_judge(f"{said}; give the probe a `ca`, or `insecure: true`")
        if isinstance(cause, OSError) and cause.errno in _OUR_OWN_TROUBLE:
            return Reading.leave_alone(f"Lazarus could not probe: {said}")
    return Reading.unanswered(said)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
