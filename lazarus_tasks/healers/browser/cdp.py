"""A small Chrome DevTools Protocol client: one socket to the browser, and a session per tab."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING, Any

from lazarus_tasks.healers.base import HealError
from lazarus_tasks.healers.probes import http_client

if TYPE_CHECKING:
    from websockets.sync.client import ClientConnection

Message = dict[str, Any]


class Unreachable(HealError):
    """Nothing listens, or what listens is no browser."""


class Silent(HealError):
    """The question was taken, and no answer came."""


class Refused(HealError):
    """The browser answered with an error."""


class Connection:
    def __init__(self, socket: "ClientConnection", endpoint: str, patience: float) -> None:
        self.endpoint, self.patience = endpoint, patience
        self.events: list[Message] = []
        self.answers: dict[int, Message] = {}
        self._socket, self._numbers = socket, count(1)

    def send(self, method: str, session: str | None = None, /, **params: Any) -> int:
        message = {"id": (number := next(self._numbers)), "method": method, "params": params}
        self._socket.send(json.dumps(message | ({"sessionId": session} if session else {})))
        return number

    def call(self, method: str, session: str | None = None, /, **params: Any) -> Message:
        return self.result(self.send(method, session, **params), method)

    def result(self, number: int, method: str, seconds: float | None = None) -> Message:
        if not self.wait(lambda: number in self.answers, seconds):
            raise Silent(f"{method} got no answer within {seconds or self.patience:g}s")
        answer = self.answers.pop(number)
        if "error" in answer:
            raise Refused(f"{method} was refused: {answer['error'].get('message')}")
        return dict(answer["result"])

    def wait(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        """Take in messages until the condition holds or the time is up."""
        deadline = time.monotonic() + (seconds or self.patience)
        while not condition():
            try:
                message = json.loads(self._socket.recv(max(deadline - time.monotonic(), 0)))
            except TimeoutError:
                return False
            if "id" in message:
                self.answers[message["id"]] = message
            else:
                self.events.append(message)
        return True

    def heard(self, method: str, session: str) -> list[Message]:
        return [
            event["params"]
            for event in self.events
            if event["method"] == method and event.get("sessionId") == session
        ]

    def attach(self, target: str) -> str:
        return str(self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"])


@contextmanager
def connect(port: int, patience: float) -> Iterator[Connection]:
    import httpx
    from websockets.exceptions import WebSocketException
    from websockets.sync import client

    # By address: Chromium refuses a request whose Host is a name.
    address = f"127.0.0.1:{port}"
    silence = Silent(f"port {port} did not answer within {patience:g}s")
    try:
        version = http_client().get(f"http://{address}/json/version", timeout=patience).json()
        endpoint = f"ws://{address}{httpx.URL(version['webSocketDebuggerUrl']).path}"
    except httpx.TimeoutException:
        raise silence from None
    except httpx.HTTPError:
        raise Unreachable(f"port {port} accepts no connection") from None
    except (ValueError, KeyError, TypeError):
        raise Unreachable(f"what answers on port {port} is no browser") from None
    try:
        with client.connect(
            endpoint,
            proxy=None,
            compression=None,
            max_size=None,
            ping_interval=None,
            open_timeout=patience,
            close_timeout=0.2,
        ) as socket:
            yield Connection(socket, endpoint, patience)
    except TimeoutError:
        raise silence from None
    except (WebSocketException, ConnectionError) as error:
        raise Unreachable(f"the browser on port {port} hung up: {error}") from None
