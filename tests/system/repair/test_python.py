"""Python patches: exactly one answer, and every other byte kept."""

import pytest


@pytest.mark.parametrize(
    "before, after",
    [
        (
            b"#!/usr/bin/env python3\r\n# About x.\r\nx\t=  json.dumps( 1 )",
            b"#!/usr/bin/env python3\r\nimport json\r\n\r\n# About x.\r\nx\t=  json.dumps( 1 )",
        ),
        (
            b'\xef\xbb\xbf"""Doc."""\nfrom __future__ import annotations\nos.getcwd()\n',
            b'\xef\xbb\xbf"""Doc."""\nfrom __future__ import annotations\nimport os\nos.getcwd()\n',
        ),
        (b'"""Doc."""\n\nos.getcwd()\n', b'"""Doc."""\n\nimport os\n\nos.getcwd()\n'),
        (
            b"# coding: latin-1\nn = 1\nprint('caf\xe9 '+n)  # \xe9\n",
            b"# coding: latin-1\nn = 1\nprint('caf\xe9 '+str(n))  # \xe9\n",
        ),
        (b'open( "./rows.csv" )\n', b'open( "./data/rows.csv" )\n'),
        (
            b"n = 2\nprint('a' + n + open('rows.csv').read() * 0 + '')\n",
            None,
        ),
        (
            b"n = 2\nsleep(0)\nprint('n: ' + n)\nopen('rows.csv')\n",
            b"from time import sleep\n\nn = 2\nsleep(0)\nprint('n: ' + str(n))\n"
            b"open('data/rows.csv')\n",
        ),
        (b"print(count)\n", None),
        (b"jsons = 1\nprint(json.dumps(jsons))\n", None),
        (b"print(time())\n", None),
        (b"print(requests.get)\n", None),
        (b"import no_such_package\n", None),
        (b"n = None\nprint('n: ' + n)\n", None),
        (b"a = b = 1\nprint('Sum: ' + a + b)\n", None),
        (b"a, b = '1', 2\nprint(a + b)\n", None),
        (b"open('out/rows.csv', 'w')\n", None),
        (b"open('twice.txt')\n", None),
        (b"open('data/report-2026.txt')\n", None),
        (b"open('settings.ini')\n", None),
    ],
)
def test_patch(world, before, after):
    near = ("data/rows.csv", "a/twice.txt", "b/twice.txt", "data/report-2025.txt")
    world.write({"job.py": before, **dict.fromkeys((*near, "tests/settings.ini"), "x")})
    assert world.run("job.py", rerun=True).success is (after is not None)
    assert (world.root / "job.py").read_bytes() == (after or before)


def test_a_name_is_imported_as_the_rest_of_the_project_does(world):
    world.write({"job.py": "print(dt.date.max)\n", "other.py": "import os, datetime as dt\n"})
    assert world.run("job.py", rerun=True).success
    assert world.read("job.py").startswith("import datetime as dt\n")


def test_these_patches_keep_to_the_bounds_too(world):
    world.write({"job.py": "print(os.sep)\n"})
    world.declare("job.py", forbidden_files=["*.py"])
    assert world.run().attempts[0].verdict == "refused"
    assert world.read("job.py") == "print(os.sep)\n"
