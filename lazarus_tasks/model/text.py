"""Text as people really save it, and as a terminal may safely show it."""

import codecs
import json
import logging
import re
from contextlib import suppress
from functools import cache
from types import ModuleType

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b]*+(?:\x07|\x1b\\)|\([A-Z])")

# It warns of replaced characters whenever the text is empty.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)


def encoding_of(head: bytes) -> str:
    """The Unicode codec of a file that starts so. It needs no BOM, so it can begin anywhere."""
    if json.detect_encoding(head) == "utf-8":
        return "utf-8"
    marked = _decoding().EncodingDetector.strip_byte_order_mark(head)[1]
    return codecs.lookup(marked or json.detect_encoding(head)).name


def decode(data: bytes, encoding: str | None = None) -> str:
    """`encoding` is that of the whole file, when the data is only a part of it."""
    encodings = [encoding or encoding_of(data), "cp1252", "latin-1"]
    if encodings[0] == "utf-8":
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    return str(_decoding().UnicodeDammit(data, encodings).unicode_markup)


@cache
def _decoding() -> ModuleType:
    """Slow to import and 4 MB large, and plain UTF-8 does not need it."""
    from bs4 import dammit

    return dammit


def short(text: str, most: int = 120) -> str:
    """On one line, so that a report's text cannot pass for a line of Lazarus's own."""
    line = " ".join(text[: 4 * most].split())
    return line if len(line) <= most else line[: most - 1] + "…"


def uncoloured(text: str) -> str:
    return _ESCAPES.sub("", text) if "\x1b" in text else text


def plain(text: object) -> str:
    """Control characters are shown, not obeyed."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))
