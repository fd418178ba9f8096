"""`lazarus init`, `validate` and `check`."""

import pytest

from lazarus_tasks.settings.load import load
from tests.stack import clean_environment
from tests.support import lazarus
from tests.unit.settings.test_configuration import WEB


@pytest.mark.parametrize("flags", [[], ["--full"]])
def test_what_init_writes_is_valid_and_is_never_overwritten_unasked(tmp_path, flags):
    assert lazarus("init", *flags, cwd=tmp_path).returncode == 0
    assert load(tmp_path / "lazarus.yaml").targets == {}
    done = lazarus("validate", cwd=tmp_path, env=clean_environment())
    assert done.returncode == 0 and "warning" not in done.stdout
    assert lazarus("init", cwd=tmp_path).returncode == 1


def test_validate_and_check(tmp_path):
    assert lazarus("validate", "missing.yaml", cwd=tmp_path).returncode == 2
    own = "signatures:\n- {id: OWN, name: n, type: disk_full, patterns: [jam], examples: [ham]}\n"
    (tmp_path / "lazarus.yaml").write_text(own)
    done = lazarus("validate", cwd=tmp_path)
    assert (done.returncode, "lazarus.yaml:2: signature OWN" in done.stderr) == (1, True)
    (tmp_path / "lazarus.yaml").write_text(WEB.replace("systemctl", "no-such-program"))
    assert lazarus("validate", cwd=tmp_path).returncode == 0
    done = lazarus("check", cwd=tmp_path)
    assert done.returncode == 1
    assert "no-such-program is not found" in done.stdout
    assert "No notification channel reaches a person" in done.stdout
