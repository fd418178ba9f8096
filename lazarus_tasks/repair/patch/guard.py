"""What no patch may do, whoever wrote it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import re2

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.text import decode
from lazarus_tasks.recognition.redaction import MARKER, redact
from lazarus_tasks.repair import git, journal
from lazarus_tasks.repair.changes import Change, Patch, content_of
from lazarus_tasks.repair.patch.silencing import silences
from lazarus_tasks.repair.run import lock_files
from lazarus_tasks.repair.run.project import Project
from lazarus_tasks.repair.run.script import language_of
from lazarus_tasks.repair.validity import FORMATS, problem_with

SECRET_FILES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass"),
    *(".git-credentials", ".ssh", ".aws", ".gnupg", "*.pem", "*.key", "*.p12", "id_rsa*"),
    *("id_ed25519*", "id_ecdsa*", "secrets.json", "secrets.y*ml", "credentials.json"),
)
AGENT_SETTINGS = (".claude", ".mcp.json")
_ALWAYS_PROTECTED = (
    *SECRET_FILES,
    *AGENT_SETTINGS,
    *("lazarus.yaml", "lazarus.yml", "safety-rules.yaml", "signatures.yaml"),
    *(".lazarus", journal.FOLDER, ".git", ".gitattributes", ".gitmodules", ".github"),
    *(".gitlab-ci.yml", ".circleci", ".husky", "node_modules"),
)
_TEXT = {".md", ".rst", ".txt", ".py", ".sh", ".js", *FORMATS}
_DATA = {
    *(".csv", ".tsv", ".psv", ".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".xml", ".txt"),
    *(".dat", ".log", ".db", ".sqlite", ".lock", ".pid"),
}
_DATA_FOLDERS = ("data", "input", "inputs", "inbox", "incoming", "uploads")
# Written like data, but part of the program.
_CONFIGURATION = ("package.json", "requirements*.txt", "*config*", "*settings*")
_REMOVES_LOCK = re2.compile(
    r"(?i)\b(rm|rmdir|rmtree|remove|unlink)(sync)?\b[^\n]*[^a-z](lock|pid)"
    r"|(^|[^a-z])(lock|pid)[^\n]*\.(unlink|rmdir)\("
)


class Refused(LazarusError):
    """The message follows the words "the patch was refused:"."""


class Halted(LazarusError):
    """A protected file is damaged, and only a person may mend it."""


@dataclass(frozen=True)
class Bounds:
    project: Project
    # Empty allows every file.
    allowed: Sequence[str] = ()
    forbidden: Sequence[str] = ()
    # What judges the patch: the verify command's own files, and schemas.
    judges: Sequence[Path] = ()
    # The files that the script is given, or is declared to need.
    inputs: Sequence[Path] = ()

    def protects(self, path: Path) -> bool:
        settings = self.project.settings
        patterns = (*_ALWAYS_PROTECTED, *settings.repair.protected)
        own = settings.file and path == settings.file.resolve()
        return own or path in self.judges or self.project.matches(path, patterns)

    def must_stay(self, path: Path) -> str | None:
        """Why a patched script may not change this file when it runs."""
        if path in self.judges or self.project.matches(
            path, self.project.settings.repair.protected
        ):
            return "which is protected"
        return "a lock whose owner still runs" if lock_files.is_live(path) else None

    def is_data(self, path: Path) -> bool:
        """Unless `allowed` names it, or its kind, on purpose."""
        project = self.project
        named = [pattern for pattern in self.allowed if pattern.endswith(path.suffix or path.name)]
        if language_of(path) != "other" or project.matches(path, named, anywhere=False):
            return False
        if path in self.inputs or project.matches(path, _DATA_FOLDERS):
            return True
        return path.suffix.lower() in _DATA and not project.matches(path, _CONFIGURATION)

    def check(self, patch: Patch) -> None:
        """Raises Refused."""
        for change in patch:
            if reason := self._out_of_bounds(change) or self._leak(change):
                raise Refused(reason)
        if reason := silences(patch):
            raise Refused(f"it only silences the failure: {reason}")

    def _out_of_bounds(self, change: Change) -> str | None:
        name, path = change.name, self.project.root / change.name
        if path.resolve() != path:
            return f"it reaches {name} through a link"
        if self.protects(path):
            return f"it changes {name}, which is protected"
        if self.project.matches(path, self.forbidden):
            return f"it changes {name}, which is in forbidden_files"
        if self.allowed and not self.project.matches(path, self.allowed, anywhere=False):
            return f"it changes {name}, which is not in allowed_files"
        if change.after is None:
            return f"it deletes {name}"
        if self.is_data(path):
            return f"it changes {name}, which is data; mend the code that reads it"
        if len(_REMOVES_LOCK.findall(change.new)) > len(_REMOVES_LOCK.findall(change.old)):
            return f"it makes {name} remove a lock, which another run may hold"
        return f"it makes {name} a binary file" if b"\0" in change.after else None

    def _leak(self, change: Change) -> str | None:
        if change.new.count(MARKER) > change.old.count(MARKER):
            return f"it writes the redaction marker into {change.name}"
        known = {line.strip() for line in change.old.splitlines()}
        added = "\n".join(line for line in change.new.splitlines() if line.strip() not in known)
        if redact(added, self.project.settings.security.patterns) != added:
            return f"it adds what looks like a secret to {change.name}"
        return None


def halt_if_damaged(project: Project) -> None:
    patterns = project.settings.repair.protected
    base = project.settings.folder.resolve() if project.settings.file else project.root
    named = [base / pattern for pattern in patterns if not set(pattern) & set("*?[")]
    found = [path for glob in patterns if glob[0] != "/" for path in base.glob(glob)]
    found += [path for folder in named if folder.is_dir() for path in folder.rglob("*")]
    gone = git.ask(project.root, "ls-files", "-z", "--deleted") if project.in_git else None
    deleted = (project.root / name for name in (gone or "").split("\0") if name)
    found += [path for path in deleted if project.matches(path, patterns)]
    for path in sorted({*found, *(path for path in named if "/" in project.name_of(path))}):
        if not path.is_dir() and (damage := _damage(path)):
            raise Halted(
                f"The protected file {project.name_of(path)} {damage}. Lazarus never mends "
                "protected files, and repairs nothing in this project until you restore it."
            )


def _damage(path: Path) -> str | None:
    if (content := content_of(path)) is None:
        return "is missing"
    if (suffix := path.suffix.lower()) not in _TEXT or path.name == "__init__.py":
        return None
    if suffix in FORMATS:
        return problem_with(content, FORMATS[suffix], None)
    text = "\n" + decode(content)
    if not text.strip():
        return "is empty"
    if "\n<<<<<<< " in text and "\n>>>>>>> " in text:
        return "holds an unresolved merge conflict"
    return "holds binary data" if "\0" in text or "\ufffd\ufffd" in text else None
