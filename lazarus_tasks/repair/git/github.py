"""Pull requests, through `gh`."""

import json
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import re2

from lazarus_tasks import process
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair import git
from lazarus_tasks.settings.scripts import Git

_ADDRESS = re2.compile(r"https?://\S+/pull/\d+")
_PASSED = {"SUCCESS", "NEUTRAL", "SKIPPED"}
_UNDECIDED = {"", "PENDING", "EXPECTED"}


@dataclass(frozen=True)
class Repo:
    root: Path
    remote: str


@dataclass(frozen=True)
class PullRequest:
    url: str
    # OPEN, MERGED or CLOSED.
    state: str
    merge_commit: str | None = None


def available() -> bool:
    return shutil.which("gh") is not None


def latest(repo: Repo, branch: str) -> PullRequest | None:
    """The branch's open pull request, else its newest. A stranger's fork does not count."""
    fields = "url,state,mergeCommit,isCrossRepository"
    listed = _json(repo, "pr", "list", f"--head={branch}", "--state=all", f"--json={fields}")
    own = [
        PullRequest(
            item["url"], item.get("state", "OPEN"), (item.get("mergeCommit") or {}).get("oid")
        )
        for item in listed
        if not item.get("isCrossRepository")
    ]
    return min(own, key=lambda each: each.state != "OPEN", default=None)


def create(repo: Repo, branch: str, base: str, title: str, body: str, *, draft: bool) -> str:
    options = [f"--head={branch}", f"--base={base}", f"--title={title}", "--body-file=-"]
    done = _gh(repo, "pr", "create", *options, *["--draft"] * draft, stdin=body.encode())
    there = done.stdout if done.ok else done.stderr.partition("already exists")[2]
    if found := _ADDRESS.search(there):
        return str(found[0])
    raise _refusal(done)


def merge_when_green(repo: Repo, url: str, commit: str, settings: Git, seconds: float) -> str:
    """Says what became of it.

    Not `gh pr merge --auto`: that merges past any failing check that is not a required one.
    """
    deadline, pause = time.monotonic() + seconds, 1.0
    fields = "--json=statusCheckRollup,mergeStateStatus"
    while True:
        seen = _json(repo, "pr", "view", url, fields)
        checks = seen.get("statusCheckRollup") or []
        results = {check.get("conclusion") or check.get("state") or "" for check in checks}
        if results - _PASSED - _UNDECIDED:
            return "it was not merged, because a check failed"
        if "SUCCESS" in results and results <= _PASSED and seen["mergeStateStatus"] == "CLEAN":
            break
        if (left := deadline - time.monotonic()) <= 0:
            why = "its checks or reviews are not complete" if checks else "no check has run on it"
            return f"it was not merged, because {why}"
        time.sleep(min(pause, left))
        pause = min(pause * 2, 15)
    exactly = f"--match-head-commit={commit}"
    done = _gh(repo, "pr", "merge", url, f"--{settings.merge_method}", exactly)
    if not done.ok:
        raise _refusal(done)
    # With a merge queue, gh succeeds as soon as the pull request has joined it.
    if _json(repo, "pr", "view", url, "--json=state")["state"] != "MERGED":
        return "its checks passed, and it waits in the merge queue"
    return "its checks passed, and it was merged"


def _gh(repo: Repo, *args: str, stdin: bytes = b"") -> process.Finished:
    plain = {"GH_PROMPT_DISABLED": "1", "GH_FORCE_TTY": "", "CLICOLOR_FORCE": "0"}
    env = git.environment() | plain
    # Among several remotes gh prefers `upstream`, which does not have the branch.
    if len(git.text(repo.root, "remote").split()) > 1:
        env.setdefault("GH_REPO", git.text(repo.root, "remote", "get-url", repo.remote))
    return process.run(["gh", *args], timeout=60, cwd=repo.root, env=env, stdin=stdin, keep=2**22)


def _json(repo: Repo, *args: str) -> Any:
    done = _gh(repo, *args)
    if not done.ok:
        raise _refusal(done)
    try:
        return json.loads(done.stdout)
    except ValueError:
        raise LazarusError("gh did not answer in JSON; update it") from None


def _refusal(done: process.Finished) -> LazarusError:
    if done.code == 4:
        return LazarusError("gh is not signed in; run `gh auth login`, or set GH_TOKEN")
    return LazarusError(f"gh {done.summary()}")
