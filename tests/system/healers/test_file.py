import os
from pathlib import Path

import pytest

from lazarus_tasks.healers import Fault
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair.files import Access, replace_keeping
from lazarus_tasks.repair.validity import problem_with
from tests.system.healers.support import Patient

SCHEMA = {"required": ["port"], "properties": {"port": {"type": "integer"}}}
GOOD = {"json": '{"port": %d}\n', "yaml": "port: %d\n", "toml": "port = %d\n"}


def file(folder, path="app.json", **keys):
    return Patient(folder, kind="file", path=path, schema=SCHEMA, readyWithin="50ms", **keys)


def repair(it):
    return it.attempt("CONFIG_REPAIR", "config_error")


@pytest.mark.parametrize("format", GOOD)
def test_the_last_good_copy_then_the_backup_then_the_template(tmp_path, format):
    path, good = tmp_path / f"app.{format}", GOOD[format]
    it = file(tmp_path, path.name, template="template")
    (tmp_path / "template").write_text(good % 3)
    for port in (3, 2, 1):
        if port == 2:
            Path(f"{path}.bak").write_text(good % 2)
        if port == 1:
            path.write_text(good % 1)
            it.healer.tend(it.state_dir)
        path.write_text("{ port")
        it.healer.tend(it.state_dir)
        assert repair(it).outcome == "verified"
        assert path.read_text() == good % port
    assert repair(it).outcome == "not_needed"
    assert [kept.read_text() for kept in (it.state_dir / "kept").iterdir()] == ["{ port"] * 3


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("")])
def test_owner_mode_and_symlink_survive(tmp_path, damage):
    real, link = tmp_path / "real.json", tmp_path / "app.json"
    real.write_text(GOOD["json"] % 1)
    real.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(real, 12345, 54321)
    link.symlink_to(real)
    it, access = file(tmp_path), Access.of(real)
    it.healer.tend(it.state_dir)
    damage(real)
    tried = repair(it)
    assert tried.outcome == "verified" and link.is_symlink() and Access.of(real) == access
    repaired = it.healer.digest(tried.job)
    it.healer.rollback(tried.job)
    assert link.is_symlink() and not it.well() and it.healer.digest(tried.job) != repaired


def test_with_no_good_version_the_file_is_left_alone(tmp_path):
    (tmp_path / "app.json").write_text("{")
    (tmp_path / "app.json.bak").write_text('{"port": "eighty"}')
    it = file(tmp_path, template="absent.json")
    tried = repair(it)
    assert tried.final and "app.json.bak does not fit the schema at $.port" in tried.said
    assert (tmp_path / "app.json").read_text() == "{"
    assert "absent.json is missing" in it.healer.problems()[-1]


def test_a_file_that_parses_but_fails_the_probe_is_repaired_and_reloaded(tmp_path):
    path, probe = tmp_path / "app.json", {"command": ["grep", "-q", "80", "loaded"]}
    it = file(tmp_path, probe=probe, reload=["cp", "app.json", "loaded"])
    path.write_text(GOOD["json"] % 80)
    it.healer.tend(it.state_dir)
    path.write_text(GOOD["json"] % 1)
    assert repair(it).outcome == "verified"
    (tmp_path / "loaded").unlink()
    assert "the fault lies elsewhere" in repair(it).said


def test_a_repair_that_does_not_help_is_undone(tmp_path):
    (tmp_path / "app.json").write_text("{")
    (tmp_path / "app.json.bak").write_text(GOOD["json"] % 1)
    assert repair(file(tmp_path, probe={"command": ["false"]})).outcome == "failed"
    assert (tmp_path / "app.json").read_text() == "{"


def test_a_broken_schema_does_not_condemn_the_file(tmp_path):
    (tmp_path / "app.json").write_text("{}")
    (tmp_path / "app.json.bak").write_text("[]")
    it = Patient(tmp_path, kind="file", path="app.json", schema="absent.json")
    assert it.health().fault is Fault.CANNOT_TELL
    assert repair(it).outcome == "failed" and (tmp_path / "app.json").read_text() == "{}"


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


def test_a_folder_is_not_replaced(tmp_path):
    with pytest.raises(LazarusError, match="not a regular file"):
        replace_keeping(tmp_path, b"", tmp_path / "kept")
