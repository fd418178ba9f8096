"""JSON that is not one object a line: pretty-printed objects and arrays, read as they come."""

import re
from collections.abc import Iterator

from lazarus_tasks.sources.logs.record import Unreadable, excerpt

MAX_OBJECT = 8 << 20
OPENING = re.compile(r'\s*+(?:\{\s*+(?:"|$)|\[\s*+(?:\{\s*+(?:"|$)|\]?\s*+$))')
_TOKEN = re.compile(r'[{}\[\]"]|[^\s,{}\[\]"]++')
_IN_OBJECT = re.compile(r'[{}"]')
_STRING_REST = re.compile(r'(?s)(?:[^"\\]++|\\.)*+(["\\]?)')
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')


class Document:
    """Cuts out the top-level objects. Parsing them is left to the caller."""

    def __init__(self) -> None:
        self._arrays = 0
        self._depth = 0
        self._parts: list[str] = []
        self._size = 0
        self._line = 0
        # How the last piece of an overlong line ended: in a string, or even in its escape.
        self._in_string = False
        self._escaped = False

    @property
    def open(self) -> bool:
        return bool(self._arrays or self._depth)

    def interrupted_by(self, text: str) -> bool:
        """Whether this line starts something else, so that the document was cut off."""
        first = text[:1]
        if first == "{":
            return not self._arrays
        return first.isalnum() or (first == "[" and not OPENING.match(text))

    def feed(self, text: str, number: int, whole: bool) -> Iterator[tuple[int, str] | Unreadable]:
        at = begin = 0
        if self._in_string:
            at = self._skip_string(text, int(self._escaped))
        while token := (_IN_OBJECT if self._depth else _TOKEN).search(text, at):
            mark, at = token[0], token.end()
            if mark == "{":
                if not self._depth:
                    begin, self._line = token.start(), number
                self._depth += 1
            elif self._depth and mark == '"':
                at = self._skip_string(text, at)
            elif self._depth:
                self._depth -= 1
                if not self._depth:
                    self._keep(text[begin:at])
                    yield self._take()
            elif mark in "[]":
                self._arrays = max(0, self._arrays + (1 if mark == "[" else -1))
            else:
                if not self._arrays:
                    at = len(text)
                elif string := _STRING.match(text, token.start()):
                    at = string.end()
                stray = excerpt(text[token.start() : at].strip())
                yield Unreadable(number, "is not a JSON object", stray)
        if self._depth:
            self._keep(text[begin:] + "\n" * whole)
        if whole:
            self._in_string = False

    def abandon(self, number: int) -> Unreadable:
        if not self._depth:
            return Unreadable(number, "the JSON array is cut off: its ] is missing", "")
        return Unreadable(self._line, "the JSON is cut off", self._excerpt())

    def _skip_string(self, text: str, at: int) -> int:
        rest = _STRING_REST.match(text, at)
        assert rest
        self._in_string, self._escaped = rest[1] != '"', rest[1] == "\\"
        return rest.end()

    def _keep(self, part: str) -> None:
        if self._size <= MAX_OBJECT:
            self._parts.append(part)
        self._size += len(part)

    def _take(self) -> tuple[int, str] | Unreadable:
        taken: tuple[int, str] | Unreadable = self._line, "".join(self._parts)
        if self._size > MAX_OBJECT:
            taken = Unreadable(self._line, f"is larger than {MAX_OBJECT >> 20} MB", self._excerpt())
        self._parts, self._size = [], 0
        return taken

    def _excerpt(self) -> str:
        return excerpt(" ".join("".join(self._parts)[:1000].split()))
