"""Whether this machine has what script repair needs. Nothing here uses the network."""

import shutil
import sys
from pathlib import Path

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair import journal
from lazarus_tasks.repair.agent import command as agent
from lazarus_tasks.repair.patch import sandbox
from lazarus_tasks.repair.run.script import Script, declared
from lazarus_tasks.settings.schema import Settings


def check(settings: Settings) -> list[tuple[bool, str]]:
    """(ok, sentence) for git, gh, the coding agent, the sandbox and each declared script."""
    findings = [_program("git", "install it to get fixes as branches")]
    if unwritable := journal.problem(settings):
        findings.append((False, f"No script can be repaired: {unwritable}."))
    if settings.git.create_pr:
        findings.append(_program("gh", "install it for pull requests, or set git.createPr: false"))
    try:
        findings.append((True, f"The coding agent is {agent.program(settings)}."))
    except LazarusError as error:
        findings.append((not settings.healing.agent, f"There is no coding agent: {error}."))
    findings.append(_sandbox(settings))
    for entry in settings.scripts:
        wrong = problems(declared(settings, entry))
        findings += [(False, f"Script {entry.name}: {problem}.") for problem in wrong]
        findings += [] if wrong else [(True, f"Script {entry.name} can run.")]
    return findings


def problems(script: Script) -> list[str]:
    entry = script.entry
    found = [f"{name} is not set in the environment" for name in script.unset_variables]
    schemas = [entry.input_schema, entry.success_criteria.json_schema]
    needed = [script.path, script.cwd, *schemas]
    needed += [path for file in entry.files for path in (file.template, file.json_schema)]
    absent = (path for path in needed if isinstance(path, Path) and not path.exists())
    found += [f"{path} does not exist" for path in absent]
    command = script.command if script.path.exists() else []
    if command and Path(command[0]).name == "env":
        command = [word for word in command[1:] if not word.startswith("-") and "=" not in word]
    for program in (*command[:1], *(entry.verify or ())[:1]):
        if not shutil.which(script.cwd / program if "/" in program else program):
            found.append(f"{program} is not found or not executable")
    return found


def _sandbox(settings: Settings) -> tuple[bool, str]:
    """Repair works without one, so its absence is told but fails nothing."""
    if settings.repair.sandbox and sys.platform == "linux" and not sandbox.installed():
        return True, "bwrap is not installed; the first trial will fetch it, once."
    try:
        return True, f"Trials run in {sandbox.Sandbox.find(settings).program}."
    except sandbox.NoSandbox as error:
        return (
            True,
            f"There is no sandbox ({error}), so only scripts that may run twice get trials.",
        )


def _program(name: str, advice: str) -> tuple[bool, str]:
    found = shutil.which(name)
    return (True, f"{name} is {found}.") if found else (False, f"{name} is not found; {advice}.")
