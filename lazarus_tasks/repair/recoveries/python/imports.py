"""A missing import: the one module, or member of one, that fits every use of the name."""

import ast
import sys
import warnings
from collections.abc import Iterator
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType

import re2

from lazarus_tasks.repair.recoveries.python.source import Edit, Source
from lazarus_tasks.repair.run.project import Project

_UNDEFINED = re2.compile(r"name '(\w+)' is not defined")
# Importing these does something.
_NEVER = {"antigravity", "this", "idlelib", "turtle", "turtledemo", "tkinter", "site"}
_LENDERS = (
    *("abc", "argparse", "base64", "collections", "concurrent.futures", "configparser"),
    *("contextlib", "copy", "csv", "dataclasses", "datetime", "decimal", "enum", "fractions"),
    *("functools", "glob", "hashlib", "io", "itertools", "json", "math", "operator", "os"),
    *("os.path", "pathlib", "pickle", "pprint", "random", "shutil", "statistics", "string"),
    *("subprocess", "tempfile", "textwrap", "threading", "time", "typing", "urllib.parse"),
    *("urllib.request", "uuid", "zoneinfo"),
)
_MOST_FILES_READ = 500


def add(error: str, source: Source, project: Project) -> Iterator[Edit]:
    if not (found := _UNDEFINED.search(error)):
        return
    name = found[1]
    # Then it is a slip of the pen or of scope, which an import would only cover up.
    if get_close_matches(name, _bound_names(source), cutoff=0.85):
        return
    uses = [source.parent_of(node) for node in source.nodes(ast.Name) if node.id == name]
    fits = _from_project(name, source, project) or _from_library(name, uses)
    if len(fits) == 1:
        statement = fits.pop()
        line, first = _place(source)
        lines = [statement]
        if first and source.lines[line].strip():
            lines.append("")
        elif first:
            lines.insert(0, "")
        yield source.insert(line, lines, f"added `{statement}`")


def _bound_names(source: Source) -> set[str]:
    names = {n.id for n in source.nodes(ast.Name) if not isinstance(n.ctx, ast.Load)}
    names |= {n.arg for n in source.nodes(ast.arg)}
    names |= {n.asname or n.name.partition(".")[0] for n in source.nodes(ast.alias)}
    defined = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    return names | {node.name for node in ast.walk(source.tree) if isinstance(node, defined)}


def _from_project(name: str, source: Source, project: Project) -> set[str]:
    """A module beside the file, or the way that the project's other files import the name."""
    if source.path.with_name(f"{name}.py").is_file() and source.path.stem != name:
        return {f"import {name}"}
    if name in sys.stdlib_module_names:
        return set()
    ways = set()
    for path in [path for path in project.sources if path.suffix == ".py"][:_MOST_FILES_READ]:
        other = name.encode() in (content := path.read_bytes()) and Source.read(path, content)
        for statement in other.tree.body if other else ():
            match statement:
                case ast.Import(names=aliases):
                    named = [ast.Import([a]) for a in aliases if (a.asname or a.name) == name]
                    ways |= set(map(ast.unparse, named))
                case ast.ImportFrom(module=module, names=aliases, level=0):
                    own = [alias for alias in aliases if (alias.asname or alias.name) == name]
                    ways |= {ast.unparse(ast.ImportFrom(module, [a], 0)) for a in own}
    return ways


def _from_library(name: str, uses: list[ast.AST]) -> set[str]:
    fits: dict[int, str] = {}
    if name in sys.stdlib_module_names - _NEVER and (module := _load(name)):
        members = {use.attr if isinstance(use, ast.Attribute) else "" for use in uses}
        packages = {m for m in members if hasattr(module, "__path__") and _is_part(name, m)}
        if len(packages) == 1 and members == packages:
            return {f"import {name}.{packages.pop()}"}
        if all(hasattr(module, member) for member in members):
            return {f"import {name}"}
    for lender in _LENDERS:
        module = _load(lender)
        if module and name in getattr(module, "__all__", dir(module)):
            thing = getattr(module, name)
            called = any(_is_call_of(name, use) for use in uses)
            only_a_hint = lender == "typing" and called and hasattr(thing, "__origin__")
            if not only_a_hint and all(_fits(name, thing, use) for use in uses):
                fits.setdefault(id(thing), f"from {lender} import {name}")
    return set(fits.values())


def _fits(name: str, thing: object, use: ast.AST) -> bool:
    if isinstance(use, ast.Attribute):
        return hasattr(thing, use.attr) and isinstance(thing, type | ModuleType)
    if _is_call_of(name, use):
        return callable(thing)
    decorates = isinstance(use, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    # A bare `count` or `e` is far more likely a variable that was never set.
    return decorates or name[0].isupper()


def _is_call_of(name: str, use: ast.AST) -> bool:
    return isinstance(use, ast.Call) and isinstance(use.func, ast.Name) and use.func.id == name


def _is_part(package: str, member: str) -> bool:
    return bool(member) and member[0] != "_" and _load(f"{package}.{member}") is not None


def _load(name: str) -> ModuleType | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return import_module(name)
    except ImportError:
        return None


def _place(source: Source) -> tuple[int, bool]:
    """The line to insert after, and whether this is the file's first import."""
    body = source.tree.body
    has_docstring = ast.get_docstring(source.tree) is not None
    line, first = ((body[0].end_lineno or 0) if has_docstring else 0), True
    for statement in body[has_docstring:]:
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            break
        line, first = statement.end_lineno or 0, False
    if line:
        # After `import os; work()`, the next line would be too late.
        shared = any(statement.lineno == line and statement.col_offset for statement in body)
        return line - shared, first
    comments = next(n for n, text in enumerate(source.lines) if not text.startswith(b"#"))
    if not source.lines[comments].strip():
        return comments + 1, True
    # These comments belong to the code below them, but for the `#!` and encoding lines.
    header = [text.startswith(b"#!") or b"coding" in text for text in source.lines[:comments]]
    return max((n + 1 for n, is_header in enumerate(header[:2]) if is_header), default=0), True
