import pytest

from lazarus_tasks.healers.starts import reasons
from lazarus_tasks.process import Finished


@pytest.mark.parametrize(
    ("line", "ports"),
    [
        (
            "12:30:01 [emerg] 7#7: bind() to 0.0.0.0:8080 failed (98: Address already in use)",
            {8080},
        ),
        ("[12:30:01 +0000] [7] [ERROR] Connection in use: ('127.0.0.1', 8000)", {8000}),
        ("Error: listen EADDRINUSE: address already in use :::3000", {3000}),
        ("listen tcp :9090: bind: address already in use", {9090}),
        ("Web server failed to start. Port 8081 was already in use.", {8081}),
        ("2026-01-05 12:30:22 OSError: [Errno 98] Address already in use", set()),
        ("2026-01-05T12:30:22Z OSError: [Errno 98] Address already in use", set()),
    ],
)
def test_the_port_that_a_failure_names_is_read(line, ports):
    assert reasons.port_is_taken(line) and reasons.taken_ports(line) == ports


def test_the_reason_is_the_last_complaints_without_repeats_or_secrets():
    output = "starting\nError: cannot reach postgres://app:hunter2@db/shop\nbye\n" * 3
    reason = reasons.reason(output)
    assert reason.count("Error: cannot reach") == 1
    assert "hunter2" not in reason and "bye" not in reason


SHUTDOWN = "".join(f"[12:30:01] [7] [ERROR] {step} failed\n" for step in "abcdef")


@pytest.mark.parametrize(
    ("trace", "cause"),
    [
        (
            'Traceback:\n    raise KeyError("KEY")\nKeyError: token=hunter2\n',
            "KeyError: token=[REDACTED] | ",
        ),
        (
            "Error [ERR_MODULE_NOT_FOUND]: no package 'pg'\n    at run (node:internal)\n",
            "Error [ERR_MODULE_NOT_FOUND]: no package 'pg' | ",
        ),
        (
            "a.BeanException: no bean\nCaused by: java.io.IOException: no keystore\n",
            "java.io.IOException: no keystore | ",
        ),
        ("    except ValueError:\n", "[12:30:01]"),
    ],
)
def test_the_exception_comes_before_the_lines_of_a_shutdown(trace, cause):
    assert reasons.reason(trace + SHUTDOWN).startswith(cause)
    assert reasons.ending(Finished(3, trace + SHUTDOWN)).startswith(f"exited 3: {cause}")


def test_an_exception_on_the_last_line_is_given_once():
    assert reasons.ending(Finished(1, "OSError: no room\n")) == "exited 1: OSError: no room"
