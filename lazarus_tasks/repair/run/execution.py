"""Run a script once, and judge the run by its success criteria."""

import json
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lazarus_tasks import process
from lazarus_tasks.repair.run.script import Script
from lazarus_tasks.settings.scripts import Criteria

# Set for every run that is part of a repair, so that a `lazarus run` inside it starts no other.
REPAIRING = "LAZARUS_REPAIRING"
_KEPT, _KEPT_FOR_CRITERIA = 256 * 1024, 64 * 1024 * 1024
OnStart = Callable[[int], None]


@dataclass(frozen=True)
class Run:
    done: process.Finished
    # Why it counts as a failure; empty if it passed.
    problem: str
    # For a trial that failed: what the sandbox denied it, which may be the cause.
    denied: str = ""

    @property
    def ok(self) -> bool:
        return not self.problem


def environment(*, repairing: bool) -> dict[str, str]:
    # Python holds back output that goes to a pipe, and would lose it on a timeout.
    inherited = {"PYTHONUNBUFFERED": "1"} | process.script_environment()
    # Bytecode is dated to the second, so a patch of equal length could run stale code.
    return inherited | ({REPAIRING: "1", "PYTHONDONTWRITEBYTECODE": "1"} if repairing else {})


def execute(
    script: Script,
    *,
    env: Mapping[str, str],
    stdin: bytes | None,
    timeout: float | None = None,
    prefix: Sequence[str] = (),
    on_start: OnStart | None = None,
    on_output: process.OnOutput | None = None,
) -> Run:
    if not script.program and not script.path.is_file():
        problem = f"could not start: {script.path}: No such file or directory"
        return Run(process.Finished(None, problem=problem), problem)
    entry = script.entry
    reads_output = entry.success_criteria != Criteria() or entry.partial_output is not None
    done = process.run(
        [*prefix, *script.command],
        timeout=timeout or script.timeout,
        cwd=script.cwd,
        env={**env, "PWD": str(script.cwd)},
        stdin=stdin,
        keep=_KEPT_FOR_CRITERIA if reads_output or entry.role == "agent" else _KEPT,
        on_start=on_start,
        on_output=on_output,
    )
    problem = _bad_ending(done, entry.success_criteria) or missed(entry.success_criteria, done)
    return Run(done, problem or (_error_status(done.stdout) if entry.role == "agent" else ""))


def run_verify(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    prefix: Sequence[str] = (),
    on_start: OnStart | None = None,
) -> Run:
    env = {**env, "PWD": str(cwd)}
    done = process.run([*prefix, *command], timeout=timeout, cwd=cwd, env=env, on_start=on_start)
    ending = _bad_ending(done, Criteria())
    return Run(done, ending and f"the verify command `{shlex.join(command)}` {ending}")


def missed(criteria: Criteria, done: process.Finished) -> str:
    """The first criterion that the output or the duration misses; empty if none."""
    for text in criteria.contains:
        if text not in done.stdout:
            return f"its output lacks {text!r}"
    for text in criteria.stderr_contains:
        if text not in done.stderr:
            return f"its error output lacks {text!r}"
    for text in criteria.not_contains:
        if text in done.stdout or text in done.stderr:
            return f"its output contains {text!r}"
    for text in criteria.stderr_not_contains:
        if text in done.stderr:
            return f"its error output contains {text!r}"
    for pattern in criteria.regex_match:
        import re2

        if not re2.search(pattern, done.stdout):
            return f"its output does not match {pattern!r}"
    if criteria.json_schema is not None:
        from lazarus_tasks.repair.validity import problem_with

        if problem := problem_with(done.stdout.encode(), "json", criteria.json_schema):
            return f"its output {problem}"
    limit = criteria.duration_less_than
    if limit and done.seconds >= limit.total_seconds():
        return f"it took {done.seconds:.1f}s, and must take less than {limit.total_seconds():g}s"
    return ""


def cut(text: str, most: int) -> str:
    """Keeps the start and, above all, the end."""
    if len(text) <= most:
        return text
    head, tail = text[: most // 4], text[-(most - most // 4) :]
    return f"{head}\n[… {len(text) - most:,} characters left out …]\n{tail}"


def _bad_ending(done: process.Finished, criteria: Criteria) -> str:
    if done.code is None:
        return done.problem
    if done.code in criteria.exit_code:
        return ""
    return f"was killed by signal {-done.code}" if done.code < 0 else f"exited {done.code}"


def _error_status(output: str) -> str:
    """An agent may exit 0 and report its failure in a JSON answer, after any lines of log."""
    for text in (output, output.strip().rpartition("\n")[2]):
        with suppress(ValueError, RecursionError, AttributeError):
            answer = json.loads(text)
            status = str(answer.get("status")).lower()
            if status in ("error", "failed", "failure") or answer.get("success") is False:
                reason = answer.get("error") or answer.get("message") or "no reason given"
                return f"answered with an error status: {ascii(str(reason))[1:-1][:300]}"
            break
    return ""
