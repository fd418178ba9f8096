"""Bounds that uvicorn lacks: on the size of headers, on waiting for them, and on connections."""

import resource
import time
from asyncio import TimerHandle, Transport
from collections.abc import Callable
from datetime import timedelta
from typing import ClassVar, cast

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from lazarus_tasks.web.answers import Json, refusal
from lazarus_tasks.web.pairing import Pairing

MOST_CONNECTIONS = 4096
MAX_HEAD = 64 * 1024
# For Redis, MongoDB and log files.
_SPARE_FILES = 256


def bounded(patience: Callable[[], timedelta]) -> type[HttpToolsProtocol]:
    """The protocol for uvicorn. Also raises this process's limit on open files to fit."""
    allowed, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MOST_CONNECTIONS + _SPARE_FILES
    if 0 <= allowed < wanted:
        wanted = min(wanted, hard) if hard >= 0 else wanted
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))

    class Bounded(_Connection):
        most = max(wanted - _SPARE_FILES, wanted // 2)

        def patience(self) -> float:
            return patience().total_seconds()

    return Bounded


class _Connection(HttpToolsProtocol):
    most: ClassVar[int]
    # What has come since the last headers or piece of body, all of which the parser keeps.
    _unfinished = 0
    _since: float
    _timer: TimerHandle

    def patience(self) -> float:
        raise NotImplementedError

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(Transport, Pairing(transport, self.loop)))
        self._since = time.monotonic()
        self._timer = self.loop.call_later(self.patience(), self._look)
        if len(self.connections) > self.most:
            # The slowest sender makes way, so that idle connections cannot lock everyone out.
            slow = (c for c in self.connections if isinstance(c, _Connection) and c._awaits_sender)
            why = f"All {self.most:,} connections are in use. Try again shortly."
            min(slow, key=lambda connection: connection._since)._end(503, why)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unfinished += len(data)
        super().data_received(data)
        if self._unfinished > MAX_HEAD:
            why = f"headers: are larger than {MAX_HEAD:,} bytes; send reports in the body"
            self._end(431, why)

    def on_headers_complete(self) -> None:
        self._unfinished = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unfinished = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        self._since = time.monotonic()
        super().on_response_complete()

    @property
    def _between_requests(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    @property
    def _awaits_sender(self) -> bool:
        return self._between_requests or self.cycle.more_body

    def _look(self) -> None:
        """One timer a connection, since one for each request would slow a storm."""
        patience = self.patience()
        left = self._since + patience - time.monotonic() if self._between_requests else patience
        if left > 0.01:
            self._timer = self.loop.call_later(left, self._look)
        else:
            self._end(408, f"headers: did not arrive within {patience:g}s (server.senderTimeout)")

    def _end(self, status: int, why: str) -> None:
        self.connections.discard(self)
        if not (self.transport.is_closing() or self.transport.get_write_buffer_size()):
            self._write(refusal(status, why))
        else:
            self.transport.abort()

    def _write(self, answer: Json) -> None:
        headers = self.server_state.default_headers + answer.raw_headers
        head = b"".join([b"%s: %s\r\n" % header for header in headers])
        ending = b"connection: close\r\n\r\n"
        self.transport.write(STATUS_LINE[answer.status_code] + head + ending + answer.body)
        self.transport.close()
