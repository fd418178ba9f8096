"""Change single values in JSON with comments, and leave every other character as it is."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

Keys = Sequence[str | int]

_TOKEN = re.compile(
    r'(?P<skip>\s+|//[^\r\n]*|/\*.*?\*/)|"(?:[^"\\\n]|\\.)*+"|[\w.+\-]+|[{}\[\]:,]', re.DOTALL
)
_MAX_DEPTH = 100


@dataclass
class _Node:
    start: int
    end: int
    value: Any
    children: dict[str | int, "_Node"] = field(default_factory=dict)
    # As a member of an object or array: where its key starts, and where its comma is.
    key_start: int = 0
    comma: int | None = None


def loads(text: str) -> Any:
    """Raises ValueError, which names the line but quotes nothing: these files hold API keys."""
    return _parse(text).value


def put(text: str, keys: Keys, value: Any) -> str:
    """Replace the value at `keys`, or add it with the objects that lead to it."""
    node, missing = _descend(_parse(text), keys)
    if not missing:
        return text[: node.start] + _dumps(value) + text[node.end :]
    if not isinstance(node.value, dict):
        raise ValueError(f"line {_line(text, node.start)}: expected an object")
    for key in reversed(missing[1:]):
        value = {key: value}
    member = f"{_dumps(missing[0])}: {_dumps(value)}"
    if first := next(iter(node.children.values()), None):
        member = f"{text[_space_before(text, first.key_start) : first.key_start]}{member},"
    return text[: node.start + 1] + member + text[node.start + 1 :]


def remove(text: str, keys: Keys) -> str:
    """The exact inverse of a `put` that added the key."""
    parent, missing = _descend(_parse(text), keys[:-1])
    if missing or (node := parent.children.get(keys[-1])) is None:
        return text
    start = _space_before(text, node.key_start)
    if "//" in text[text.rfind("\n", 0, start) + 1 : start] and start > parent.start + 1:
        start = node.key_start  # that line break may end a comment
    if node.comma is not None:
        return text[:start] + text[node.end : node.comma] + text[node.comma + 1 :]
    commas = [other.comma for other in parent.children.values() if other.comma is not None]
    head = text[: max(commas)] + text[max(commas) + 1 : start] if commas else text[:start]
    return head + text[node.end :]


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _space_before(text: str, position: int) -> int:
    return len(text[:position].rstrip())


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _descend(node: _Node, keys: Keys) -> tuple[_Node, Keys]:
    for depth, key in enumerate(keys):
        if key not in node.children:
            return node, keys[depth:]
        node = node.children[key]
    return node, ()


def _tokens(text: str) -> Iterator[tuple[int, str]]:
    position = 0
    while token := _TOKEN.match(text, position):
        if not token["skip"]:
            yield position, token[0]
        position = token.end()
    while True:
        yield position, ""


def _parse(text: str) -> _Node:
    tokens = _tokens(text)

    def expected(what: str, position: int) -> ValueError:
        return ValueError(f"line {_line(text, position)}: expected {what}")

    def read(start: int, token: str, depth: int) -> _Node:
        if depth > _MAX_DEPTH:
            raise expected("less nesting", start)
        if token not in ("{", "["):
            try:
                return _Node(start, start + len(token), json.loads(token))
            except ValueError:
                raise expected("a value", start) from None
        closer, children = "}" if token == "{" else "]", dict[str | int, _Node]()
        position, token = next(tokens)
        while token != closer:
            key, key_start = len(children), position
            if closer == "}":
                if not token.startswith('"'):
                    raise expected("a key in double quotes", position)
                key = read(position, token, depth).value
                if next(tokens)[1] != ":":
                    raise expected("a colon", position)
                position, token = next(tokens)
            child = children[key] = read(position, token, depth + 1)
            child.key_start = key_start
            position, token = next(tokens)
            if token == ",":
                child.comma = position
                position, token = next(tokens)
            elif token != closer:
                raise expected(f"a comma or {closer}", position)
        values = {key: child.value for key, child in children.items()}
        return _Node(start, position + 1, values if closer == "}" else [*values.values()], children)

    root = read(*next(tokens), 0)
    if (end := next(tokens)[0]) < len(text):
        raise expected("the end of the file", end)
    return root
