"""A message's size, checked before kombu unpacks it: kombu would inflate any body in full."""

import binascii
import bz2
import lzma
from typing import Any

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.sources.compression import check_density, decompress, too_large
from lazarus_tasks.sources.events import BadEvent

# kombu's "gzip" is zlib.
_AS_IN_HTTP = {
    "application/x-gzip": "deflate",
    "application/x-brotli": "br",
    "application/zstd": "zstd",
}
_LZMA_MEMORY = 80 * 1024 * 1024


def size_problem(message: dict[str, Any], limit: int) -> str | None:
    """For a well-formed envelope. A compressed body is replaced by the plain one."""
    text, properties = message["body"], message["properties"]
    compression = (message.get("headers") or {}).pop("compression", None)
    try:
        if len(text) > 2 * limit:
            raise too_large(limit)
        body = binascii.a2b_base64(text) if properties.get("body_encoding") else text.encode()
        if compression:
            body = _unpack(body, str(compression), limit)
        if len(body) > limit:
            raise too_large(limit)
        check_density(body, limit)
    except LazarusError as error:
        return str(error)
    if compression:
        message["body"] = binascii.b2a_base64(body, newline=False).decode()
        properties["body_encoding"] = "base64"
    return None


def _unpack(body: bytes, compression: str, limit: int) -> bytes:
    try:
        if compression == "application/x-bz2":
            return bz2.BZ2Decompressor().decompress(body, limit + 1)
        if compression == "application/x-lzma":
            return lzma.LZMADecompressor(memlimit=_LZMA_MEMORY).decompress(body, limit + 1)
        return decompress(body, _AS_IN_HTTP[compression], limit)
    except (KeyError, OSError, lzma.LZMAError, BadEvent):
        raise BadEvent(f"body: cannot be unpacked as {compression[:40]!r}; send it plain") from None
