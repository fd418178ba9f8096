import json

import pytest

from lazarus_tasks.repair.recoveries.sanitise import sanitise


@pytest.mark.parametrize(
    "given, rules, expected",
    [
        ("7", {"type": "integer"}, 7),
        ("7.5", {"type": "integer"}, None),
        ("007", {"type": "integer"}, None),
        ("1,000", {"type": "number"}, None),
        (True, {"type": "integer"}, None),
        (7, {"type": "string"}, "7"),
        ("No", {"type": "boolean"}, False),
        (" High", {"enum": ["low", "high"]}, "high"),
        ("3", {"type": "array", "items": {"type": "integer"}}, [3]),
        (["1", "x"], {"type": "array", "items": {"type": "integer"}}, None),
        (11, {"maximum": 10}, None),
        ("lots", {"type": "integer", "default": 0}, None),
        ({"a": 1, "b": 2}, {"properties": {"a": {}}, "additionalProperties": False}, {"a": 1}),
        ({}, {"required": ["a"], "properties": {"a": {"default": 1}}}, {"a": 1}),
        ({}, {"required": ["a"]}, None),
        (["1"], {"items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "number"}}}, [1]),
    ],
)
def test_sanitising_never_guesses(given, rules, expected):
    result = sanitise(json.dumps(given).encode("utf-8-sig"), "json", rules)
    assert (result and json.loads(result[0])) == expected
