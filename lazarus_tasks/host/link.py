"""Requests to the server. No proxy and no redirect, so the token goes to one address only."""

import http.client
import json
import os
import ssl
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from lazarus_tasks.healers.probes import trusting
from lazarus_tasks.model.base import LazarusError, Record
from lazarus_tasks.settings.addresses import is_loopback

_CONNECT_WITHIN, _ANSWER_WITHIN = 3.0, 7.0
_LARGEST_ANSWER = 64 * 1024 * 1024
_KEPT_CONNECTIONS = 3


class LinkError(LazarusError):
    """The request may or may not have arrived."""

    def __init__(self, message: str, status: int = 0, *, setup: bool = False) -> None:
        super().__init__(message)
        # With `setup`, a person has to change something: a token, a certificate or the address.
        self.status, self.setup = status, setup


class Link:
    def __init__(self, name: str, url: str, ca: Path | None, allow_http: bool) -> None:
        try:
            address = urlsplit(url)
            self._host, self._port = address.hostname or "", address.port
        except ValueError:
            address, self._host = urlsplit(""), ""
        if address.scheme not in ("http", "https") or not self._host or address.username:
            raise LazarusError("Write --url like https://lazarus.example.com, with no login in it.")
        self.name, self.url = name, url.rstrip("/")
        if address.scheme == "http" and not (allow_http or is_loopback(self._host)):
            raise LazarusError(
                f"{self.url} is not encrypted, so anyone on the way could read the token and "
                "order remedies. Use https://, or pass --allow-http if a VPN protects the way."
            )
        self._headers = {"Authorization": f"Bearer {_token()}", "Content-Type": "application/json"}
        self._trust = _trust(ca) if address.scheme == "https" else None
        self._path = f"{quote(address.path.rstrip('/'), safe='/%')}/hosts/{quote(name, safe='')}"
        self._idle: list[http.client.HTTPConnection] = []

    def ask(self, path: str, body: Record | None = None) -> dict[str, Any]:
        """Raises LinkError. Each request of a host is safe to repeat."""
        # A file's name need not be valid Unicode.
        text = json.dumps(body.as_json(), ensure_ascii=False) if body else None
        sent = text.encode(errors="replace") if text else None
        try:
            status, data = self._exchange(path, sent)
        except ssl.SSLCertVerificationError as error:
            raise LinkError(
                f"The certificate of {self.url} is not trusted: {error.verify_message}. If a "
                "private CA has signed it, pass that CA's certificate as --ca.",
                setup=True,
            ) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            # The others have probably gone the same way, and each would take a time-out to tell.
            self._idle = []
            raise LinkError(f"{self.url} cannot be reached: {error or 'no answer'}.") from None
        answer = None
        with suppress(ValueError):
            answer = json.loads(data)
        if not isinstance(answer, dict):
            advice = "See that the proxy passes /hosts/ on to a running Lazarus"
            raise LinkError(f"{self.url} answered {status}, but not as Lazarus. {advice}.", status)
        if status not in (200, 202):
            why = f"{self.url} answered {status}: {str(answer.get('error'))[:500].rstrip('.')}."
            raise LinkError(why, status, setup=status in (401, 403, 404))
        return answer

    def _exchange(self, path: str, body: bytes | None) -> tuple[int, bytes]:
        # The other side may have closed a connection that was kept.
        with suppress(IndexError, ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError):
            return self._over(self._idle.pop(), path, body)
        fresh = (
            http.client.HTTPSConnection(
                self._host, self._port or 443, timeout=_CONNECT_WITHIN, context=self._trust
            )
            if self._trust
            else http.client.HTTPConnection(self._host, self._port or 80, timeout=_CONNECT_WITHIN)
        )
        fresh.connect()
        fresh.sock.settimeout(_ANSWER_WITHIN)
        return self._over(fresh, path, body)

    def _over(
        self, connection: http.client.HTTPConnection, path: str, body: bytes | None
    ) -> tuple[int, bytes]:
        try:
            connection.request("POST" if body else "GET", self._path + path, body, self._headers)
            answer = connection.getresponse()
            data = answer.read(_LARGEST_ANSWER)
        except BaseException:
            connection.close()
            raise
        if connection.sock and answer.isclosed() and len(self._idle) < _KEPT_CONNECTIONS:
            self._idle.append(connection)
        else:
            connection.close()
        return answer.status, data


def _token() -> str:
    token = os.environ.get("LAZARUS_HOST_TOKEN", "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise LazarusError(
            "Set LAZARUS_HOST_TOKEN to the token that this host has under `hosts` in the "
            "server's configuration."
        )
    return token


def _trust(ca: Path | None) -> ssl.SSLContext:
    try:
        return trusting(ca) if ca else ssl.create_default_context()
    except OSError as error:
        raise LazarusError(f"{ca} cannot be used as --ca ({error}). It must be PEM.") from None
