"""Which script is meant, and the command that starts it."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.settings.base import nearest
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.scripts import Language, ScriptEntry

_SUFFIXES: dict[str, Language] = {
    ".py": "python",
    ".sh": "shell",
    ".bash": "shell",
    ".zsh": "shell",
    ".js": "node",
    ".mjs": "node",
    ".cjs": "node",
}
_PROGRAMS: dict[str, Language] = {
    "python": "python",
    "node": "node",
    **dict.fromkeys(("sh", "bash", "dash", "zsh", "ksh"), "shell"),
}
_LAUNCHERS = ("env", "uv", "poetry", "pipenv", "pdm", "npx", "bun", "deno")
_SECONDS = {"tool": 30, "agent": 60, "python": 60, "shell": 180, "node": 90, "other": 120}
# Nobody has said how long it takes, and killing a healthy job does harm.
_UNDECLARED_SECONDS = 3600


class NoSuchScript(LazarusError):
    pass


@dataclass(frozen=True)
class Script:
    entry: ScriptEntry
    path: Path
    args: tuple[str, ...]
    cwd: Path
    is_declared: bool = True
    # For `run -- COMMAND`. `path` is then the script that the command names, else the program.
    program: str | None = None

    @property
    def source(self) -> Path | None:
        """None for a command that names no script."""
        return None if self.program and self.path == _located(self.program) else self.path

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def language(self) -> Language:
        return self.entry.script_type or language_of(self.path)

    @property
    def timeout(self) -> float:
        if self.entry.timeout:
            return self.entry.timeout.total_seconds()
        if not self.is_declared:
            return _UNDECLARED_SECONDS
        return _SECONDS.get(self.entry.role) or _SECONDS[self.language]

    @property
    def unset_variables(self) -> list[str]:
        return [name for name in self.entry.environment if name not in os.environ]

    @property
    def interpreter(self) -> list[str]:
        return self.entry.interpreter or interpreter_of(self.path, self.language)

    @property
    def command(self) -> list[str]:
        if self.program:
            return [self.program, *self.args]
        return [*self.interpreter, str(self.path), *self.args]


def declared(settings: Settings, entry: ScriptEntry, args: Sequence[str] = ()) -> Script:
    cwd = entry.working_dir or settings.folder
    return Script(entry, entry.path.resolve(), tuple(args or entry.args), cwd.resolve())


def find(settings: Settings, given: str, args: Sequence[str] = ()) -> Script:
    """By path, to run in the current folder as it would without Lazarus; else by name."""
    path = Path(given).expanduser().absolute()
    entry = settings.script_at(path)
    if entry is None and not path.is_file():
        namesakes = [each for each in settings.scripts if each.path.name == given]
        entry = settings.script_named(given) or (namesakes[0] if len(namesakes) == 1 else None)
        if entry is None:
            names = [each.name for each in settings.scripts]
            hint = nearest(given, names) if names else "check the path"
            if shutil.which(given):
                hint = f"to run the program, write `lazarus run -- {given} ...`"
            raise NoSuchScript(f"{given} is neither a file nor the name of a script; {hint}")
        script = declared(settings, entry, args)
    else:
        known = entry is not None
        entry = entry or ScriptEntry(name=_name_for(path, settings.folder), path=path)
        cwd = entry.working_dir or Path.cwd()
        script = Script(entry, path.resolve(), tuple(args or entry.args), cwd.resolve(), known)
    restorable = any(file.path.resolve() == script.path for file in entry.files)
    if not (script.path.is_file() or restorable or entry.fallbacks):
        raise NoSuchScript(f"{script.path} does not exist; correct the path of {entry.name}")
    return script


def find_command(settings: Settings, program: str, args: Sequence[str]) -> Script:
    """What follows `--`. A script's name or path means there what it means anywhere."""
    path = Path(program)
    is_script = path.is_file() and (language_of(path) != "other" or _shebang(path))
    known = settings.script_named(program) or settings.script_at(path)
    if is_script or known:
        return find(settings, program, args)
    if not shutil.which(program):
        raise NoSuchScript(f"{program} is no script, and no program on PATH; check its name")
    source = _script_among(program, args)
    entry = settings.script_at(source) if source else None
    path = source or _located(program)
    name = _name_for(source, settings.folder) if source else Path(program).name
    # Not resolved: a virtual environment's python is a link, and must be called as that.
    program = str(Path(program).absolute()) if "/" in program else program
    chosen = entry or ScriptEntry(name=name, path=path)
    return Script(chosen, path, tuple(args), Path.cwd(), entry is not None, program)


def _located(program: str) -> Path:
    return Path(shutil.which(program) or program).absolute()


def _script_among(program: str, args: Sequence[str]) -> Path | None:
    if Path(program).name.rstrip("0123456789.") not in (*_PROGRAMS, *_LAUNCHERS):
        return None
    words = [word for word in args if len(word) < 255]
    if Path(program).name.startswith("python") and "-m" in words[:-1]:
        module = words[words.index("-m") + 1].replace(".", "/")
        words = [f"{module}.py", f"{module}/__main__.py"]
    paths = (Path(word) for word in words)
    return next((p.resolve() for p in paths if p.suffix in _SUFFIXES and p.is_file()), None)


def slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[-50:] or "script"


def language_of(path: Path, content: bytes | None = None) -> Language:
    for word in _shebang(path, content):
        if language := _PROGRAMS.get(Path(word).name.rstrip("0123456789.")):
            return language
    return _SUFFIXES.get(path.suffix.lower(), "other")


def interpreter_of(path: Path, language: Language) -> list[str]:
    """The `#!` line is read here, so a script needs neither its execute bit nor Unix line ends."""
    if shebang := _shebang(path):
        return shebang
    if language == "python":
        return ["python3" if shutil.which("python3") else sys.executable]
    if language == "shell":
        return ["zsh" if path.suffix == ".zsh" else "bash" if shutil.which("bash") else "sh"]
    return ["node"] if language == "node" else []


def _shebang(path: Path, content: bytes | None = None) -> list[str]:
    if content is None:
        try:
            with path.open("rb") as file:
                content = file.readline(512)
        except OSError:
            return []
    line = content[:512].partition(b"\n")[0].decode("utf-8-sig", "replace")
    return line[2:].split() if line.startswith("#!") else []


def _name_for(path: Path, folder: Path) -> str:
    """Two `main.py` in one project are two scripts."""
    real, top = path.resolve(), folder.resolve()
    return (real.relative_to(top).as_posix() if real.is_relative_to(top) else real.name)[-200:]
