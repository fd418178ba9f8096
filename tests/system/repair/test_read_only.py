"""The systemd and Compose recipes keep the configuration where Lazarus cannot write."""

import os
import subprocess

import pytest

from tests.support import LAZARUS, write_config

# Without this capability, root too must obey a folder's mode.
OBEYING = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


@pytest.fixture
def lazarus(tmp_path):
    (etc := tmp_path / "etc").mkdir()
    (app := tmp_path / "app").mkdir()
    (app / "job.py").write_text("import json; print(json.load(open('settings.json')))")
    (app / "settings.json").write_text("{ broken")
    (app / "settings.json.bak").write_text('{"port": 80}')
    script = {"name": "job", "path": str(app / "job.py"), "workingDir": str(app)}
    script |= {"idempotent": True, "files": [{"path": str(app / "settings.json")}]}
    config = write_config(etc, {"scripts": [script]})
    etc.chmod(0o555)

    def lazarus(*args, **env):
        env = {"PATH": os.defpath, "HOME": str(tmp_path), "LAZARUS_CONFIG": str(config), **env}
        command = [*OBEYING, *LAZARUS, *map(str, args)]
        return subprocess.run(command, env=env, cwd=app, capture_output=True, text=True)

    yield lazarus
    etc.chmod(0o755)


def test_a_repair_keeps_its_records_in_the_data_directory(tmp_path, lazarus):
    done = lazarus("run", "job", LAZARUS_DATA_DIR=str(tmp_path / "var"))
    assert done.returncode == 0, done.stdout + done.stderr
    [kept] = (tmp_path / "var" / ".lazarus-history" / "kept").iterdir()
    assert kept.read_text() == "{ broken"


def test_check_says_when_there_is_no_place_for_them(tmp_path, lazarus):
    assert "No script can be repaired" in lazarus("check").stdout
    said = lazarus("check", "--data-dir", tmp_path / "var").stdout
    assert "Script job can run" in said and "No script can be repaired" not in said
