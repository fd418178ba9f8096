"""What the code says about one configuration key: its type, its default and its meaning."""

import ast
import inspect
import json
import textwrap
from datetime import timedelta
from enum import Enum
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import yaml

from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.settings import base, policy, target
from lazarus_tasks.settings.limits import Amount
from tests.unit.docs.reference.markdown import code, one_line

_ALIASES = {
    "duration (ms)": base.Millis,
    "duration (minutes)": base.Minutes,
    "command": base.Argv,
    "pattern": base.Pattern,
    "URL": base.Url,
    "host:port": base.HostPort,
    "action": policy.ActionName,
    "cron schedule": target.Cron,
    "time zone": target.TimeZone,
}
_PLAIN = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    timedelta: "duration",
    Path: "path",
    Amount: "amount",
    ErrorType: "error type",
    Any: "any",
}


def fields_of(section):
    section.model_rebuild()
    return section.model_fields


def meaning(section, name):
    """The docstring below the field, in this class or the nearest one that it extends."""
    classes = (each for each in section.__mro__ if issubclass(each, base.Section))
    return next((text for each in classes if (text := _docstrings(each).get(name))), "")


@cache
def _docstrings(section):
    [definition] = ast.parse(textwrap.dedent(inspect.getsource(section))).body
    return {
        field.target.id: one_line(below.value.value)
        for field, below in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def is_section(annotation):
    return isinstance(annotation, type) and issubclass(annotation, base.Section)


def nested(annotation, path=""):
    """The section inside a type, if there is one, and the keys that lead to it."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is dict:
        name = "TYPE" if type_name(arguments[0]) == "error type" else "NAME"
        return nested(arguments[1], f"{path}.{name}")
    if arguments:
        return nested(arguments[0], path + "[]" * (origin is list))
    return (annotation, path) if is_section(annotation) else (None, path)


def type_name(annotation, metadata=()):
    for name, alias in _ALIASES.items():
        if any(each is alias.__metadata__[0] for each in metadata):
            return name
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return type_name(arguments[0], arguments[1:])
    if origin in (Union, UnionType):
        return " or ".join(type_name(each) for each in arguments if each is not NoneType)
    if origin is Literal:
        return code(arguments)
    if origin in (list, tuple, frozenset):
        item = type_name(arguments[0])
        return f"list of {item}" + "s" * item[-1].isalpha()
    if origin is dict or is_section(annotation):
        return "mapping"
    if annotation not in _PLAIN and issubclass(annotation, Enum):
        return code(annotation)
    return _PLAIN[annotation]


def default(field, shipped):
    """`shipped` is the value in config/default.yaml, which wins over the field's own."""
    if shipped is None and field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True) if shipped is None else shipped
    if value in (None, "", [], {}) or isinstance(value, base.Section):
        return ""
    return f"`{_written(value)}`"


def _written(value):
    if isinstance(value, timedelta):
        seconds = int(value.total_seconds())
        units = (("d", 86_400), ("h", 3600), ("m", 60))
        whole = (f"{seconds // n}{unit}" for unit, n in units if seconds and not seconds % n)
        return next(whole, f"{value.total_seconds():g}s")
    if isinstance(value, str | Path):
        return json.dumps(value) if "\n" in str(value) else str(value)
    plain = list(value) if isinstance(value, tuple) else value
    return yaml.safe_dump(plain, default_flow_style=True).removesuffix("...\n").strip()
