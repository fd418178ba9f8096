import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lazarus_tasks.healers.agent import jsonc

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dictionaries(st.text(max_size=3), values, max_size=4), values, st.sampled_from([None, 2]))
def test_removing_an_added_key_gives_back_the_same_text(data, value, indent):
    text = json.dumps(data, indent=indent)
    added = jsonc.put(text, ["added"], value)
    assert json.loads(added) == jsonc.loads(added) == data | {"added": value}
    assert jsonc.remove(added, ["added"]) == text


@pytest.mark.parametrize(
    "text",
    [
        '{ // why\n  "a": "http://x/*y*/", /* b */\n}',
        "{\r\n\t// only a comment\r\n}",
        '{"a": 1 /* "model": 2 */}',
        '{\n  // first\n  "a": [1, 2,],\n}\n// end',
    ],
)
def test_comments_survive_adding_and_removing(text):
    added = jsonc.put(text, ["model"], "m")
    assert jsonc.loads(added) == jsonc.loads(text) | {"model": "m"}
    assert jsonc.remove(added, ["model"]) == text


@pytest.mark.parametrize(
    "text", ['{"a": 1, "b": 2}', '{"a": 1, // one\n "b": 2}', '{"a": 1, // one\n "b": 2,}']
)
def test_removing_the_last_key_leaves_a_readable_file(text):
    assert jsonc.loads(jsonc.remove(text, ["b"])) == {"a": 1}


@pytest.mark.parametrize(
    "text", ["", '{"a": sk-secret}', '{"a" 1}', "{a: 1}", '{"a": 1} x', '{"a": 1 /*', "[" * 5000]
)
def test_a_mistake_names_its_line_and_quotes_nothing(text):
    with pytest.raises(ValueError, match=r"^line 2: expected [a-z ,}]+$"):
        jsonc.loads("\n" + text)
