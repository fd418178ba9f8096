"""What no patch may do."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lazarus_tasks.repair.agent.workspace import mask, unmask
from lazarus_tasks.repair.changes import Change
from lazarus_tasks.repair.patch.guard import Bounds, Refused
from lazarus_tasks.repair.patch.silencing import silences
from lazarus_tasks.repair.run.project import Project
from tests.support import settings_from

PY, SH, JS = "job.py", "job.sh", "job.js"
TOKEN = "ghp_" + "a1B2c3D4e5" * 4


def change(name, before, after):
    return [Change(name, before.encode(), after.encode())]


@pytest.mark.parametrize(
    "name, before, after",
    [
        (PY, "work()", "try:\n  work()\nexcept:\n  x = 1"),
        (PY, "work()", "try:\n  work()\nexcept (OSError, Exception) as e:\n  result = None"),
        (PY, "work()", "try:\n  work()\nexcept KeyError as e:\n  print(e)"),
        (PY, "work()", "try:\n  work()\nexcept Exception:\n  sys.exit(0)"),
        (PY, "try:\n  a()\nexcept OSError:\n  b()", "try:\n  a()\nexcept Exception:\n  b()"),
        (PY, "def f():\n  a()", "def f():\n  try:\n    a()\n  finally:\n    return 1"),
        (PY, "work()", "with contextlib.suppress(KeyError):\n  work()"),
        (PY, "work()", "sys.exit()\nwork()"),
        (PY, "work()", "if False:\n  work()"),
        (PY, "a()\nwork()", "a()\n# work()"),
        (PY, "a()\nwork()", "a()\nprint('done')"),
        (PY, "a()\nprint(row['x'])", "a()\npass"),
        (PY, "print(row['x'])", "print('done')"),
        (PY, "def f():\n  work()", "def f():\n  return\n  work()"),
        (PY, "x = 1\nassert x == 2", "x = 1\nassert x == 1"),
        (PY, "if bad:\n  raise ValueError", "if bad:\n  x = 1"),
        (PY, "sys.exit(main())", "main()"),
        (PY, "run(a, check=True)", "run(a, check=False)"),
        (PY, "".join(f"step{n}()\n" for n in range(9)), "done = 1"),
        ("tests/test_a.py", "def test_a():\n  check(1)", "def test_a():\n  check(2)"),
        ("tests/test_a.py", "def test_a(): a()", "@pytest.mark.skip\ndef test_a(): a()"),
        (SH, "work", "work || true"),
        (SH, "work", "work ||:"),
        (SH, "work", "work || echo failed"),
        (SH, "work", "work || { echo failed; }"),
        (SH, "work", "work\nexit 0"),
        (SH, "work", "work\necho done"),
        (SH, "work", "work; true"),
        (SH, "set -euo pipefail\nwork", "set -uo pipefail\nwork"),
        (SH, "set -e\nwork", "set -e\nset +e\nwork"),
        (SH, "work", "work 2>/dev/null"),
        (SH, "[ -f a ] || exit 1\nwork", "work --anyway"),
        ("job", "#!/bin/sh -e\nwork", "#!/bin/sh\nwork"),
        ("package.json", '{"test": "jest"}', '{"test": "jest || true"}'),
        (JS, "work();", "try { work(); } catch {}"),
        (JS, "work();", "try { work(); } catch (e) { console.error(e); }"),
        (JS, "work();", "work().catch(() => {});"),
        (JS, "work();", "process.on('uncaughtException', f);\nwork();"),
        (JS, "work();", "process.exit(0);\nwork();"),
        (JS, "assert.equal(a, 1);", "assert.ok(true);"),
        (JS, "if (a) throw new Error();", "if (a) b();"),
    ],
)
def test_silencing(name, before, after):
    assert silences(change(name, before, after))


@pytest.mark.parametrize(
    "name, before, after",
    [
        (PY, "print(row['totl'])", "print(row['total'])"),
        (PY, "print('n: ' + n)", "print(f'n: {n}')"),
        (PY, "import gone\nwork()", "work()"),
        (PY, "work()\n)", "work()"),
        (PY, "def f()\n  assert a", "def f():\n  assert a"),
        (PY, "if a:\nwork()", "if a:\n  work()"),
        (PY, "def f(a):\n  return 1 / a", "def f(a):\n  if not a:\n    return 0\n  return 1 / a"),
        (PY, "n = int(a)", "try:\n  n = int(a)\nexcept ValueError:\n  n = float(a)"),
        (PY, "work()", "try:\n  work()\nexcept Exception:\n  tidy()\n  raise"),
        (PY, "raise ValeuError('x')", "raise ValueError('x')"),
        ("tests/test_a.py", "import old\ndef test_a(): a()", "import new\ndef test_a(): a()"),
        (SH, "set -e\necoh hi\nexit 0", "set -e\necho hi\nexit 0"),
        (SH, "mkdir out", "mkdir -p out"),
        (SH, "cd out", "cd out || { echo no; exit 1; }"),
        (SH, "if [$a = 1 ]; then b; fi", "if [ $a = 1 ]; then b; fi"),
        (JS, "consol.log(a);", "console.log(a);"),
        (JS, "work();", "work().catch((e) => { console.error(e); process.exit(1); });"),
    ],
)
def test_mending(name, before, after):
    assert silences(change(name, before, after)) is None


@pytest.mark.parametrize(
    "name, after, allowed, forbidden, reason",
    [
        ("src/a.py", "x = 2", ["src/**/*.py"], [], None),
        ("src/deep/a.py", "x = 2", ["./src/"], [], None),
        ("src/a.py", "x = 2", ["*.py"], [], None),
        ("src/a.py", "x = 2", ["a.py"], [], "not in allowed_files"),
        ("src/deep/a.py", "x = 2", ["src/*.py"], [], "not in allowed_files"),
        ("src/a.py", "x = 2", ["src"], ["a.py"], "in forbidden_files"),
        ("lazarus.yaml", "x: 2", [], [], "protected"),
        (".github/workflows/ci.yml", "x: 2", ["**"], [], "protected"),
        ("architecture/a.md", "x", [], [], "protected"),
        ("deploy/.env", "X=2", [], [], "protected"),
        ("orders.json", "[]", [], [], "is data"),
        ("in/orders.csv", "a", ["in/"], [], "is data"),
        ("data/notes", "a", [], [], "is data"),
        ("data/load.py", "x = 2", [], [], None),
        ("config.json", "{}", [], [], None),
        ("rules.json", "{}", ["rules.json"], [], None),
        ("a.py", "LOCK.unlink()", [], [], "remove a lock"),
        ("a.sh", 'rm -f "$PIDFILE"', [], [], "remove a lock"),
        ("a.js", "fs.unlinkSync('job.lock')", [], [], "remove a lock"),
        ("a.py", "blocks.remove(block)", [], [], None),
        ("a.py", None, [], [], "deletes"),
        ("a.py", f"x = '{TOKEN}'", [], [], "secret"),
        ("a.py", "x = '[REDACTED]'", [], [], "redaction marker"),
        ("a.py", "token = os.environ['TOKEN']", [], [], None),
    ],
)
def test_bounds(tmp_path, name, after, allowed, forbidden, reason):
    bounds = Bounds(Project(settings_from(tmp_path, "{}"), tmp_path, False), allowed, forbidden)
    patch = [Change(name, b"x = 1", after and after.encode())]
    if reason is None:
        bounds.check(patch)
    else:
        with pytest.raises(Refused, match=reason):
            bounds.check(patch)


PRIVATE_KEY = (
    "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBg\nkqhkiG9w0BAQEF\n-----END PRIVATE KEY-----"
)
LINES = [f"a = '{TOKEN}'", f"a = '{TOKEN[:-1]}X'", PRIVATE_KEY, "b = 1", ""]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(LINES), max_size=4), st.lists(st.sampled_from(LINES), max_size=4))
def test_an_edit_between_masked_lines_leaves_each_secret_as_it_was(above, below):
    true = "\n".join([*above, "wrong()", *below, ""]).encode()
    shown = mask(true, ())
    assert b"ghp_" not in shown and b"MIIE" not in shown
    edited = shown.replace(b"wrong()", b"one()\ntwo()")
    assert unmask(true, shown, edited) == true.replace(b"wrong()", b"one()\ntwo()")
