"""Compressed request bodies, opened in pieces so that a small one cannot fill the memory."""

import zlib
from collections.abc import Callable, Iterator

import brotli
import zstandard

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.sources.events import BadEvent

_PIECE = 64 * 1024
# zstandard has no cap on one call's output. Four bytes give at most 128 KiB, so this gives 2 MiB.
_ZSTD_INPUT = 64
_ZSTD_WINDOW = 8 * 1024 * 1024  # the most that HTTP allows a sender (RFC 9659)


class TooLarge(LazarusError):
    """The body is past the limit, as sent or once decompressed."""


def too_large(limit: int) -> TooLarge:
    return TooLarge(f"body: is larger than {limit:,} bytes; send fewer events at a time")


def check_count(count: int, most: int) -> None:
    """Before they are converted, which costs far more than counting them."""
    if count > most:
        raise TooLarge(f"body: lists more than {most:,} reports; send them in shorter lists")


def check_density(body: bytes, limit: int) -> None:
    """Parsed, `[{},{},…]` takes thirty times its size. Real reports hold far fewer values."""
    most = max(limit // 8, 1_000_000)
    if len(body) > most and sum(map(body.count, (b",", b"{", b"["))) > most:
        raise TooLarge(f"body: holds more than {most:,} values; send fewer events at a time")


def decompress(body: bytes, encoding: str, limit: int) -> bytes:
    """`encoding` is the Content-Encoding header, which may be empty."""
    name = encoding.strip().lower() or "identity"
    if name not in _READERS:
        raise BadEvent(
            f"Content-Encoding: {name[:40]!r} is not supported; use one of {', '.join(_READERS)}"
        )
    pieces, size = [], 0
    try:
        for piece in _READERS[name](body):
            size += len(piece)
            if size > limit:
                raise too_large(limit)
            pieces.append(piece)
    except (zlib.error, brotli.error, zstandard.ZstdError, EOFError) as error:
        raise BadEvent(
            f"body: is not valid {name} ({str(error) or 'it is cut off'}); "
            "check the Content-Encoding header"
        ) from None
    return b"".join(pieces)


def _inflate(body: bytes, window: int) -> Iterator[bytes]:
    stream = zlib.decompressobj(window)
    # Small inputs keep a body of many tiny gzip members linear: zlib copies what it left unread.
    for start in range(0, len(body), 4096):
        data = body[start : start + 4096]
        while data:
            if stream.eof:
                stream = zlib.decompressobj(window)
            yield stream.decompress(data, _PIECE)
            data = stream.unused_data if stream.eof else stream.unconsumed_tail
    yield stream.flush()
    if not stream.eof:
        raise EOFError


def _gzip(body: bytes) -> Iterator[bytes]:
    return _inflate(body, 16 + zlib.MAX_WBITS)


def _deflate(body: bytes) -> Iterator[bytes]:
    # HTTP asks for a zlib header, but .NET's DeflateStream and others leave it out.
    has_header = len(body) > 1 and body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0
    return _inflate(body, zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)


def _brotli(body: bytes) -> Iterator[bytes]:
    stream = brotli.Decompressor()
    yield stream.process(body, output_buffer_limit=_PIECE)
    while not stream.is_finished():
        if not (piece := stream.process(b"", output_buffer_limit=_PIECE)):
            raise EOFError
        yield piece


def _zstd(body: bytes) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW)
    stream = decompressor.decompressobj()
    for start in range(0, len(body), _ZSTD_INPUT):
        data = body[start : start + _ZSTD_INPUT]
        while data:
            if stream.eof:
                stream = decompressor.decompressobj()
            yield stream.decompress(data)
            data = stream.unused_data if stream.eof else b""
    if not stream.eof:
        raise EOFError


_READERS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
    "identity": lambda body: iter([body]),
}
