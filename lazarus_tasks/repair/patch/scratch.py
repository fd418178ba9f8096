"""The scratch copy in which a patch is tried: the whole project, uncommitted work included."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair import git
from lazarus_tasks.repair.changes import Patch
from lazarus_tasks.repair.run.execution import Run
from lazarus_tasks.repair.run.project import Project
from lazarus_tasks.repair.run.script import Script


@dataclass(frozen=True)
class Copy:
    original: Path
    root: Path
    # Goes before each command that is run in it.
    prefix: tuple[str, ...] = ()

    def moved(self, word: str) -> str:
        """A path into the project, alone or after `--option=`, now leads into the copy."""
        option, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
        if not value.startswith("/"):
            return word
        for path in (Path(os.path.normpath(value)), Path(os.path.realpath(value))):
            if path.is_relative_to(self.original):
                inside = self.root / path.relative_to(self.original)
                return f"{option}{equals}{inside}{'/' * value.endswith('/')}"
        return word

    def command(self, argv: Sequence[str]) -> list[str]:
        return [self.moved(word) for word in argv]

    def script(self, script: Script) -> Script:
        path, cwd = (Path(self.moved(str(place))) for place in (script.path, script.cwd))
        args, program = (
            tuple(self.command(script.args)),
            script.program and self.moved(script.program),
        )
        return replace(script, path=path, cwd=cwd, args=args, program=program)

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        return {
            name: ":".join(self.command(value.split(":"))) if name != "HOME" else value
            for name, value in env.items()
            if name not in git.LOCATION_VARIABLES
        }

    def as_if_in_place(self, run: Run) -> Run:
        def back(text: str) -> str:
            return text.replace(str(self.root), str(self.original))

        done = run.done
        done = replace(done, stdout=back(done.stdout), stderr=back(done.stderr))
        return Run(done, back(run.problem))


@contextmanager
def temporary(project: Project) -> Iterator[Path]:
    """An empty, private folder with the project's name."""
    with tempfile.TemporaryDirectory(prefix="lazarus-", ignore_cleanup_errors=True) as top:
        root = Path(top).resolve() / (project.root.name or "project")
        root.mkdir()
        yield root


@contextmanager
def copy_of(project: Project, patch: Patch = ()) -> Iterator[Copy]:
    # Listed first: the temporary folder may lie inside the project.
    contents = list(project.walk())
    with temporary(project) as root:
        copy = Copy(project.root, root)
        if project.in_git:
            _lend_history(project.root, root)
        try:
            for path, link in contents:
                _copy(path, link, copy)
            for change in patch:
                target = root / change.name
                if not target.resolve().is_relative_to(root):
                    raise LazarusError(f"{change.name} is only linked, so it cannot be patched.")
                target.parent.mkdir(parents=True, exist_ok=True)
                mode = target.stat().st_mode if target.exists() else 0o644
                target.unlink(missing_ok=True)
                target.write_bytes(change.after or b"")
                target.chmod(mode)
        except OSError as error:
            raise LazarusError(
                f"The scratch copy could not be made ({error}). Free some space, or set TMPDIR."
            ) from None
        yield copy


def _copy(path: Path, link: bool, copy: Copy) -> None:
    target = copy.root / path.relative_to(copy.original)
    if link:
        real = os.path.realpath(path)
        target.symlink_to(copy.moved(real) if path.is_symlink() else real)
    elif path.is_dir():
        target.mkdir()
    else:
        # What vanished, or what we may not read, the script could not read either.
        with suppress(FileNotFoundError, PermissionError):
            shutil.copy2(path, target)


def _lend_history(original: Path, root: Path) -> None:
    """So that the script can ask git things; with no remote, it can push nowhere."""
    with suppress(git.GitError):
        git.raw(root, "clone", "-q", "--shared", "--no-checkout", "-o", "lent", str(original), ".")
        git.raw(root, "remote", "remove", "lent")
        git.raw(root, "read-tree", "HEAD")
