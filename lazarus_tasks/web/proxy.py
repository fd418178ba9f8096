"""How requests look when they have come through the proxy at `server.publicUrl`."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, urlsplit


class Public(NamedTuple):
    host_name: str
    # As a browser writes it in `Origin`: in lower case, and without the scheme's usual port.
    authority: str
    prefix: str


@lru_cache(maxsize=4)
def public(url: str) -> Public:
    address = urlsplit(url)
    usual_port = ":443" if address.scheme == "https" else ":80"
    authority = address.netloc.rpartition("@")[2].lower().removesuffix(usual_port)
    return Public(address.hostname or "", authority, unquote(address.path).rstrip("/"))


def without_prefix(path: str, url: str | None, own_folders: Collection[str]) -> str | None:
    """The path, if the proxy has left the public prefix on it. Empty if that was all of it.

    A prefix that begins like one of Lazarus's own paths cannot be told from that path.
    """
    prefix = public(url).prefix if url else ""
    if prefix and f"{path}/".startswith(f"{prefix}/") and prefix.split("/")[1] not in own_folders:
        return path.removeprefix(prefix)
    return None
