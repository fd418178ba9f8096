"""Whether a data file parses, and fits its schema."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

import yaml

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.text import decode

FORMATS = {".json": "json", ".jsonc": "jsonc", ".yaml": "yaml", ".yml": "yaml", ".toml": "toml"}

# No alternative can fail once it has begun, which keeps the scan linear.
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*+|/\*.*?(?:\*/|\Z))", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])", re.DOTALL)


def problem_with(data: bytes, format: str, schema: dict[str, Any] | Path | None) -> str | None:
    """Why this is no good `json`, `jsonc`, `yaml` or `toml`, as words to follow the file's name.

    The answer quotes no values, which may be secrets. A schema that cannot be used says nothing
    about the data, so that raises LazarusError.
    """
    try:
        documents = _parse(data, format)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        return _why_unreadable(error, format)
    return None if schema is None else _misfit(documents, schema)


class _Empty(ValueError):
    pass


class _AnyTags(yaml.SafeLoader):
    """Tags such as `!secret` are the application's business, and dates stay text for schemas."""

    def construct_untagged(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node, deep=True)
        if isinstance(node, yaml.SequenceNode):
            return self.construct_sequence(node, deep=True)
        return node.value


_AnyTags.add_multi_constructor("", lambda loader, _, node: loader.construct_untagged(node))
_AnyTags.add_constructor("tag:yaml.org,2002:timestamp", _AnyTags.construct_untagged)


def _parse(data: bytes, format: str) -> list[Any]:
    text = decode(data).removesuffix("\x1a")
    if format not in {*FORMATS.values(), "yml"}:
        raise LazarusError(f"{format!r} is not a known format; use json, jsonc, yaml or toml.")
    # Empty YAML and TOML parse, but that is what a write to a full disk leaves behind.
    if not text.strip():
        raise _Empty
    if format == "toml":
        return [tomllib.loads(text)]
    if format == "jsonc":
        text = _LAST_COMMA.sub(_blank, _COMMENT.sub(_blank, text))
    if format in ("json", "jsonc"):
        return [json.loads(text)]
    return [item for item in yaml.load_all(text, _AnyTags) if item is not None] or [None]


def _blank(found: re.Match[str]) -> str:
    """Spaces of the same shape, so that an error still names the right line and column."""
    extra = found[1]
    if extra is None or (extra.startswith("/*") and not extra[2:].endswith("*/")):
        return found[0]
    return re.sub(r"[^\n]", " ", extra)


def _why_unreadable(error: Exception, format: str) -> str:
    if isinstance(error, _Empty):
        return "is empty"
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        reason = f"{error.problem} (line {error.problem_mark.line + 1})"
    elif isinstance(error, RecursionError):
        reason = "it is nested too deeply"
    else:
        reason = str(error).partition("\n")[0]
    return f"is not valid {format.upper()}: {reason}"


def _read_schema(path: Path) -> Any:
    try:
        yaml_file = FORMATS.get(path.suffix.lower()) == "yaml"
        return _parse(path.read_bytes(), "yaml" if yaml_file else "jsonc")[0]
    except (OSError, ValueError, yaml.YAMLError) as error:
        reason = error.strerror if isinstance(error, OSError) else _why_unreadable(error, "json")
        raise LazarusError(f"The schema {path} cannot be read ({reason}). Correct it.") from None


def _misfit(documents: list[Any], schema: dict[str, Any] | Path) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    def beside_schema(reference: str) -> Resource[Any]:
        if ":" in reference or not isinstance(schema, Path):
            raise LookupError(reference)
        return Resource.from_contents(_read_schema(schema.parent / reference), DRAFT202012)

    rules = _read_schema(schema) if isinstance(schema, Path) else schema
    try:
        kind = validator_for(rules if isinstance(rules, dict) else {}, Draft202012Validator)
        kind.check_schema(rules)
        validator = kind(rules, registry=Registry(retrieve=beside_schema))  # type: ignore[call-arg]
        error = best_match(e for item in documents for e in validator.iter_errors(_as_json(item)))
    except SchemaError as wrong:
        raise LazarusError(f"The schema is not valid ({wrong.message}). Correct it.") from None
    except Unresolvable as missing:
        raise LazarusError(
            f"The schema refers to {missing.ref}, which is not at hand. Lazarus fetches nothing: "
            "save it beside the schema file and refer to it by its file name."
        ) from None
    except RecursionError:
        return "is nested too deeply to be checked against the schema"
    if error is None:
        return None
    names_keys = error.validator in ("required", "additionalProperties")
    rule = error.message if names_keys else f"expected {error.validator} {error.validator_value}"
    return f"does not fit the schema at {error.json_path}: {rule[:200]}"


def _as_json(value: Any) -> Any:
    """YAML has keys that are not text, and TOML has dates."""
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    return value.isoformat() if hasattr(value, "isoformat") else value
