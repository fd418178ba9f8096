"""Machines in network namespaces, joined by a router that can drop what two of them exchange.

No namespace has a link to the real machine's network. It needs root, and `ip` from iproute2.
"""

import ctypes
import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_CLONE_NEWNET = 0x40000000
_OWN = Path("/proc/thread-self/ns/net")
_libc = ctypes.CDLL(None, use_errno=True)


def _must(result: int) -> None:
    if result:
        why = os.strerror(ctypes.get_errno())
        raise RuntimeError(f"Cannot use a network namespace: {why}. Fail-overs need root.")


@contextmanager
def _coming_back() -> Iterator[None]:
    with _OWN.open() as home:
        try:
            yield
        finally:
            _must(_libc.setns(home.fileno(), _CLONE_NEWNET))


def _ip(*commands: str) -> None:
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Network:
    def __init__(self, machines: Iterable[str]) -> None:
        self.address = {name: f"10.77.{number}.2" for number, name in enumerate(machines, 1)}
        self._spaces = {name: self._new_space() for name in ("router", *self.address)}
        for name, address in self.address.items():
            gateway, space = address[:-1] + "1", f"/proc/{os.getpid()}/fd/{self._spaces[name]}"
            with self.inside("router"):
                _ip(
                    f"link add name to-{name} type veth peer name eth0 netns {space}",
                    f"address add {gateway}/24 dev to-{name}",
                    f"link set to-{name} up",
                )
            with self.inside(name):
                _ip(
                    "link set lo up",
                    f"address add {address}/24 dev eth0",
                    "link set eth0 up",
                    f"route add default via {gateway}",
                )
        with self.inside("router"):
            Path("/proc/sys/net/ipv4/ip_forward").write_text("1")

    @staticmethod
    def _new_space() -> int:
        with _coming_back():
            _must(_libc.unshare(_CLONE_NEWNET))
            return os.open(_OWN, os.O_RDONLY)

    @contextmanager
    def inside(self, machine: str) -> Iterator[None]:
        """The sockets, threads and processes that this thread makes meanwhile stay there."""
        with _coming_back():
            _must(_libc.setns(self._spaces[machine], _CLONE_NEWNET))
            yield

    @contextmanager
    def cut(self, some: Iterable[str], others: Iterable[str]) -> Iterator[None]:
        """Packets vanish without an answer, as on a real network."""
        pairs = [(self.address[a], self.address[b]) for a in some for b in others]
        rules = [f"from {a} to {b} blackhole" for pair in pairs for a, b in (pair, pair[::-1])]
        with self.inside("router"):
            _ip(*(f"rule add {rule}" for rule in rules))
        try:
            yield
        finally:
            with self.inside("router"):
                _ip(*(f"rule del {rule}" for rule in rules))

    def close(self) -> None:
        for space in self._spaces.values():
            os.close(space)
