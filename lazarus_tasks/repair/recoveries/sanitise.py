"""Bring data into line with its JSON Schema, where the schema leaves no doubt how."""

import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import re2
import yaml

from lazarus_tasks.model.text import decode
from lazarus_tasks.repair.validity import problem_with

# A leading zero or a thousands separator may mean something else.
_NUMBER = re2.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d+)?")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


def sanitise(
    content: bytes, format: str, schema: dict[str, Any] | Path
) -> tuple[bytes, list[str]] | None:
    """The mended content and what was changed. None unless the result fits the schema."""
    if format not in ("json", "yaml"):
        return None
    try:
        rules = _load(schema.read_bytes(), schema.suffix) if isinstance(schema, Path) else schema
        cleaner = _Cleaner(rules)
        data = cleaner.clean(_load(content, format), rules, "$")
    except (ValueError, yaml.YAMLError, RecursionError):
        return None
    mended = dump(data, format)
    return None if problem_with(mended, format, schema) else (mended, cleaner.changes)


def dump(data: Any, format: str) -> bytes:
    if format == "yaml":
        return yaml.safe_dump(data, sort_keys=False, allow_unicode=True).encode()
    text = json.dumps(data, indent=2, ensure_ascii=False, default=str) + "\n"
    return text.encode(errors="backslashreplace")


def _load(content: bytes, format: str) -> Any:
    text = decode(content).removesuffix("\x1a")
    return json.loads(text) if format.endswith("json") else yaml.safe_load(text)


class _Cleaner:
    """It never drops an item of a list, clamps a number or makes up a value."""

    def __init__(self, top: Any) -> None:
        self.top = top
        self.changes: list[str] = []

    def clean(self, value: Any, rules: Any, at: str) -> Any:
        rules = self._resolve(rules)
        for part in rules.get("allOf", ()):
            value = self.clean(value, part, at)
        value = self._respell(self._retype(value, rules, at), rules, at)
        if isinstance(value, list):
            return [self.clean(v, rules.get("items"), f"{at}[{n}]") for n, v in enumerate(value)]
        return self._clean_keys(value, rules, at) if isinstance(value, dict) else value

    def _resolve(self, rules: Any) -> dict[str, Any]:
        if not isinstance(rules, dict):
            return {}
        if not str(rules.get("$ref")).startswith("#"):
            return rules
        target = self.top
        for key in rules["$ref"].split("/")[1:]:
            target = target.get(key, {}) if isinstance(target, dict) else {}
        return self._resolve(target) | {k: v for k, v in rules.items() if k != "$ref"}

    def _retype(self, value: Any, rules: dict[str, Any], at: str) -> Any:
        wanted = rules.get("type", [])
        kinds = [wanted] if isinstance(wanted, str) else wanted
        if not kinds or any(type(value) in _KINDS[kind] for kind in kinds):
            return value
        for kind in kinds:
            with suppress(ValueError):
                converted = _convert(value, kind)
                self.changes.append(f"{at} became {kind}")
                return converted
        if value in (None, "") and "default" in rules:
            self.changes.append(f"{at} took its default")
            return rules["default"]
        return value

    def _respell(self, value: Any, rules: dict[str, Any], at: str) -> Any:
        choices = rules.get("enum", [value])
        if not isinstance(value, str) or value in choices:
            return value
        alike = [choice for choice in choices if str(choice).lower() == value.strip().lower()]
        if len(alike) != 1:
            return value
        self.changes.append(f"{at} was respelt")
        return alike[0]

    def _clean_keys(self, value: dict[Any, Any], rules: dict[str, Any], at: str) -> dict[Any, Any]:
        known, others = rules.get("properties", {}), rules.get("additionalProperties")
        cleaned = {}
        for key, item in value.items():
            if key not in known and others is False and "patternProperties" not in rules:
                self.changes.append(f"{at}.{key} was dropped")
            else:
                cleaned[key] = self.clean(item, known.get(key, others), f"{at}.{key}")
        for key in rules.get("required", ()):
            if key not in cleaned and "default" in (own := self._resolve(known.get(key))):
                self.changes.append(f"{at}.{key} took its default")
                cleaned[key] = own["default"]
        return cleaned


def _convert(value: Any, kind: str) -> Any:
    word = str(value).strip().lower()
    if kind == "string" and type(value) in (int, float):
        return str(value)
    if kind == "boolean" and word in _TRUTH:
        return _TRUTH[word]
    if kind == "null" and word in ("", "null"):
        return None
    if kind == "array" and value not in (None, ""):
        return [value]
    if kind in ("integer", "number") and _NUMBER.fullmatch(word):
        number = json.loads(word)
        if math.isfinite(number) and (kind == "number" or number == int(number)):
            return number if kind == "number" else int(number)
    raise ValueError
