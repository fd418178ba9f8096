import pytest

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair.validity import judge, problem_with

SCHEMA = {"required": ["port"], "properties": {"port": {"type": "integer"}}}
GOOD = {"json": '{"port": %d}\n', "yaml": "port: %d\n", "toml": "port = %d\n"}


def typed(**types):
    rules = {key: {"type": rule} if isinstance(rule, str) else rule for key, rule in types.items()}
    return {"required": list(types), "properties": rules, "additionalProperties": False}


@pytest.mark.parametrize("format", GOOD)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_sound(format, encoding):
    data = (GOOD[format] % 1).replace("\n", "\r\n").encode(encoding)
    assert problem_with(data, format, SCHEMA) is None


@pytest.mark.parametrize(
    ("format", "text", "problem"),
    [
        ("jsonc", '{"u": "a//b,]", /* c */ "port": 1, // d\n}', None),
        ("jsonc", '{"port": 1} /* open', "not valid JSONC"),
        ("json", '{"port": 1,}', "line 1 column 12"),
        ("json", "[" * 100_000, "nested too deeply"),
        ("yaml", "port: 1\nkey: !secret db\n80: 2026-01-05\n---\n", None),
        ("yaml", "port: [", "not valid YAML"),
        ("yaml", "port: 1\n\0\0\0", "NUL"),
        ("yaml", "port: !!int hunter2", "not valid YAML"),
        ("yaml", "[" * 100_000, "not valid YAML"),
        ("yaml", "port: 1\n\tname: a", "not valid YAML"),
        ("yaml", "port: '80'", "expected type integer"),
        ("yaml", "port: hunter2", "at $.port: expected type integer"),
        ("toml", " \n", "is empty"),
        ("toml", "\0\0\0", "not valid TOML"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_wrong_with_a_file(format, text, problem):
    found = problem_with(text.encode(), format, SCHEMA)
    assert found is None if problem is None else problem in found and "hunter2" not in found


def test_a_schema_may_refer_to_its_neighbours_but_nothing_is_fetched(tmp_path):
    (tmp_path / "main.json").write_text('{"$ref": "part.json"}')
    (tmp_path / "part.json").write_text('{"type": "array"}')
    assert "expected type array" in problem_with(b"{}", "json", tmp_path / "main.json")
    with pytest.raises(LazarusError, match="fetches nothing"):
        problem_with(b"{}", "json", {"$ref": (tmp_path / "part.json").as_uri()})


@pytest.mark.parametrize(
    "format, text, schema, disputed",
    [
        ("yaml", "port: 9090\t# note", None, True),
        ("yaml", "test: [curl, http://x/h?full=1]", None, True),
        ("yaml", "a: &db.main {x: 1}\nb: *db.main", None, True),
        ("yaml", "list: [\na\n]", None, True),
        ("yaml", "[a, b]: 1\nop: =", None, False),
        ("yaml", "on: push", typed(on="string"), False),
        ("yaml", "country: NO", typed(country="string"), True),
        ("yaml", "ports: 2222:22", typed(ports="string"), True),
        ("yaml", "rate: 1e-3", typed(rate="number"), True),
        ("yaml", "debug: yes", typed(debug="boolean"), True),
        ("yaml", "debug: yes\ncountry: NO", typed(debug="boolean", country="string"), True),
        ("yaml", "a: yes\nb: NO", typed(a={"anyOf": [{"type": "boolean"}]}, b="string"), True),
        ("yaml", "port: !env PORT", typed(port="integer"), False),
        ("yaml", "a: &a {n: 1}\nb: {<<: *a}", typed(a="object", b=typed(n="integer")), False),
        ("json", '{"price": 19.99}', typed(price={"multipleOf": 0.01}), False),
        ("toml", "a = {\n  b = 1,\n}", None, None),
    ],
)
def test_what_one_reader_accepts_is_not_broken(format, text, schema, disputed):
    verdict = judge(text.encode(), format, schema)
    assert verdict.problem is None
    # Whether tomllib reads TOML 1.1 depends on the version of Python.
    assert disputed is None or (verdict.objection is not None) is disputed


@pytest.mark.parametrize(
    "text, schema",
    [
        ("price: 19.995", typed(price={"multipleOf": 0.01})),
        ("price: .inf", typed(price={"maximum": 5})),
        ("debug: 'yes'", typed(debug="boolean")),
        ("size: 1_000", typed(size={"type": "integer", "maximum": 10})),
        ("a: yes\nb: [1]", typed(a="boolean", b="string")),
        ("a: 1\nextra: !secret x", typed(a="integer")),
    ],
)
def test_what_fits_under_no_reading_is_broken(text, schema):
    assert "does not fit the schema" in problem_with(text.encode(), "yaml", schema)


def test_a_schema_is_read_as_its_author_meant_it(tmp_path):
    (path := tmp_path / "schema.yaml").write_text("required: [on]\nproperties: {on: {enum: [NO]}}")
    assert problem_with(b"on: NO", "yaml", path) is None
    with pytest.raises(LazarusError, match="Put it in quotes"):
        problem_with(b"on: push", "yaml", {"properties": {True: {}}})
