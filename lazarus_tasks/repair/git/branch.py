"""A fix as one commit on a branch of its own, built without a checkout."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from lazarus_tasks import process
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair import git
from lazarus_tasks.repair.changes import Patch

_TRAILER = "Lazarus-Fault"


@dataclass(frozen=True)
class Base:
    # The remote's branch, or None for the local HEAD.
    branch: str | None
    commit: str


def bases(root: Path, remote: str) -> list[Base]:
    """What the remote has comes first, so that unpushed commits are not published."""
    prefix = f"refs/remotes/{remote}/"
    here = git.ask(root, "branch", "--show-current")
    upstream = git.ask(root, "rev-parse", "--symbolic-full-name", "@{upstream}")
    # CI checks out a commit, not a branch.
    at_head = git.ask(root, "for-each-ref", "--points-at=HEAD", "--format=%(refname)", prefix)
    default = git.ask(root, "symbolic-ref", f"{prefix}HEAD")
    refs = [upstream, f"{prefix}{here}", *(() if here else (at_head or "").split()), default]
    refs += [f"{prefix}main", f"{prefix}master"]
    found = (
        Base(ref.removeprefix(prefix), commit)
        for ref in refs
        if ref and ref.startswith(prefix) and ref != f"{prefix}HEAD"
        if (commit := git.commit_of(root, ref))
    )
    return [*filter(None, [next(found, None)]), Base(None, git.text(root, "rev-parse", "HEAD"))]


def tree_with(root: Path, base: Base, patch: Patch) -> str | None:
    """The base plus this edit alone. None if the edit rests on work that the base lacks."""
    with tempfile.TemporaryDirectory(prefix="lazarus-") as folder:
        index = {"GIT_INDEX_FILE": f"{folder}/index"}
        git.raw(root, "read-tree", base.commit, env=index)
        for change in patch:
            mode = git.text(root, "ls-tree", base.commit, "--", change.name)[:6]
            if change.before is None:
                # An edge case's page may be there already.
                content = b"" if mode else change.after
            elif mode in ("100644", "100755"):
                there = git.raw(root, "cat-file", "--filters", f"{base.commit}:{change.name}")
                merged = git.carry_over(change.before, change.after or b"", there)
                content = None if merged == there else merged
            else:
                content = None
            if content is None:
                return None
            if change.before is None and mode:
                continue
            storing = ("hash-object", "-w", "--stdin", f"--path={change.name}")
            entry = f"{mode or '100644'},{git.text(root, *storing, stdin=content)},{change.name}"
            git.raw(root, "update-index", "--add", "--cacheinfo", entry, env=index)
        return git.text(root, "write-tree", env=index)


def commit(root: Path, name: str, base: Base, tree: str, message: str, fault: str) -> str:
    """Point the branch at the fix. One that somebody has worked on is left alone."""
    if tip := git.commit_of(root, f"refs/heads/{name}"):
        if git.text(root, "log", "-1", "--format=%T %P", tip) == f"{tree} {base.commit}":
            return tip
        if f"{_TRAILER}: {fault}" not in git.text(root, "log", "-1", "--format=%B", tip):
            raise LazarusError(f"the branch {name} holds someone's own work; rename or delete it")
    identity = {
        f"GIT_{who}_{key}": value
        for who in ("AUTHOR", "COMMITTER")
        for key, value in (("NAME", "Lazarus"), ("EMAIL", "lazarus@localhost"))
        if not git.ask(root, "-c", "user.useConfigOnly=true", "var", f"GIT_{who}_IDENT")
    }
    text = f"{message.strip()}\n\n{_TRAILER}: {fault}\n".replace("\0", "").encode()
    made = git.text(root, "commit-tree", tree, "-p", base.commit, stdin=text, env=identity)
    git.raw(root, "branch", "--force", "--no-track", name, made)
    return made


def push(root: Path, remote: str, name: str, made: str) -> str:
    """Returns the commit that the remote's branch now has. Nothing there is ever overwritten."""

    def online(*args: str) -> process.Finished:
        return process.run(["git", *args], timeout=120, cwd=root, env=git.environment())

    done = online("push", "--quiet", remote, f"{made}:refs/heads/{name}")
    if done.ok:
        return made
    # Another clone may have pushed the same fix, and then failed to open the pull request.
    tracking = f"refs/remotes/{remote}/{name}"
    if "[rejected]" in done.stderr:
        online("fetch", "--quiet", "--no-write-fetch-head", remote, f"+{name}:{tracking}")
        theirs = git.commit_of(root, tracking)
        if theirs and _edits(root, theirs) == _edits(root, made):
            return theirs
        raise LazarusError(f"{remote} has an older branch {name}; delete it there")
    reason = " ".join(done.stderr.split())[:300] or done.summary()
    raise LazarusError(f"git push failed: {reason}")


def _edits(root: Path, made: str) -> list[str]:
    """Of existing files only: an edge case's page holds a date."""
    shown = git.text(root, "diff-tree", "-r", "--no-commit-id", "--diff-filter=M", made)
    return shown.splitlines()
