"""A missing package: the project's own virtual environment, or its own requirements."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from lazarus_tasks import process
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.model.text import decode
from lazarus_tasks.repair.recoveries.python.prologue import stopped_in_imports
from lazarus_tasks.repair.recoveries.session import Session

_PYTHON = re.compile(r"No module named '?(\w+)")
_NODE = re.compile(r"Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)")
_REQUIREMENT = re.compile(r"(?m)^\s*([A-Za-z0-9][\w.-]*)")
# Well-known packages whose module has another name.
_PACKAGES = {
    **{"bs4": "beautifulsoup4", "cv2": "opencv-python", "pil": "pillow", "attr": "attrs"},
    **{"sklearn": "scikit-learn", "skimage": "scikit-image", "mysqldb": "mysqlclient"},
}


@dataclass(frozen=True)
class Install:
    module: str
    # The project's file that names it.
    listed_in: Path
    command: list[str]


def unused_venv(session: Session) -> Path | None:
    script = session.script
    named = script.entry.interpreter or "/" in (script.program or "")
    if named or not _PYTHON.search(session.failure.line):
        return None
    venvs = (folder / name for folder in _folders(session) for name in (".venv", "venv"))
    venv = next((each for each in venvs if (each / "bin" / "python").exists()), None)
    first_on_path = session.environment.get("PATH", "").partition(os.pathsep)[0]
    return venv if venv and first_on_path != str(venv / "bin") else None


def use_venv(session: Session) -> None:
    if not (venv := unused_venv(session)):
        return
    script, name = session.script, session.project.name_of(venv)
    if not _may_rerun(session):
        session.cause = f"it was not started in {name}; start it with {venv}/bin/python"
        raise LazarusError(f"{session.cause}. It was not run again: {session.consent.lacking}")
    path = os.pathsep.join([str(venv / "bin"), session.environment.get("PATH", os.defpath)])
    session.env |= {"VIRTUAL_ENV": str(venv), "PATH": path}
    if script.language == "python" and not script.program:
        entry = script.entry.model_copy(update={"interpreter": [str(venv / "bin" / "python")]})
        session.script = replace(script, entry=entry)
    session.steps.append("use_venv")
    session.rerun("use_venv", f"started it in the virtual environment {name}")


def required(session: Session) -> Install | None:
    """How to install what is missing, if the project asks for it. An error alone never chooses."""
    if session.failure.category is not ErrorType.MISSING_DEPENDENCY:
        return None
    for folder in _folders(session):
        with suppress(OSError, ValueError, TypeError, AttributeError):
            if found := _PYTHON.search(session.failure.line):
                install = next(_with_pip(folder, found[1], _python(session)), None)
            else:
                found = _NODE.search(session.failure.line)
                install = _with_npm(folder, found[1]) if found else None
            if install:
                return install
    return None


def install_package(session: Session) -> None:
    done_before = []
    while not (session.report.message or session.cause) and (install := required(session)):
        command, listing = shlex.join(install.command), session.project.name_of(install.listed_in)
        missing = f"{install.module} is not installed, though {listing} names it"
        if install.command in done_before:
            session.cause = f"{missing}, even after `{command}`"
        elif not session.settings.repair.install_packages:
            session.cause = f"{missing}; run `{command}`, or set repair.installPackages: true"
        elif not _may_rerun(session):
            session.cause = f"{missing}; run `{command}`"
        else:
            session.report.note(f"running `{command}`")
            done = process.run(
                install.command,
                timeout=session.settings.healing.timeout_per_attempt.total_seconds(),
                cwd=install.listed_in.parent,
                env=session.environment,
                on_start=session.options.on_start,
            )
            if not done.ok:
                session.cause = f"{missing}, and `{command}` {done.summary()}"
                break
            done_before.append(install.command)
            session.steps.append("install_package")
            session.rerun("install_package", f"installed {install.module} as {listing} asks")
    if done_before or required(session):
        session.obstacles += filter(None, [session.cause])


def _may_rerun(session: Session) -> bool:
    """A script that stopped among its first imports has done nothing that could be repeated."""
    consent, script = session.consent, session.script
    direct = not script.program or Path(script.program).name.startswith("python")
    unbegun = direct and not consent.withdrawn and stopped_in_imports(session.failure, script)
    return consent.given or unbegun


def _folders(session: Session) -> list[Path]:
    script, root = session.script, session.project.root
    start = script.source.parent if script.source else script.cwd
    return [folder for folder in (start, *start.parents) if folder.is_relative_to(root)]


def _python(session: Session) -> list[str]:
    script = session.script
    if script.program:
        return [script.program if Path(script.program).name.startswith("python") else "python3"]
    return script.interpreter if script.language == "python" else ["python3"]


def _with_pip(folder: Path, module: str, python: list[str]) -> Iterator[Install]:
    base = module.lower().replace("_", "-")
    names = {base, f"py{base}", f"python-{base}", f"{base}-binary", _PACKAGES.get(base)}
    pip = [*python, "-m", "pip", "install"]

    def lists_it(text: str) -> bool:
        return any(re.sub(r"[_.]", "-", n.lower()) in names for n in _REQUIREMENT.findall(text))

    # The whole file, since its other lines may say which index or hashes to trust.
    for path in sorted(folder.glob("requirements*.txt"), key=lambda path: len(path.name)):
        if lists_it(decode(path.read_bytes())):
            yield Install(module, path, [*pip, "-r", str(path)])
    path = folder / "pyproject.toml"
    project = tomllib.loads(decode(path.read_bytes())).get("project", {})
    for requirement in filter(lists_it, project.get("dependencies", ())):
        yield Install(module, path, [*pip, requirement])


def _with_npm(folder: Path, module: str) -> Install | None:
    path = folder / "package.json"
    listed = json.loads(decode(path.read_bytes()))
    if module not in listed.get("dependencies", {}) | listed.get("devDependencies", {}):
        return None
    return Install(module, path, ["npm", "install", "--no-save", "--prefix", str(folder)])
