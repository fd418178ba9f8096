"""The conditions of safety rules: comparisons of known facts, joined by and, or and not."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from lazarus_tasks.model.enums import Severity
from lazarus_tasks.settings.base import nearest

Facts = Mapping[str, float | str]
Test = Callable[[Facts], bool]

NUMBERS = (
    "recentAttempts",
    "recentFailures",
    "sameAgentCrashes",
    "occurrences",
    "score",
    "confidence",
    "severity",
)
TEXTS = ("component", "instance", "environment", "target", "action")

_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_JAVASCRIPT = {"&&": " and ", "||": " or ", "===": "==", "!==": "!="}
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|&&|\|\||===|!==""")
_HINT = "write comparisons such as `recentAttempts > 3 and environment == 'production'`"


@cache
def parse(condition: str) -> Test:
    if len(condition) > 500:
        raise ValueError("is longer than 500 characters; split it into several overrides")
    text = _TOKEN.sub(lambda token: _JAVASCRIPT.get(token[0], token[0]), condition)
    try:
        return _test(ast.parse(text.strip(), mode="eval").body)
    # Python's parser reports deep nesting as a MemoryError.
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"cannot be read; {_HINT}") from None


def _test(node: ast.expr) -> Test:
    match node:
        case ast.BoolOp(op=joiner, values=values):
            tests, join = [_test(v) for v in values], all if isinstance(joiner, ast.And) else any
            return lambda facts: join(test(facts) for test in tests)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            inner = _test(operand)
            return lambda facts: not inner(facts)
        case ast.Compare(left=ast.Name(id=name), ops=[op], comparators=[right]) if (
            type(op) in _COMPARISONS
        ):
            compare, value = _COMPARISONS[type(op)], _constant(name, right)
            return lambda facts: compare(facts[name], value)
    raise ValueError(f"`{ast.unparse(node)}` is not allowed; {_HINT}")


def _constant(name: str, node: ast.expr) -> float | str:
    if name not in NUMBERS + TEXTS:
        raise ValueError(f"{name} is not a known fact; {nearest(name, [*NUMBERS, *TEXTS])}")
    match node:
        case ast.Name(id=word) | ast.Constant(value=str(word)) if name == "severity":
            return Severity.read(word).rank
        case ast.Constant(value=str(text)) if name in TEXTS:
            return text
        case ast.Constant(value=int(number) | float(number)) if name in NUMBERS:
            return number
    raise ValueError(
        f"{name} must be compared with {'a number' if name in NUMBERS else 'quoted text'}"
    )
