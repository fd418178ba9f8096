"""Check parsed documents against a JSON Schema, as the file means them."""

from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair.validity import readers
from lazarus_tasks.repair.validity.yaml_versions import Tagged

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator


def misfit(
    documents: list[Any], schema: dict[str, Any] | Path, read_otherwise: list[Any] | None = None
) -> str | None:
    """A value that does not fit gets a second chance as it stands in `read_otherwise`."""
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    validator = _validator(schema)
    try:
        error = best_match(
            error
            for index, document in enumerate(documents)
            for error in validator.iter_errors(_as_json(document))
            if not _excused(error, validator, _at(read_otherwise, [index]))
        )
    except Unresolvable as missing:
        raise LazarusError(
            f"The schema refers to {missing.ref}, which is not at hand. Lazarus fetches nothing: "
            "save it beside the schema file and refer to it by its file name."
        ) from None
    except RecursionError:
        raise LazarusError("The file is nested too deeply to check against its schema.") from None
    if error is None:
        return None
    names_keys = error.validator in ("required", "additionalProperties")
    rule = error.message if names_keys else f"expected {error.validator} {error.validator_value}"
    return f"does not fit the schema at {error.json_path}: {rule[:200]}"


def _validator(schema: dict[str, Any] | Path) -> "Validator":
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry, Resource
    from referencing.jsonschema import DRAFT202012

    def beside_schema(reference: str) -> Resource[Any]:
        if ":" in reference or not isinstance(schema, Path):
            raise LookupError(reference)
        return Resource.from_contents(_read_schema(schema.parent / reference), DRAFT202012)

    rules = _read_schema(schema) if isinstance(schema, Path) else _with_text_keys(schema)
    kind = validator_for(rules if isinstance(rules, dict) else {}, Draft202012Validator)
    try:
        kind.check_schema(rules)
    except SchemaError as wrong:
        raise LazarusError(f"The schema is not valid ({wrong.message}). Correct it.") from None
    return kind(rules, registry=Registry(retrieve=beside_schema))  # type: ignore[call-arg]


def _read_schema(path: Path) -> Any:
    format = "yaml" if readers.FORMATS.get(path.suffix.lower()) == "yaml" else "jsonc"
    try:
        readings = readers.read(path.read_bytes(), format)
    except OSError as error:
        reason = error.strerror
    else:
        if parsed := [reading for reading in readings if reading.refusal is None]:
            return parsed[0].documents[0]
        reason = readings[0].refusal
    raise LazarusError(f"The schema {path} cannot be read ({reason}). Correct it.")


def _with_text_keys(rules: Any) -> Any:
    """An inline schema was read as YAML 1.1, where a bare `on` is true and `80` is a number."""
    if isinstance(rules, list):
        return [_with_text_keys(item) for item in rules]
    if not isinstance(rules, dict):
        return rules
    if any(isinstance(key, bool) for key in rules):
        raise LazarusError(
            "The schema has a bare key such as on, off, yes or no. Put it in quotes."
        )
    return {str(key): _with_text_keys(item) for key, item in rules.items()}


def _excused(error: "ValidationError", validator: "Validator", other_document: Any) -> bool:
    value: Any = error.instance
    if isinstance(value, Tagged):
        return error.validator is not None
    if error.validator == "multipleOf":
        # In binary, 19.99 is no multiple of 0.01.
        return abs(value) < float("inf") and not _exact(value) % _exact(error.validator_value)
    if error.context:
        branches: dict[str | int, list[bool]] = {}
        for cause in error.context:
            excused = _excused(cause, validator, other_document)
            branches.setdefault(cause.relative_schema_path[0], []).append(excused)
        return any(map(all, branches.values()))
    other = _at(other_document, list(error.absolute_path))
    if other is None or isinstance(other, dict | list) or not isinstance(error.schema, dict):
        return False
    # A reference beside these rules has its own errors.
    rules = {key: rule for key, rule in error.schema.items() if key != "$ref"}
    return validator.evolve(schema=rules).is_valid(other)


def _exact(number: Any) -> Fraction:
    return Fraction(str(number))


def _at(value: Any, path: list[Any]) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _as_json(value: Any) -> Any:
    """TOML has dates."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    return value.isoformat() if hasattr(value, "isoformat") else value
