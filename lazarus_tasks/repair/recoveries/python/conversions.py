"""A missing type conversion, where the code shows whether text or a number is wanted."""

import ast
from collections.abc import Iterator
from itertools import pairwise

import re2

from lazarus_tasks.repair.recoveries.python.source import Edit, Source, covers

_NUMBERS = ("int", "float")
# None and containers are left out: their text would hide a fault.
_PRINTABLE = (*_NUMBERS, "PosixPath", "decimal.Decimal", "datetime.date", "UUID")
_OPERANDS = re2.compile(
    r"for ([-+/%]+)=?: '([\w.]+)' and '([\w.]+)'"
    r"|'([<>]=?)' not supported between instances of '(\w+)' and '(\w+)'"
)
_CONCATENATION = re2.compile(r'can only concatenate str \(not "([\w.]+)"\) to str')
_REPETITION = re2.compile(r"can't multiply sequence by non-int of type 'float'")
_JOINED = re2.compile(r"sequence item \d+: expected str instance, (int|float|PosixPath) found")
_WRITTEN = re2.compile(r"write\(\) argument must be str, not (int|float)$")
_COUNTED = re2.compile(r"'str' object cannot be interpreted as an integer")
_SIGNS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
}
Pair = tuple[ast.expr, ast.expr]
# The expressions to wrap, and the functions to try for it in turn.
Fit = tuple[list[ast.expr], tuple[str, ...]]


def convert(error: str, source: Source, line: int) -> Iterator[Edit]:
    fits = list(_fits(error, source, line))
    if len(fits) != 1:
        return
    nodes, functions = fits[0]
    if any(isinstance(source.parent_of(node), ast.AugAssign) and _is_set(node) for node in nodes):
        return
    for function in functions:
        opening = "map(str, " if function == "map" else f"{function}("
        texts = {node: f"{opening}{source.text_of(node)})" for node in nodes}
        yield source.replace(texts, f"wrote {', '.join(f'`{t}`' for t in texts.values())}")


def _fits(error: str, source: Source, line: int) -> Iterator[Fit]:
    if found := _CONCATENATION.search(error):
        yield from _sums(source, line, "str", found[1])
    elif found := _OPERANDS.search(error):
        sign, left, right = (group for group in found.groups() if group)
        if sign == "+":
            yield from _sums(source, line, left, right)
        elif "str" in (left, right) and {left, right} <= {"str", *_NUMBERS}:
            for pair in _pairs(source, line, sign):
                texts = [n for n, kind in zip(pair, (left, right), strict=True) if kind == "str"]
                if not any(_is_number(node) or _is_wording(node) for node in texts):
                    yield texts, ("float",) if "float" in (left, right) else _NUMBERS
    elif _REPETITION.search(error):
        for one, other in _pairs(source, line, "*"):
            if _is_number(one) != _is_number(other):
                yield [other if _is_number(one) else one], ("float",)
    else:
        yield from _arguments(error, source, line)


def _sums(source: Source, line: int, left: str, right: str) -> Iterator[Fit]:
    """`+` joins text and adds numbers, so a literal beside it must tell which is meant."""
    other = right if left == "str" else left
    if "str" not in (left, right) or other not in _PRINTABLE:
        return
    pairs = _pairs(source, line, "+")
    for pair in pairs:
        # A chain of sums is judged once, as a whole.
        if any(_is_sum(outer) and _operands(outer)[-1] is pair[1] for outer, _ in pairs):
            continue
        terms = [*_operands(pair[0]), pair[1]]
        unknown = [term for term in terms if not _is_text(term)]
        if any(_is_wording(term) for term in terms):
            # In "Total: " + a + b, the two may be meant to be added first.
            neighbours = pairwise(terms)
            if unknown and all(_is_text(a) or _is_text(b) for a, b in neighbours):
                yield unknown, ("str",)
        elif len(terms) == 2 and other in _NUMBERS:
            text, number = terms if left == "str" else terms[::-1]
            if (_is_number(number) or _is_set(number)) and not _is_number(text):
                yield [text], ("float",) if other == "float" else _NUMBERS


def _arguments(error: str, source: Source, line: int) -> Iterator[Fit]:
    for call in source.nodes(ast.Call):
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
        unknown = [argument for argument in call.args if not _is_number(argument)]
        if not covers(call, line) or len(unknown) != 1 or isinstance(unknown[0], ast.Starred):
            continue
        if name == "join" and _JOINED.search(error):
            if not isinstance(unknown[0], ast.GeneratorExp):
                yield unknown, ("map",)
        elif name == "write" and _WRITTEN.search(error):
            yield unknown, ("str",)
        elif name in ("range", "sleep") and _COUNTED.search(error):
            yield unknown, ("int",) if name == "range" else ("float",)


def _pairs(source: Source, line: int, sign: str) -> list[Pair]:
    pairs: list[Pair] = []
    for node in ast.walk(source.tree):
        match node:
            case (
                ast.BinOp(left=left, op=op, right=right)
                | ast.AugAssign(target=left, op=op, value=right)
                | ast.Compare(left=left, ops=[op], comparators=[right])
            ) if _SIGNS.get(type(op)) == sign and covers(node, line):
                pairs.append((left, right))
    return pairs


def _is_sum(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)


def _operands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and _is_sum(node):
        return [*_operands(node.left), node.right]
    return [node]


def _is_set(node: ast.expr) -> bool:
    """The left side of `+=`."""
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _calls(node: ast.expr, *names: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") in names


def _is_number(node: ast.expr) -> bool:
    literal = isinstance(node, ast.Constant) and type(node.value) in (int, float)
    return literal or _calls(node, "int", "float", "len", "sum")


def _is_text(node: ast.expr) -> bool:
    literal = isinstance(node, ast.Constant) and isinstance(node.value, str)
    return literal or isinstance(node, ast.JoinedStr) or _calls(node, "str", "repr")


def _is_wording(node: ast.expr) -> bool:
    """Text that is no number."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return not re2.fullmatch(r"\s*-?\d+(\.\d*)?\s*", node.value)
    return isinstance(node, ast.JoinedStr)
