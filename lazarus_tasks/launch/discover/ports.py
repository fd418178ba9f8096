"""Which ports a process listens on and talks to, and what would make a probe for it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import psutil

from lazarus_tasks.healers import probes

_HEALTH_PATHS = ("/healthz", "/health", "/actuator/health", "/")
_ANY = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_LOCAL_ADDRESS = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\]):(\d{2,5})\b")


def listening(pid: int | None) -> tuple[tuple[str, int], ...]:
    return tuple({c.laddr[:2] for c in _connections(pid) if c.status == psutil.CONN_LISTEN})


def called(pid: int | None) -> set[int]:
    """The local ports that it is connected to, or that its arguments or variables name."""
    connected = (c for c in _connections(pid) if c.raddr)
    found = {c.raddr.port for c in connected if c.raddr.ip in (c.laddr.ip, "127.0.0.1")}
    for member in _family(pid):
        with suppress(psutil.Error):
            words = " ".join([*member.cmdline(), *member.environ().values()])
            found |= set(map(int, _LOCAL_ADDRESS.findall(words)))
    return found


def program(pid: int | None) -> str:
    with suppress(psutil.Error):
        return psutil.Process(pid).name() if pid else ""
    return ""


def addresses(ports: tuple[tuple[str, int], ...]) -> list[str]:
    """One for each port, the lowest first, since a port chosen at random is a high one."""
    hosts = {port: _ANY.get(host, host) for host, port in sorted(ports, reverse=True)}
    return [f"[{h}]:{p}" if ":" in h else f"{h}:{p}" for p, h in sorted(hosts.items())]


def health_url(candidates: list[str]) -> str | None:
    """The first that answers now."""
    import httpx

    for address in candidates[:3]:
        # One that does not speak HTTP is not asked twice.
        with suppress(httpx.HTTPError):
            for url in (f"http://{address}{path}" for path in _HEALTH_PATHS):
                with probes.http_client().stream("GET", url, timeout=2) as answer:
                    if answer.is_success or (answer.is_redirect and url.endswith("/")):
                        return url
    return None


def _family(pid: int | None) -> list[psutil.Process]:
    with suppress(psutil.Error):
        if pid:
            main = psutil.Process(pid)
            return [main, *main.children(recursive=True)]
    return []


def _connections(pid: int | None) -> Iterator[Any]:
    for member in _family(pid):
        with suppress(psutil.Error):
            yield from member.net_connections("tcp")
