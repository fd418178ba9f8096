"""YAML 1.1 and 1.2 differ in what they parse, and in what `NO`, `2222:22` and `1e-3` mean."""

from typing import Any

import yaml
import yaml12

_FAST = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CORE = "tag:yaml.org,2002:"
# libyaml's composer recurses on the C stack, so far deeper nesting would end the process.
_DEEPEST = 1000


class Tagged(str):
    """A value such as `!secret db`. Only the application knows what it stands for."""


def as_1_2(text: str) -> list[Any]:
    # This parser takes a NUL for the end, and a crash can leave a file padded with them.
    if "\0" in text:
        raise ValueError("it holds NUL characters")
    return [_merged(document) for document in yaml12.parse_yaml(text, multi=True)]


def as_libyaml(text: str) -> list[Any]:
    depth = 0
    for event in yaml.parse(text, _FAST):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEEPEST:
            raise RecursionError
    return [_value(node, {}) for node in yaml.compose_all(text, _FAST)]


def as_pyyaml(text: str) -> list[Any]:
    return [_value(node, {}) for node in yaml.compose_all(text, yaml.SafeLoader)]


def _merged(value: Any) -> Any:
    """Merge keys are not in YAML 1.2, but its readers have them."""
    if isinstance(value, yaml12.Yaml):
        return Tagged(value.tag)
    if isinstance(value, list):
        return [_merged(item) for item in value]
    if not isinstance(value, dict):
        return value
    return _with_bases({_key(key): _merged(item) for key, item in value.items()})


def _key(key: Any) -> str:
    return str(key).lower() if isinstance(key, bool) else "null" if key is None else str(key)


def _with_bases(own: dict[str, Any]) -> dict[str, Any]:
    bases = own.get("<<")
    bases = bases if isinstance(bases, list) else [bases]
    if not all(isinstance(base, dict) for base in bases):
        return own
    del own["<<"]
    return {key: item for base in (*reversed(bases), own) for key, item in base.items()}


def _value(node: yaml.Node, seen: dict[int, Any]) -> Any:
    """Keys and dates stay text, as a schema has them. An alias is worked out once."""
    if id(node) not in seen:
        seen[id(node)] = Tagged(node.tag)
        if node.tag == f"{_CORE}map" and isinstance(node, yaml.MappingNode):
            pairs = {str(key.value): _value(item, seen) for key, item in node.value}
            seen[id(node)] = _with_bases(pairs)
        elif node.tag == f"{_CORE}seq" and isinstance(node, yaml.SequenceNode):
            seen[id(node)] = [_value(item, seen) for item in node.value]
        elif node.tag.startswith(_CORE) and isinstance(node, yaml.ScalarNode):
            seen[id(node)] = _scalar(node)
    return seen[id(node)]


def _scalar(node: yaml.ScalarNode) -> Any:
    if node.tag.removeprefix(_CORE) not in ("null", "bool", "int", "float"):
        return node.value
    try:
        return yaml.constructor.SafeConstructor().construct_document(node)
    except (ValueError, LookupError):
        raise ValueError(
            f"a value does not fit its tag (line {node.start_mark.line + 1})"
        ) from None
