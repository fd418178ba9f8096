"""The folder that a script belongs to, and the files in it."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import re2

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair import git, journal
from lazarus_tasks.repair.run.script import Script
from lazarus_tasks.settings.schema import Settings

_LEFT_OUT = {".git", ".lazarus", journal.FOLDER, "__pycache__"}
_LEFT_OUT |= {".mypy_cache", ".pytest_cache", ".ruff_cache"}
_MOST_FILES, _MOST_BYTES = 50_000, 2**30
_GLOB_PART = re2.compile(r"\*\*/|\*\*|\*|\?|\[!?[\w.-]+\]|(?s:.)")
_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class Project:
    settings: Settings
    root: Path
    in_git: bool

    @classmethod
    def around(cls, settings: Settings, file: Path, *likely: Path) -> Self:
        """The repository; else the first likely folder that holds the file; else its own."""
        start = next(folder for folder in file.parents if folder.is_dir())
        top = git.ask(start, "rev-parse", "--show-toplevel")
        if top and git.commit_of(start, "HEAD"):
            return cls(settings, Path(top).resolve(), True)
        folders = (folder.resolve() for folder in likely)
        holders = (f for f in folders if file.is_relative_to(f) and not _is_shared(f))
        return cls(settings, next(holders, start), False)

    @classmethod
    def of(cls, settings: Settings, script: Script) -> Self:
        likely = [settings.folder] if settings.file else []
        return cls.around(settings, script.source or script.cwd / "command", *likely, script.cwd)

    def name_of(self, path: Path) -> str:
        """Relative to the root, if it lies inside."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def matches(self, path: Path, patterns: Iterable[str], *, anywhere: bool = True) -> bool:
        """Patterns start at the configuration's folder. With `anywhere`, bare names need not."""
        base = self.settings.folder.resolve() if self.settings.file else self.root
        for pattern in patterns:
            bare = "/" not in pattern.rstrip("/") and pattern != "."
            if bare and (anywhere or "*" in pattern):
                glob, subject = f"**/{pattern.rstrip('/')}", self.name_of(path)
            else:
                glob = os.path.relpath(base / pattern, base)
                subject = os.path.relpath(path, base)
            if _compile(glob).fullmatch(subject.encode(errors="replace")):
                return True
        return False

    def walk(self) -> Iterator[tuple[Path, bool]]:
        """Every file, link and folder, parents first, and whether to link to it, not copy it."""
        count, size, folders = 0, 0, [self.root]
        while folders:
            for path in _children(folders.pop()):
                link = path.is_symlink() or self._is_linked(path)
                if not link and path.is_dir():
                    folders.append(path)
                elif not link and not path.is_file():
                    continue
                count, size = count + 1, size + (0 if link else _size(path))
                if count > _MOST_FILES or size > _MOST_BYTES:
                    raise LazarusError(
                        f"{self.root} is too large to copy (over {_MOST_FILES:,} files or 1 GiB). "
                        "List its large folders under `repair.linked`, or give the script a "
                        "folder of its own."
                    )
                yield path, link

    def files(self) -> list[Path]:
        return [path for path, link in self.walk() if not link and path.is_file()]

    @cached_property
    def sources(self) -> list[Path]:
        """The files that git does not ignore, committed or not."""
        if not self.in_git:
            return self.files()
        listed = git.raw(self.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        known = {self.root / os.fsdecode(name) for name in listed.split(b"\0")}
        return [path for path in self.files() if path in known]

    def _is_linked(self, path: Path) -> bool:
        if not self.in_git and _is_shared(self.root):
            return path.is_dir() or path.name.startswith(".") or _size(path) > 2**20
        dependencies = path.name == "node_modules" or os.path.exists(path / "pyvenv.cfg")  # noqa: PTH110
        return dependencies or self.matches(path, self.settings.repair.linked)


def _is_shared(folder: Path) -> bool:
    """Such a folder is no project: only its own small, visible files are copied."""
    shared = (Path.home(), Path("/"), Path("/tmp"), Path(tempfile.gettempdir()))
    return any(folder == each.resolve() for each in shared)


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.name not in _LEFT_OUT)
    except OSError:
        return []


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


@cache
def _compile(glob: str) -> Any:
    """A pattern that names a folder covers everything in it."""

    def translate(part: str) -> str:
        if len(part) > 2 and part[0] == "[":
            return part.replace("!", "^", 1)
        return _GLOB.get(part) or str(re2.escape(part))

    body = ".*" if glob == "." else "".join(map(translate, _GLOB_PART.findall(glob)))
    return re2.compile(f"(?s){body}(?:/.*)?".encode())
