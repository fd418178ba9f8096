"""Calling git, without ever touching the user's index, branch or files."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from lazarus_tasks import process
from lazarus_tasks.model.base import LazarusError

# Inside a git hook these are set, and would point every call at the user's own index.
LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


class GitError(LazarusError):
    pass


def environment() -> dict[str, str]:
    inherited = process.child_environment({"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"})
    return {name: value for name, value in inherited.items() if name not in LOCATION_VARIABLES}


def raw(folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> bytes:
    """For local commands. File contents must come back byte for byte, so not `process.run`."""
    try:
        done = subprocess.run(
            ["git", "--literal-pathspecs", *args],
            cwd=folder,
            env=environment() | dict(env),
            input=stdin,
            capture_output=True,
            timeout=120,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(f"git {args[0]} could not be run: {error}") from None
    if done.returncode:
        reason = " ".join(done.stderr.decode(errors="replace").split())[-300:]
        raise GitError(f"git {args[0]} failed: {reason}")
    return done.stdout


def text(folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> str:
    return raw(folder, *args, stdin=stdin, env=env).decode(errors="replace").strip()


def ask(folder: Path, *args: str) -> str | None:
    """None when git says no, or is not there."""
    try:
        return text(folder, *args)
    except GitError:
        return None


def commit_of(folder: Path, ref: str) -> str | None:
    return ask(folder, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}")


def ignored(folder: Path, names: list[str]) -> set[str]:
    listed = b"".join(os.fsencode(f"./{name}") + b"\0" for name in names)
    try:
        found = raw(folder, "--no-literal-pathspecs", "check-ignore", "-z", "--stdin", stdin=listed)
    except GitError:
        # That is also how it says that none is.
        return set()
    return {os.fsdecode(name).removeprefix("./") for name in found.split(b"\0")}


def has_merged(folder: Path, commit: str) -> bool:
    return ask(folder, "merge-base", "--is-ancestor", commit, "HEAD") is not None


def carry_over(before: bytes, after: bytes, onto: bytes) -> bytes | None:
    """The edit from `before` to `after`, made to another version. None if they conflict."""
    if onto == before:
        return after
    with tempfile.TemporaryDirectory(prefix="lazarus-") as folder:
        for name, content in {"onto": onto, "before": before, "after": after}.items():
            Path(folder, name).write_bytes(content)
        try:
            return raw(Path(folder), "merge-file", "-p", "onto", "before", "after")
        except GitError:
            return None
