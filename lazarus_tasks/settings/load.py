"""Read lazarus.yaml, lay it over the shipped files, and name the line of each mistake."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.enums import squash
from lazarus_tasks.model.text import decode
from lazarus_tasks.settings.error_types import declared_types
from lazarus_tasks.settings.schema import Settings, place_of
from lazarus_tasks.settings.signatures import NewerSignature, ShippedSignature

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the files inside the package; a checkout has them beside it.
SHIPPED = next(f for f in (_PACKAGE / "config", _PACKAGE.parent / "config") if f.is_dir())
_COMPANIONS = ("safety-rules.yaml", "signatures.yaml")
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
# Text that is copied from a web page has no-break spaces where YAML needs plain ones.
_HARD_SPACES = re.compile(r"^[ \xa0-]+(?:[\w.-]+:\xa0+)?|^[\w.-]+:\xa0+", re.MULTILINE)
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# What each file holds, weakest first.
Texts = dict[str, str]


class ConfigError(LazarusError):
    pass


@dataclass
class _Layer:
    values: dict[str, Any] = field(default_factory=dict)
    places: dict[tuple[str, ...], str] = field(default_factory=dict)


def files_of(config: Path | None) -> list[Path]:
    """The user's files, weakest first."""
    if config is None:
        return []
    beside = (config.with_name(name) for name in _COMPANIONS)
    return [*(path for path in beside if path != config and path.is_file()), config]


def read_texts(config: Path | None) -> Texts:
    return {str(path): _read(path) for path in files_of(config)}


def load(config: Path | None, texts: Texts | None = None, *, signatures: bool = True) -> Settings:
    """With no file, the shipped defaults. `texts` stand in for what the files hold now.

    Without `signatures`, it leaves them out unless a target is repaired as a script, which is all
    that a host needs them for.
    """
    merged = _Layer()
    own = [_parse(text, name) for name, text in (texts or read_texts(config)).items()]
    signatures = signatures or any(map(_has_scripts, own))
    for layer in (*_shipped(signatures), *own):
        merged = _lay(merged, layer)
    if not signatures:
        merged.values["signatures"] = []
    folder = config.absolute().parent if config else Path.cwd()
    context = {"folder": folder, "types": declared_types(merged.values)}
    try:
        settings = Settings.model_validate(merged.values, context=context)
    except ValidationError as error:
        mistakes = [_explain(detail, merged) for detail in error.errors()]
        raise ConfigError("\n".join(dict.fromkeys(mistakes))) from None
    settings._file, settings._places = config and config.absolute(), merged.places
    return settings


def _has_scripts(layer: _Layer) -> bool:
    return re.search("script|decision", repr(layer.values.get("targets")), re.I) is not None


def unset_variables(config: Path | None) -> list[str]:
    """Those that were left as written. The values are searched, so a comment does not count."""
    values = repr([_parse(text, name).values for name, text in read_texts(config).items()])
    return sorted({use[1] for use in _VARIABLE.finditer(values) if use[1] not in os.environ})


@cache
def _shipped_text() -> list[tuple[Path, str]]:
    newer = sorted(SHIPPED.glob("signatures/*.yaml"), reverse=True)
    paths = (*newer, *(SHIPPED / name for name in ("default.yaml", *_COMPANIONS)))
    return [(path, path.read_text(encoding="utf-8")) for path in paths]


def _shipped(signatures: bool) -> Iterator[_Layer]:
    for path, text in _shipped_text():
        if not signatures and "signatures" in (path.stem, path.parent.name):
            continue
        layer = _parse(text, f"config/{path.relative_to(SHIPPED).as_posix()}")
        if written := layer.values.get("signatures"):
            kind = ShippedSignature if path.parent == SHIPPED else NewerSignature
            layer.values["signatures"] = [kind.model_validate(item) for item in written]
        yield layer


def _read(path: Path) -> str:
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise ConfigError(
            f"{path}: cannot be read ({error.strerror}). Check the path, or run `lazarus init`."
        ) from None


