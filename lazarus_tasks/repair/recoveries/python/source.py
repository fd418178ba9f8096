"""A Python file, edited by position so that every other byte stays as it was."""

import ast
import codecs
import io
import tokenize
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

N = TypeVar("N", bound=ast.AST)


@dataclass(frozen=True)
class Edit:
    path: Path
    content: bytes
    what: str


@dataclass(frozen=True)
class Source:
    path: Path
    encoding: str
    # In UTF-8, in which the parser counts columns, and with their own line ends.
    lines: list[bytes]
    tree: ast.Module

    @classmethod
    def read(cls, path: Path, content: bytes) -> Self | None:
        try:
            encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(content)
            return cls(path, encoding, content.decode(encoding).encode().splitlines(True), tree)
        except (SyntaxError, ValueError, RecursionError):
            return None

    def nodes(self, kind: type[N]) -> Iterator[N]:
        return (node for node in ast.walk(self.tree) if isinstance(node, kind))

    def parent_of(self, child: ast.AST) -> ast.AST:
        return next(n for n in ast.walk(self.tree) if child in ast.iter_child_nodes(n))

    def text_of(self, node: ast.expr) -> str:
        start, end = self._span(node)
        return b"".join(self.lines)[start:end].decode(errors="replace")

    def replace(self, texts: Mapping[ast.expr, str], what: str) -> Edit:
        data = b"".join(self.lines)
        for node in sorted(texts, key=self._span, reverse=True):
            start, end = self._span(node)
            data = data[:start] + texts[node].encode() + data[end:]
        return self._edit(data, what)

    def insert(self, after_line: int, new_lines: list[str], what: str) -> Edit:
        ending = b"\r\n" if self.lines[0].endswith(b"\r\n") else b"\n"
        added = [line.encode() + ending for line in new_lines]
        return self._edit(
            b"".join([*self.lines[:after_line], *added, *self.lines[after_line:]]), what
        )

    def _span(self, node: ast.expr) -> tuple[int, int]:
        start = sum(map(len, self.lines[: node.lineno - 1])) + node.col_offset
        last = node.end_lineno or node.lineno
        return start, sum(map(len, self.lines[: last - 1])) + (node.end_col_offset or 0)

    def _edit(self, data: bytes, what: str) -> Edit:
        return Edit(
            self.path, codecs.encode(data.decode(), self.encoding, "backslashreplace"), what
        )


def covers(node: ast.expr | ast.stmt, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)
