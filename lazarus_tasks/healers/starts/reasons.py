"""Read why a start failed from the program's last output."""

import re

from lazarus_tasks.process import Finished
from lazarus_tasks.recognition.redaction import redact

_PORT_TAKEN = re.compile(
    r"(?i)address (?:is )?(?:already )?in use|EADDRINUSE|connection in use"
    r"|port \d{1,5} (?:is|was) (?:already )?in use|port is already allocated"
)
_COMPLAINT = re.compile(
    r"(?i)error|exception|fatal|emerg|panic|fail|cannot|can't|could not|denied|already|in use"
)
_EXCEPTION = re.compile(r"\b[\w.]{0,200}(?:Error|Exception)(?: \[\w+\])?: \S.{0,300}")
_PORT = re.compile(r"(?i)(?::|port |', )(\d{2,5})\b")
_TIME = re.compile(r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:[+-]\d\d:\d\d)?")
_LINES = 3


def reason(output: str) -> str:
    """Its last complaints, or else its last lines. Redacted first, as a cut can split a secret."""
    lines = [" ".join(line.split()) for line in redact(output).splitlines() if line.strip()]
    telling = [line for line in lines if _COMPLAINT.search(line)] or lines
    # Each try writes the same again, with another time and pid.
    distinct = {re.sub(r"\d+", "", line): line for line in reversed(telling[-50:])}
    last = " | ".join(line[:300] for line in reversed(list(distinct.values())[:_LINES]))
    return _after_the_exception(output, last)


def ending(end: Finished) -> str:
    how, _, last = end.summary().partition(": ")
    return f"{how}: {_after_the_exception(end.stdout, last)}" if last else how


def _after_the_exception(output: str, last_lines: str) -> str:
    """A server such as gunicorn buries the cause under the lines of its own shutdown."""
    raised = _EXCEPTION.findall(redact(output))
    cause = " ".join(raised[-1].split()) if raised else ""
    return last_lines if cause[:100] in last_lines else f"{cause} | {last_lines}"


def port_is_taken(output: str) -> bool:
    return bool(_PORT_TAKEN.search(output))


def taken_ports(output: str) -> set[int]:
    lines = (_TIME.sub("", line) for line in output.splitlines() if port_is_taken(line))
    return {int(numbers[-1]) for numbers in map(_PORT.findall, lines) if numbers}
