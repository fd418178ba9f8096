"""A patch to one file, for a healer that has its own test of it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair.agent import command as agent
from lazarus_tasks.repair.agent import prompt
from lazarus_tasks.repair.agent.loop import AgentLoop
from lazarus_tasks.repair.changes import Patch
from lazarus_tasks.repair.patch import scratch
from lazarus_tasks.repair.patch.guard import Bounds, halt_if_damaged
from lazarus_tasks.repair.patch.sandbox import NoSandbox, Sandbox
from lazarus_tasks.repair.patch.trial import Isolation, judges_in, try_patch
from lazarus_tasks.repair.run import execution, failure
from lazarus_tasks.repair.run.execution import Run
from lazarus_tasks.repair.run.project import Project
from lazarus_tasks.repair.run.script import Script
from lazarus_tasks.repair.run.secrets import masking_values
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.scripts import ScriptEntry


def propose(
    settings: Settings, *, repo: Path, file: Path, problem: str, verify: Sequence[str]
) -> bytes:
    """New content for `file` with which `verify`, run in `repo`, passes. Changes nothing.

    Raises LazarusError that says why there is none.
    """
    repo = repo.resolve()
    file = (repo / file).resolve()
    if not file.is_file() or not file.is_relative_to(repo):
        raise LazarusError(f"{file} is not a file in {repo}; correct the target's paths.")
    subject = Script(ScriptEntry(name=file.name[-200:], path=file), file, (), repo)
    settings = masking_values(settings, subject, {})
    project = Project.around(settings, file, repo)
    healing = settings.healing
    deadline = time.monotonic() + healing.total_timeout.total_seconds()
    only = [str(file).replace("[", "?")]
    bounds = Bounds(project, only, healing.forbidden_files, judges_in(verify, repo, file))

    def test(copy: scratch.Copy) -> Run:
        return execution.run_verify(
            copy.command(verify),
            prefix=copy.prefix,
            cwd=Path(copy.moved(str(repo))),
            env=copy.environment(execution.environment(repairing=True)),
            timeout=healing.timeout_per_attempt.total_seconds(),
        )

    def trial(patch: Patch) -> Run:
        # The operator declared this command as the file's test, so it may use the network.
        return try_patch(bounds, patch, Isolation(sandbox, network=True), test)

    halt_if_damaged(project)
    sandbox = None
    with suppress(NoSandbox):
        sandbox = Sandbox.find(settings)
    read = failure.reader(settings, file.name, project.root)
    try:
        agent.program(settings)
        before = trial(())
        first = read(before if not before.ok else Run(before.done, problem))
        facts = {"reported": problem, "verifyCommand": list(verify), "run": prompt.facts_of(before)}
        fix = AgentLoop(bounds, file, trial, read, deadline).mend(
            first, facts, healing.max_attempts
        )
    except LazarusError as error:
        raise LazarusError(f"No patch for {file.name}: {error}") from None
    return next((change.after or b"" for change in fix.patch), file.read_bytes())
