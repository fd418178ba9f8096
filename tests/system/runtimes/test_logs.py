"""The log reader, on what Python and Node really print."""

import subprocess
import sys

import pytest

from tests.support import tool
from tests.unit.sources.logs.samples import (
    read,
)


def failures_of(*command):
    printed = subprocess.run(command, capture_output=True, timeout=120).stderr
    return [event for event in read(printed * 2) if event["severity"] in ("ERROR", "CRITICAL")]


@pytest.mark.parametrize(
    "runtime, code, message, cause",
    [
        ("python", "def (", "SyntaxError: invalid syntax", "def ("),
        (
            "python",
            "try: raise ExceptionGroup('g', [OSError('inner\\nmore')])\n"
            "except Exception as e: raise ValueError('outer') from e",
            "ValueError: outer",
            "OSError: inner",
        ),
        ("python", "raise ValueError('outer') from OSError('in')", "ValueError: outer", "OSError"),
        (
            "python",
            "import threading; threading.Thread(target=lambda: 1 / 0).start()",
            "ZeroDivisionError: division by zero",
            "Exception in thread",
        ),
        (
            "python",
            "import concurrent.futures as f\n"
            "with f.ProcessPoolExecutor(1) as pool: pool.submit(int, 'x').result()",
            "ValueError: invalid literal",
            "_RemoteTraceback",
        ),
        ("node", "throw new Error('a\\nb', {cause: new RangeError('c')})", "Error: a", "[cause]"),
        ("node", "console.error(new TypeError('a'))", "TypeError: a", "    at "),
        ("node", "throw 'plain'", "plain", "^"),
        ("node", "require('absent')", "Error: Cannot find module 'absent'", "MODULE_NOT_FOUND"),
        ("node", "JSON.parse('{\"a\":')", "SyntaxError", "JSON.parse"),
        ("node", "require('fs').createReadStream('/absent')", "Error: ENOENT", "Emitted 'error'"),
    ],
)
def test_what_real_runtimes_print(runtime, code, message, cause):
    command = [sys.executable, "-c"] if runtime == "python" else [tool("node", on_path=True), "-e"]
    first, second = failures_of(*command, code)
    assert first == second
    assert first["message"].startswith(message)
    assert cause in first["stackTrace"]
