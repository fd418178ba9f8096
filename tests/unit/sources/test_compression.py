import gzip
import random
import tracemalloc
import zlib

import brotli
import pytest
import zstandard

from lazarus_tasks.sources.compression import TooLarge, decompress
from lazarus_tasks.sources.events import BadEvent

PACKERS = [
    ("gzip", gzip.compress),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=1)),
    ("zstd", zstandard.compress),
]
BODY = random.Random(1).randbytes(100_000) + b"a" * 400_000


@pytest.mark.parametrize("encoding, pack", [*PACKERS, ("", bytes), (" GZIP", gzip.compress)])
def test_the_limit_is_exact(encoding, pack):
    assert decompress(pack(BODY), encoding, len(BODY)) == BODY
    with pytest.raises(TooLarge):
        decompress(pack(BODY), encoding, len(BODY) - 1)


@pytest.mark.parametrize("encoding, pack", PACKERS)
def test_a_body_that_swells_is_not_opened_whole(encoding, pack):
    packed = pack(bytes(30_000_000))
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge):
            decompress(packed, encoding, 1_000_000)
        assert tracemalloc.get_traced_memory()[1] < 6_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("encoding, pack", PACKERS)
def test_a_cut_off_or_mislabelled_body_is_refused(encoding, pack):
    for body in (pack(BODY)[:-5], b"", b'{"message": "not compressed"}'):
        with pytest.raises(BadEvent, match=f"not valid {encoding}"):
            decompress(body, encoding, 10**6)


@pytest.mark.parametrize("encoding, pack", [PACKERS[0], PACKERS[-1]])
def test_every_member_is_read(encoding, pack):
    assert decompress(pack(BODY) + pack(b"two"), encoding, 10**6) == BODY + b"two"


def test_an_unknown_encoding_lists_the_known_ones():
    with pytest.raises(BadEvent, match="gzip, deflate, br, zstd"):
        decompress(b"x", "lzma", 10)
