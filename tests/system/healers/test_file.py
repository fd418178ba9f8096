import os
from pathlib import Path

import pytest

from lazarus_tasks.healers import Fault
from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.repair.files import Access, replace_keeping
from tests.support import tool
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


def test_a_folder_is_not_replaced(tmp_path):
    with pytest.raises(LazarusError, match="not a regular file"):
        replace_keeping(tmp_path, b"", tmp_path / "kept")


@pytest.mark.parametrize(
    "name, edit, said",
    [
        ("app.yaml", "port: 9090\t# note\n", "to PyYAML"),
        ("app.json", '{"port": 9090} // note', "has comments"),
    ],
)
def test_a_file_that_readers_disagree_on_is_left_to_a_person(tmp_path, name, edit, said):
    (path := tmp_path / name).write_text('{"port": 1}')
    it = file(tmp_path, name)
    it.healer.tend(it.state_dir)
    path.write_text(edit)
    tried = it.attempt("CONFIG_REPAIR", "config_error", {"now": utcnow()})
    assert (tried.outcome, tried.final, path.read_text()) == ("failed", True, edit)
    assert said in tried.said


def test_an_empty_yaml_file_is_valid_and_is_never_replaced(tmp_path):
    (path := tmp_path / "app.yaml").write_text("port: 1")
    it = Patient(tmp_path, kind="file", path="app.yaml")
    it.healer.tend(it.state_dir)
    path.write_text("")
    tried = it.attempt("CONFIG_REPAIR", "config_error", {"now": utcnow()})
    assert (it.well(), tried.outcome, path.read_text()) == (True, "failed", "")


def test_a_disputed_file_is_well_until_its_owner_complains_of_it(tmp_path):
    (tmp_path / "app.yaml").write_text("port: 9090\t# note\n")
    it = file(tmp_path, "app.yaml")
    # This report is older than the file.
    assert it.well() and repair(it).outcome == "not_needed"


def test_a_file_that_broke_after_it_was_found_healthy_is_not_saved(tmp_path):
    (path := tmp_path / "app.conf").write_text("good")
    it = Patient(tmp_path, kind="file", path="app.conf", validator=["grep", "good", "app.conf"])
    for text in ("good", "bad"):
        path.write_text(text)
        it.healer.tend(it.state_dir)
    assert repair(it).outcome == "verified" and path.read_text() == "good"


@pytest.mark.parametrize(
    "validator", [["absent-program"], ["sh", "-c", "absent-program"], ["sleep", "60"]]
)
def test_a_validator_that_gives_no_verdict_condemns_nothing(tmp_path, validator):
    (tmp_path / "app.conf").write_text("new")
    (tmp_path / "app.conf.bak").write_text("old")
    it = Patient(tmp_path, kind="file", path="app.conf", validator=validator, timeout="200ms")
    assert it.health().fault is Fault.CANNOT_TELL
    assert "left alone" in repair(it).said and (tmp_path / "app.conf").read_text() == "new"


def test_a_validator_overrules_our_readers(tmp_path):
    (tmp_path / "app.yaml").write_text("{% if x %}\nport: {{ port }}\n{% endif %}")
    assert Patient(tmp_path, kind="file", path="app.yaml", validator=["true"]).well()


NGINX = "pid nginx.pid;\nevents { worker_connections %d; }\n"


@pytest.fixture
def nginx(tmp_path):
    command = [tool("nginx"), "-p", str(tmp_path), "-e", "stderr", "-c", "nginx.conf"]
    declared = {"validator": [*command, "-t"], "reload": [*command, "-s", "reload"]}
    (tmp_path / "nginx.conf").write_text(NGINX % 64)
    it = Patient(tmp_path, kind="file", path="nginx.conf", **declared)
    it.healer.tend(it.state_dir)
    return it


def test_nginx_judges_its_own_file_and_gets_it_back_even_while_stopped(tmp_path, nginx):
    (path := tmp_path / "nginx.conf").write_text(NGINX % 128)
    assert nginx.well()
    nginx.healer.tend(nginx.state_dir)
    path.write_text(NGINX.replace(";", "") % 256)
    assert "[emerg]" in nginx.health().evidence
    tried = repair(nginx)
    assert (tried.outcome, path.read_text()) == ("verified", NGINX % 128)
    assert "it was not reloaded" in tried.said and "-t` accepts" in tried.said


def test_each_version_is_tried_and_the_edit_stays_if_none_passes(tmp_path, nginx):
    path, part = tmp_path / "nginx.conf", tmp_path / "part.conf"
    part.touch()
    path.write_text(NGINX % 1024 + "include part.conf;\n")
    nginx.healer.tend(nginx.state_dir)
    part.write_text("nonsense;")
    path.write_text(edit := NGINX % 2048 + "include part.conf;\n")
    assert "with its last good copy, " in repair(nginx).said and path.read_text() == edit
    Path(f"{path}.bak").write_text(NGINX % 512)
    tried = repair(nginx)
    assert (tried.outcome, path.read_text()) == ("verified", NGINX % 512)
    assert Path(tried.said.partition("kept as ")[2].partition(";")[0]).read_text() == edit
