import sys

import pytest

from lazarus_tasks import process


def python(code, **options):
    return process.run([sys.executable, "-c", code], timeout=60, **options)


@pytest.mark.parametrize("after", range(270, 300, 3))
def test_output_is_redacted_before_it_is_shortened(after):
    output = f"{'x' * 2000}\npostgres://app:hunter2hunter2@db {'y' * after}"
    assert "hunter2" not in process.Finished(1, stderr=output).summary()


def test_only_the_end_of_a_flood_is_kept():
    done = python("print('x' * 5_000_000 + 'end')", keep=100)
    assert (len(done.stdout), done.stdout[-4:]) == (100, "end\n")


def test_a_command_gets_no_key_to_lazarus(monkeypatch):
    monkeypatch.setenv("LAZARUS_OPERATOR_TOKEN", "top")
    monkeypatch.setenv("LAZARUS_URL", "http://localhost:7734")
    names = python("import os; print(*os.environ)").stdout.split()
    assert ("LAZARUS_URL" in names, "LAZARUS_OPERATOR_TOKEN" in names) == (True, False)


@pytest.mark.parametrize(
    "name, script_gets_it",
    [
        ("LAZARUS_INGEST_TOKEN", True),
        ("LAZARUS_WEBHOOK_URL", True),
        ("PORT", True),
        ("NOTIFY_SOCKET", True),
        ("LAZARUS_FLOWER_PASSWORD", False),
        ("CELERY_LOG_LEVEL", False),
        ("FORKED_BY_MULTIPROCESSING", False),
    ],
)
def test_what_was_meant_for_lazarus_is_passed_on_only_by_name(monkeypatch, name, script_gets_it):
    monkeypatch.setenv(name, "ours")
    assert name not in python("import os; print(*os.environ)").stdout.split()
    assert process.child_environment({name: "declared"})[name] == "declared"
    assert (name in process.script_environment()) is script_gets_it


def test_a_logged_command_that_is_done_before_we_look_still_has_its_output(tmp_path, monkeypatch):
    start = process.subprocess.Popen

    def slow_to_return(*args, **options):
        (child := start(*args, **options)).wait()
        return child

    monkeypatch.setattr(process.subprocess, "Popen", slow_to_return)
    (log := tmp_path / "output.log").write_text("an earlier run\n")
    assert python("exit('port in use')", log=log).summary() == "exited 1: port in use"
