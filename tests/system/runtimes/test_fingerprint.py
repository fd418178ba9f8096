import os
import subprocess
import sys

from tests.support import ROOT
from tests.unit.recognition.test_fingerprint import snapshot


def test_recipe_v1_never_changes_and_is_the_same_in_every_process():
    """If this fails, open incidents would split: add a recipe, and leave v1.txt as it is."""
    script = f"from {snapshot.__module__} import snapshot; print(*snapshot(), sep='\\n')"
    elsewhere = subprocess.check_output(
        [sys.executable, "-X", "utf8", "-c", script],
        cwd=ROOT,
        env={**os.environ, "PYTHONHASHSEED": "7"},
        encoding="utf-8",
    )
    released = (ROOT / "tests/unit/recognition/v1.txt").read_text(encoding="utf-8").splitlines()
    assert snapshot() == elsewhere.splitlines() == released
