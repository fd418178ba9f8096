"""Decision files, and their earlier versions in git."""

import os
from pathlib import Path

from lazarus_tasks.healers.base import HealError
from lazarus_tasks.repair import git

_COMMITS_SEARCHED = 50


def select(folder: Path, reports: Path, decision: str) -> Path:
    """The id comes from an event, so it is only ever compared with the names of existing files."""
    if not decision:
        raise HealError("the report has no context.decisionId", final=True)
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [f for f in folders if f[0] != "." and Path(parent, f) != reports]
        files += [Path(parent, name) for name in names if not name.endswith((".bak", "~"))]
    files = [file for file in files if file.is_file() and not file.is_symlink()]
    titled = tuple(decision + joint for joint in "_- ") if decision[-1].isdigit() else ()
    found = [file for file in files if file.stem == decision]
    found = found or [file for file in files if file.stem.startswith(titled)]
    if not found:
        raise HealError(f"{folder} has no decision {decision[:100]!r}", final=True)
    if len(found) > 1:
        names = sorted(str(file.relative_to(folder)) for file in found)
        raise HealError(f"{decision} could be any of {', '.join(names[:5])}", final=True)
    return found[0]


def repository(folder: Path) -> Path:
    try:
        return Path(git.text(folder, "rev-parse", "--show-toplevel"))
    except git.GitError as error:
        raise HealError(
            f"{folder} is not in a usable git repository: {error}", final=True
        ) from None


def previous(file: Path) -> tuple[str, bytes]:
    """The newest committed version that differs from the file, and its commit. Follows renames."""
    repo, current = repository(file.parent), file.read_bytes()
    limit = f"--max-count={_COMMITS_SEARCHED}"
    options = ("--follow", "--no-show-signature", "--diff-filter=AMRC", "--name-only", "-z", limit)
    log = git.raw(file.parent, "log", *options, "--format=%H", "--", file.name)
    words = [os.fsdecode(word).lstrip("\n") for word in log.split(b"\0") if word.strip()]
    for commit, name in zip(words[::2], words[1::2], strict=True):
        # With --filters, line ends are those of a checkout.
        version = git.raw(repo, "cat-file", "--filters", f"{commit}:{name}")
        if version.splitlines() != current.splitlines():
            return commit, version
    raise HealError(f"git has no earlier version of {file.name}", final=True)
