"""Parse a file as each of its format's common readers would."""

import json
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import tomli
import yaml

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.text import decode
from lazarus_tasks.repair.validity import yaml_versions

FORMATS = {".json": "json", ".jsonc": "jsonc", ".yaml": "yaml", ".yml": "yaml", ".toml": "toml"}

# No alternative can fail once it has begun, which keeps the scan linear.
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*+|/\*.*?(?:\*/|\Z))", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])", re.DOTALL)


@dataclass(frozen=True)
class Parsed:
    reader: str
    documents: list[Any] = field(default_factory=list)
    refusal: str | None = None


def read(data: bytes, format: str) -> list[Parsed]:
    """The newest version of the format comes first."""
    format = "yaml" if format == "yml" else format
    if format not in _READERS:
        raise LazarusError(f"{format!r} is not a known format; use json, jsonc, yaml or toml.")
    text = decode(data).removesuffix("\x1a")
    return [_read(name, parse, text, format) for name, parse in _READERS[format].items()]


def has_comments(data: bytes) -> bool:
    return any(found[1] for found in _COMMENT.finditer(decode(data)))


def _read(reader: str, parse: Callable[[str], list[Any]], text: str, format: str) -> Parsed:
    # Empty YAML and TOML parse, but that is what a write to a full disk leaves behind.
    if not text.strip():
        return Parsed(reader, refusal="is empty")
    try:
        return Parsed(reader, [item for item in parse(text) if item is not None] or [None])
    except RecursionError:
        reason = "it is nested too deeply"
    except (ValueError, yaml.YAMLError) as error:
        reason = str(error).partition("\n")[0].removeprefix("YAML parse error: ")
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            reason = f"{error.problem} (line {error.problem_mark.line + 1})"
    return Parsed(reader, refusal=f"is not valid {format.upper()}: {reason}")


def _jsonc(text: str) -> list[Any]:
    return [json.loads(_LAST_COMMA.sub(_blank, _COMMENT.sub(_blank, text)))]


def _blank(found: re.Match[str]) -> str:
    """Spaces of the same shape, so that an error still names the right line and column."""
    extra = found[1]
    if extra is None or (extra.startswith("/*") and not extra[2:].endswith("*/")):
        return found[0]
    return re.sub(r"[^\n]", " ", extra)


_READERS: dict[str, dict[str, Callable[[str], list[Any]]]] = {
    "json": {"a JSON reader": lambda text: [json.loads(text)]},
    "jsonc": {"a JSONC reader": _jsonc},
    "yaml": {
        "a YAML 1.2 reader": yaml_versions.as_1_2,
        "libyaml (YAML 1.1)": yaml_versions.as_libyaml,
        "PyYAML (YAML 1.1)": yaml_versions.as_pyyaml,
    },
    "toml": {
        "a TOML 1.1 reader": lambda text: [tomli.loads(text)],
        "Python's tomllib": lambda text: [tomllib.loads(text)],
    },
}
