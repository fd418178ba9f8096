import shlex
import subprocess

import pytest

from tests.unit.docs.test_manual import blocks


@pytest.mark.parametrize("text", blocks("sh"))
def test_each_shell_example_parses(text):
    assert shlex.split(text, comments=True)
    assert subprocess.run(["sh", "-n"], input=text, text=True).returncode == 0
