"""How the server is reached: its socket, its address and the operator's token."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.settings.addresses import is_loopback
from lazarus_tasks.tasks.node import Node


def listen(host: str, port: int) -> socket.socket:
    if not is_loopback(host) and not os.environ.get("LAZARUS_INGEST_TOKEN"):
        raise LazarusError(
            f"Lazarus will not listen on {host} without LAZARUS_INGEST_TOKEN, since anyone who "
            "can report an error can start a remedy. Set it, or listen on localhost."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise LazarusError(
            f"Cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}. "
            "Choose another port with --port."
        ) from None


def without(listener: socket.socket | None, run: Callable[[], object]) -> None:
    """For a fork that does not serve. It may outlive its parent, and must not keep the port."""
    if listener:
        listener.close()
    run()


def url_of(listener: socket.socket) -> str:
    """Where this machine reaches it."""
    address, port = listener.getsockname()[:2]
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


def leave_address(node: Node, listener: socket.socket) -> None:
    """For links in notices, and for commands. A data directory of `up` keeps its own server's."""
    with suppress(OSError):
        if "port" not in (state := node.home.state()):
            node.home.save_state(state | {"url": url_of(listener)})


def operator_token(node: Node) -> str:
    token = os.environ.get("LAZARUS_OPERATOR_TOKEN") or node.home.state().get("operatorToken")
    if not token:
        raise LazarusError("Set LAZARUS_OPERATOR_TOKEN, for instance to `openssl rand -hex 24`.")
    if token == os.environ.get("LAZARUS_INGEST_TOKEN"):
        raise LazarusError(
            "LAZARUS_OPERATOR_TOKEN and LAZARUS_INGEST_TOKEN must differ, or every service that "
            "reports could approve its own remedies."
        )
    return str(token)
