"""A message's form and size, checked before it is unpacked: kombu would inflate any body."""

import binascii
import bz2
import lzma
import re
from contextlib import suppress
from typing import Any

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.sources.celery_calls import USAGE
from lazarus_tasks.sources.compression import check_density, decompress, too_large
from lazarus_tasks.sources.events import BadEvent

# kombu's "gzip" is zlib.
_AS_IN_HTTP = {
    "application/x-gzip": "deflate",
    "application/x-brotli": "br",
    "application/zstd": "zstd",
}
_LZMA_MEMORY = 80 * 1024 * 1024
_BASE64_BODY = re.compile(rb'("body": ?")([A-Za-z0-9+/]{16,})={0,2}(?="|$)')
_JUNK_KEPT = 256 * 1024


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


def readable(item: bytes) -> str:
    """Its start, with the body decoded: redaction does not see through base64."""

    def decoded(found: re.Match[bytes]) -> bytes:
        whole = found[2][: len(found[2]) // 4 * 4]
        return found[1] + binascii.a2b_base64(whole)

    return _BASE64_BODY.sub(decoded, item[:_JUNK_KEPT], 1).decode(errors="replace")


def envelope_problem(message: Any) -> str | None:
    match message:
        case {"body": str(body), "properties": {"delivery_tag": str(tag)} as properties}:
            encoding = properties.get("body_encoding")
            well_formed = isinstance(message.get("headers") or {}, dict) and tag.isascii()
            with suppress(ValueError):
                body.encode()
                if well_formed and (
                    not encoding or (encoding == "base64" and binascii.a2b_base64(body))
                ):
                    return None
    return f"message: is no Celery message; {USAGE}"
