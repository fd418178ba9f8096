"""A body of reports: one, a JSON list of them, or JSON Lines."""

import re
from itertools import islice
from typing import Any

from lazarus_tasks.sources.compression import check_count
from lazarus_tasks.sources.events import BadEvent, parse_json

_LINE = re.compile(rb"\S[^\n]*")


def read_list(body: bytes, most: int) -> list[Any]:
    try:
        given = parse_json(body)
    except BadEvent:
        lines = [line[0] for line in islice(_LINE.finditer(body), most + 1)]
        if len(lines) < 2 or not isinstance(_parsed(lines[0]), dict):
            raise
        check_count(len(lines), most)
        return [_parsed(line) for line in lines]
    return given if isinstance(given, list) else [given]


def _parsed(line: bytes) -> Any:
    """A broken line is no event, and so is rejected by its index like any other."""
    try:
        return parse_json(line)
    except BadEvent:
        return None