def _parse(text: str, name: str) -> _Layer:
    layer = _Layer()
    try:
        # DOS editors end a file with Ctrl-Z.
        loader = _Loader(
            _HARD_SPACES.sub(lambda run: run[0].replace("\xa0", " "), text.removesuffix("\x1a"))
        )
        node = loader.get_single_node()
        if node is None and text.strip() and name.endswith(_COMPANIONS):
            return layer
        if node is None:
            raise ConfigError(
                f"{name}:1: is empty, as a failed save would leave it. Restore it, or write "
                "`{}` in it if you want only the defaults."
            )
        _note_places(node, (), name, layer.places)
        values = _expand(_keeping_port(loader.construct_document(node)))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        tabbed = "\t" in "".join(text.splitlines()[line : line + 1])
        hint = "Indent with spaces, not tabs." if tabbed else "Check the indentation and quotes."
        raise ConfigError(f"{name}:{line + 1}: not valid YAML: {error.problem}. {hint}") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise ConfigError(f"{name}: not valid YAML: {error}. Save it as plain text.") from None
    except (AttributeError, LookupError):
        # PyYAML does not check a value against its explicit tag.
        raise ConfigError(f"{name}: a value does not fit its `!!` tag. Remove the tag.") from None
    if not isinstance(values, dict):
        raise ConfigError(f"{name}:1: must hold keys such as `targets:`; see `lazarus init`.")
    wrapped = values.pop("lazarus", None) or {}
    if not isinstance(wrapped, dict):
        raise ConfigError(f"{layer.places['lazarus',]}: lazarus: must hold keys, or be left out.")
    layer.values = _merge(wrapped, values)
    layer.places = {
        path[1:] if path[:1] == ("lazarus",) else path: place
        for path, place in layer.places.items()
    }
    return layer


def _note_places(
    node: yaml.Node, path: tuple[str, ...], name: str, places: dict[tuple[str, ...], str]
) -> None:
    if len(places) > 1_000_000:
        raise ValueError("its aliases expand without end")
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            places[*path, str(index)] = f"{name}:{item.start_mark.line + 1}"
            _note_places(item, (*path, str(index)), name, places)
    elif isinstance(node, yaml.MappingNode):
        written: dict[str, str] = {}
        for key, item in node.value:
            word, place = str(key.value), f"{name}:{key.start_mark.line + 1}"
            if word in written:
                raise ConfigError(f"{place}: {word} already stands at {written[word]}; keep one.")
            written[word] = places[*path, squash(word)] = place
            _note_places(item, (*path, squash(word)), name, places)


def _keeping_port(values: Any) -> Any:
    """Started services do not inherit PORT, but a declaration that uses it says it is theirs."""
    targets = values.get("targets") if isinstance(values, dict) else None
    for target in targets.values() if isinstance(targets, dict) and "PORT" in os.environ else ():
        if isinstance(target, dict) and re.search(r"\$\{PORT[:}]", repr(target)):
            env = target.get("env") or {}
            target["env"] = {"PORT": "${PORT}"} | env if isinstance(env, dict) else env
    return values


def _expand(value: Any) -> Any:
    """An unset variable with no default stays as written."""
    if isinstance(value, str):
        return _VARIABLE.sub(_variable, value) if "${" in value else value
    if isinstance(value, list):
        return [_expand(item) for item in value]
    if isinstance(value, dict):
        return {key: _expand(item) for key, item in value.items()}
    return value


def _variable(use: re.Match[str]) -> str:
    name, default = use.groups()
    return os.environ.get(name, use[0]) if default is None else os.environ.get(name) or default


def _merge(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    merged, spelling = dict(below), {squash(str(key)): key for key in below}
    for written, value in above.items():
        key = spelling.get(squash(str(written)), written)
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merge(merged[key], value)
        elif value is not None or key not in merged:
            merged[key] = value
    return merged


def _lay(below: _Layer, above: _Layer) -> _Layer:
    """Mappings merge and lists replace, but signatures add up: the upper layer's come first."""
    mappings = {path[:-1] for path in above.places if path and not path[-1].isdecimal()}
    overwritten = above.places.keys() - mappings
    still_valid = {
        path: place
        for path, place in below.places.items()
        if not any(path[:length] in overwritten for length in range(1, len(path)))
    }
    result = _Layer(_merge(below.values, above.values), still_valid | above.places)
    old, new = below.values.get("signatures"), above.values.get("signatures")
    if isinstance(old, list) and isinstance(new, list):
        replaced = [item.get("id") for item in new if isinstance(item, dict)]
        kept = [i for i, item in enumerate(old) if _id_of(item) not in replaced]
        result.values["signatures"] = [*new, *(old[i] for i in kept)]
        for position, index in enumerate(kept, len(new)):
            result.places["signatures", str(position)] = below.places["signatures", str(index)]
    return result


def _id_of(signature: object) -> object:
    return signature.get("id") if isinstance(signature, dict) else getattr(signature, "id", None)


def _explain(detail: ErrorDetails, layer: _Layer) -> str:
    keys = (*detail["loc"], *detail.get("ctx", {}).get("at", ()))
    keys = tuple(key for key in keys if key != "[key]")
    problem = {
        "missing": "is required; add it",
        "model_type": "must hold keys and values",
        "dict_type": "must hold keys and values",
        "list_type": "must be a list, such as [one, two]",
    }.get(detail["type"], detail["msg"].removeprefix("Value error, ").removeprefix("Input "))
    return f"{place_of(layer.places, keys)}: {'.'.join(map(str, keys))}: {problem}"
