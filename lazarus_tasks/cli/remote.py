"""The command line's way to a running server."""

import getpass
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.settings.home import Home, find_config


class Unreachable(LazarusError):
    """No server answers, or it cannot take the request now. Trying again may help."""


@dataclass(frozen=True)
class Remote:
    url: str
    operator_token: str | None
    ingest_token: str | None
    # What `up` wrote into the data directory, if this is its server.
    state: dict[str, Any]

    @classmethod
    def find(cls, url: str | None, data_dir: Path | None, config: Path | None = None) -> Self:
        home = Home.find(data_dir, find_config(config))
        state = home.state()
        url = (url or state.get("url") or "").rstrip("/")
        if not url:
            raise Unreachable(
                f"No server is known in {home.path}. Start one with `lazarus up`, or pass --url."
            )
        # The local token must never be sent to some other server.
        if url.replace("//localhost:", "//127.0.0.1:") != state.get("url"):
            state = {}
        token = os.environ.get("LAZARUS_OPERATOR_TOKEN") or state.get("operatorToken")
        return cls(url, token, os.environ.get("LAZARUS_INGEST_TOKEN") or token, state)

    def request(self, method: str, path: str, body: Any = None, **query: Any) -> httpx.Response:
        token = self.operator_token if path.startswith("/api/") else self.ingest_token
        headers = {"X-Lazarus-Actor": quote(_user())}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        try:
            return httpx.request(
                method,
                self.url + path,
                json=body,
                params={key: value for key, value in query.items() if value is not None},
                headers=headers,
                timeout=httpx.Timeout(45, connect=5),
                trust_env=not self.state,
                # Loading the certificates takes longer than a request, and plain HTTP needs none.
                verify=not self.url.startswith("http://"),
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unreachable(
                f"Lazarus does not answer at {self.url} ({error}). Is `lazarus up` running?"
            ) from None

    def call(
        self, method: str, path: str, body: Any = None, tolerate: str = "", **query: Any
    ) -> Any:
        """The JSON answer. A refusal is raised, unless it has the key `tolerate`."""
        answer = self.request(method, path, body, **query)
        if (data := object_in(answer)) is None:
            raise LazarusError(
                f"{self.url} answered {answer.status_code} with no JSON object. "
                "Is it a Lazarus server?"
            )
        if answer.is_success or tolerate in data:
            return data
        refusal = Unreachable if answer.status_code == 503 else LazarusError
        raise refusal(data.get("error") or f"{self.url} answered {answer.status_code}: {data}")


def object_in(answer: httpx.Response) -> dict[str, Any] | None:
    try:
        data = answer.json()
    except ValueError:
        return None
    return data if isinstance(data, dict) else None


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return ""
