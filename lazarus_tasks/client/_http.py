"""One request to Lazarus. No proxy and no redirect, so the token goes to one address only."""

import http.client
import json
import logging
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

log = logging.getLogger("lazarus_tasks.client")

_MAX_REPLY = 4 * 1024 * 1024


class Reply(NamedTuple):
    # 0 when there was no answer; `body["error"]` then says why.
    status: int
    body: dict[str, Any]

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def problem(self) -> str:
        if self.status == 401:
            return "HTTP 401; set LAZARUS_INGEST_TOKEN to the server's ingest token"
        said = str(self.body.get("error", "check LAZARUS_URL"))[:300]
        return f"HTTP {self.status}: {said}" if self.status else said


@dataclass(frozen=True)
class Server:
    url: str
    token: str = field(repr=False)

    def ask(self, method: str, path: str, body: bytes | None = None, timeout: float = 5) -> Reply:
        try:
            status, data = self._exchange(method, path, body, timeout)
        except (OSError, ValueError, http.client.HTTPException) as error:
            return Reply(0, {"error": f"{type(error).__name__}: {error}"})
        try:
            answer = json.loads(data)
        except ValueError:
            answer = None
        if isinstance(answer, dict):
            return Reply(status, answer)
        # A web page that says 200 to everything has not taken the events.
        return Reply(0, {"error": f"HTTP {status} from something that is not Lazarus"})

    def _exchange(
        self, method: str, path: str, body: bytes | None, timeout: float
    ) -> tuple[int, bytes]:
        url = urlsplit(self.url)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError("write LAZARUS_URL like http://localhost:7734")
        if not self.token.isprintable():  # http.client would quote it in its error
            raise ValueError("LAZARUS_INGEST_TOKEN holds a line break or a control character")
        headers = {"Content-Type": "application/json"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        connection = kind(url.hostname, url.port or kind.default_port, timeout=timeout)
        try:
            connection.request(method, url.path + path, body, headers)
            response = connection.getresponse()
            return response.status, response.read(_MAX_REPLY)
        finally:
            connection.close()
