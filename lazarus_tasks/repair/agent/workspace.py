"""The copy that the coding agent edits: sources only, with their secrets masked."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.repair import git
from lazarus_tasks.repair.changes import Change, Patch, content_of
from lazarus_tasks.repair.patch import scratch
from lazarus_tasks.repair.patch.guard import AGENT_SETTINGS, SECRET_FILES, Refused
from lazarus_tasks.repair.run.project import Project
from lazarus_tasks.repair.run.script import language_of

_LARGEST = 1024 * 1024
_LITTER = ("node_modules", "*.egg-info", "*.pyc", "*.log", "*.orig", "*.bak", "*.tmp", "*~")


@dataclass(frozen=True)
class Workspace:
    project: Project
    root: Path
    # By name: what the project holds, what that is once patched, and what the agent is shown.
    files: dict[str, tuple[bytes | None, bytes, bytes]]

    def patch(self) -> Patch:
        """From the project to what the agent left, with the masked lines restored."""
        changes = []
        for name in sorted({*self.files, *self._added()}):
            path = self.root / name
            if path.is_symlink() or (path.exists() and not path.is_file()):
                raise Refused(f"it makes {name} a link or a special file")
            edited = content_of(path)
            if name in self.files:
                before, true, shown = self.files[name]
                after = None if edited is None else unmask(true, shown, edited)
            elif os.path.lexists(self.project.root / name):
                raise Refused(f"it overwrites {name}, which the agent may not see")
            else:
                before, after = None, edited
            if after != before:
                changes.append(Change(name, before, after))
        return changes

    def _added(self) -> list[str]:
        """Without what agents and their tools leave behind, which is no part of a fix."""
        project = self.project
        names = [name for name in self._names() if name not in self.files]
        names = [name for name in names if not _is_litter(project, name)]
        ignored = git.ignored(project.root, names) if project.in_git else set()
        # An ignored file that exists was hidden from the agent, and writing it is refused.
        return [n for n in names if n not in ignored or os.path.lexists(project.root / n)]

    def _names(self) -> Iterator[str]:
        for folder, folders, files in os.walk(self.root):
            folders[:] = [name for name in folders if name not in ("__pycache__", ".git")]
            links = [name for name in folders if Path(folder, name).is_symlink()]
            yield from (str(Path(folder, name).relative_to(self.root)) for name in files + links)


@contextmanager
def workspace_of(project: Project, main: Path | None, patch: Patch = ()) -> Iterator[Workspace]:
    """`main` is shown even if git ignores it."""
    true: dict[str, tuple[bytes | None, bytes]] = {}
    for path in {*project.sources, *filter(None, [main])}:
        with suppress(OSError):
            hidden = project.matches(path, (*SECRET_FILES, *AGENT_SETTINGS))
            if not hidden and path != project.settings.file and path.stat().st_size <= _LARGEST:
                content = path.read_bytes()
                true[project.name_of(path)] = (content, content)
    true |= {change.name: (change.before, change.after or b"") for change in patch}
    with scratch.temporary(project) as root:
        files = {}
        for name, (before, content) in true.items():
            if b"\0" not in content:
                files[name] = (before, content, mask(content, project.settings.security.patterns))
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(files[name][2])
        yield Workspace(project, root, files)


def _is_litter(project: Project, name: str) -> bool:
    path = project.root / name
    hidden = any(part.startswith(".") for part in Path(name).parts)
    cache = project.matches(path, ["*cache*"]) and language_of(path) == "other"
    return hidden or cache or project.matches(path, _LITTER)


def mask(content: bytes, patterns: tuple[str, ...]) -> bytes:
    try:
        return redact(content.decode(), patterns).encode()
    except UnicodeDecodeError:
        return redact(content.decode("latin-1"), patterns).encode("latin-1", "replace")


def unmask(true: bytes, shown: bytes, edited: bytes) -> bytes:
    """Each shown line that the agent left alone becomes the true one again."""
    if edited == shown:
        return true
    if shown == true:
        return edited
    true_lines, shown_lines, lines = (text.splitlines(True) for text in (true, shown, edited))
    stands_for: list[bytes] = []
    for _, a, a_end, b, b_end in SequenceMatcher(None, shown_lines, true_lines).get_opcodes():
        if a_end - a == b_end - b:
            stands_for += true_lines[b:b_end]
        elif a_end > a:
            stands_for += [b"".join(true_lines[b:b_end]), *[b""] * (a_end - a - 1)]
        else:
            stands_for[-1:] = [b"".join(stands_for[-1:] + true_lines[b:b_end])]
    return b"".join(
        b"".join(stands_for[a:a_end] if kind == "equal" else lines[b:b_end])
        for kind, a, a_end, b, b_end in SequenceMatcher(None, shown_lines, lines).get_opcodes()
    )
