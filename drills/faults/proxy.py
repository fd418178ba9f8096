"""A loopback TCP proxy whose connections can be cut or stalled."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Proxy:
    """Stands before the server at `url`, which `self.url` reaches through it."""

    def __init__(self, url: str) -> None:
        self._far = (urlsplit(url).hostname, urlsplit(url).port or 0)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(
            "{}:{}".format(*self._far), "{}:{}".format(*self._listener.getsockname())
        )
        self._sockets: set[socket.socket] = set()
        self.flowing = threading.Event()
        self.flowing.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self) -> bool:
        """Whatever is on its way is lost. Says whether there was a connection."""
        ends = list(self._sockets)
        for end in ends:
            _shut(end)
        return bool(ends)

    def close(self) -> None:
        _shut(self._listener)
        self._listener.close()
        self.cut()
        self.flowing.set()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with suppress(OSError), client, socket.create_connection(self._far) as far:
            self._sockets |= {client, far}
            back = threading.Thread(target=self._pump, args=[far, client], daemon=True)
            back.start()
            self._pump(client, far)
            back.join()
            self._sockets -= {client, far}

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65_536):
                self.flowing.wait()
                sink.sendall(data)
        _shut(source)
        _shut(sink)


def _shut(end: socket.socket) -> None:
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
